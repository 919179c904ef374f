// `#[arg]` takes `name`, `default`, `flatten`, the limits and `header`. `Option` makes it optional.

use mcp_runtime::mcp_tool;

/// Turns the page.
#[mcp_tool]
async fn turn(#[arg(optional)] page: u32) -> u32 {
    page
}

fn main() {}

// A client may send the default back, so the default obeys the limits.

use mcp_runtime::mcp_tool;

/// Tells how many rows a page has.
#[mcp_tool]
async fn page_size(#[arg(default = 0, min = 1)] rows: u32) -> u32 {
    rows
}

fn main() {}

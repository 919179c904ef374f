// A flattened struct is several arguments. Each field carries its own rules.

use mcp_runtime::mcp_tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    size: u32,
}

/// Fetches a page.
#[mcp_tool]
async fn fetch_page(#[arg(flatten, max = 100)] page: Page) -> u32 {
    page.size
}

fn main() {}

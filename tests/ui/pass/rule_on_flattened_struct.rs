use mcp_runtime::mcp_tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    #[schemars(range(max = 100))]
    size: u32,
}

/// Fetches a page.
#[mcp_tool]
async fn fetch_page(#[arg(flatten)] page: Page) -> u32 {
    page.size
}

use mcp_runtime::mcp_tool;

/// Turns the page.
#[mcp_tool]
async fn turn(page: Option<u32>) -> u32 {
    page.unwrap_or(1)
}

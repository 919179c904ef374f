use mcp_runtime::mcp_tool;

/// Shouts the text.
#[mcp_tool]
async fn shout(text: String) -> String {
    text.to_uppercase()
}

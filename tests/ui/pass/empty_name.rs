use mcp_runtime::mcp_tool;

/// Answers at once.
#[mcp_tool]
async fn echo() {}

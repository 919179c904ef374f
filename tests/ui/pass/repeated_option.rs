use mcp_runtime::mcp_tool;

/// Rebuilds the index.
#[mcp_tool(timeout = "5s")]
async fn reindex() {}

use mcp_runtime::mcp_tool;

/// Empties the cache.
#[mcp_tool(destructive)]
async fn purge() {}

use mcp_runtime::mcp_tool;

/// Appends to the journal.
#[mcp_tool(destructive = false)]
async fn append() {}

use mcp_runtime::mcp_tool;

/// Waits for the build.
#[mcp_tool(timeout = "30s")]
async fn wait_for_build() {}

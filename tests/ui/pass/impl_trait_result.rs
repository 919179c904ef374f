use mcp_runtime::mcp_tool;

/// Tells the version.
#[mcp_tool]
async fn version() -> &'static str {
    "1.0"
}

use mcp_runtime::mcp_tool;

/// Shows a value.
#[mcp_tool]
async fn show(value: f64) -> String {
    value.to_string()
}

use mcp_runtime::mcp_tool;

/// Says goodbye.
#[mcp_tool]
async fn farewell(name: Option<String>) -> String {
    format!("Goodbye, {}!", name.as_deref().unwrap_or("world"))
}

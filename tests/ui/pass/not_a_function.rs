use mcp_runtime::mcp_tool;

/// Greets someone.
#[mcp_tool]
async fn greet(name: String) -> String {
    format!("Hello, {name}!")
}

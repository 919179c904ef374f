// An argument owns all of its parts: it outlives the message that carried it.

use mcp_runtime::mcp_tool;

/// Says goodbye.
#[mcp_tool]
async fn farewell(name: Option<&str>) -> String {
    format!("Goodbye, {}!", name.as_deref().unwrap_or("world"))
}

fn main() {}

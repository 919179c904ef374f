use mcp_runtime::mcp_prompt;

/// Asks for a number of ideas.
#[mcp_prompt]
fn brainstorm(count: u8) -> String {
    format!("Give me {count} ideas.")
}

use mcp_runtime::mcp_prompt;

/// Asks for a summary.
#[mcp_prompt]
fn summarise() -> &'static str {
    "Summarise our conversation."
}

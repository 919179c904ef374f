use mcp_runtime::mcp_prompt;

/// Asks for a code review.
#[mcp_prompt]
fn review(code: String) -> String {
    format!("Review this code:\n{code}")
}

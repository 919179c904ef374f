// A user picks a prompt from a menu, where the doc comment describes it.

use mcp_runtime::mcp_prompt;

#[mcp_prompt]
fn review(code: String) -> String {
    format!("Review this code:\n{code}")
}

fn main() {}

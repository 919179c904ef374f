// Behaviour hints describe tools. A prompt only builds messages.

use mcp_runtime::mcp_prompt;

/// Asks for a summary.
#[mcp_prompt(read_only)]
fn summarise() -> &'static str {
    "Summarise our conversation."
}

fn main() {}

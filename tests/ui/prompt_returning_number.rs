// A prompt gives messages: text for one from the user, or a `Vec<PromptMessage>`.

use mcp_runtime::mcp_prompt;

/// Asks for a number of ideas.
#[mcp_prompt]
fn brainstorm(count: u8) -> u8 {
    count
}

fn main() {}

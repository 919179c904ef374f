// Arguments are the keys of one JSON object, so their names differ.

use mcp_runtime::mcp_tool;

/// Joins two words.
#[mcp_tool]
async fn join(word: String, #[arg(name = "word")] second: String) -> String {
    word + &second
}

fn main() {}

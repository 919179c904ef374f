use mcp_runtime::mcp_tool;

/// Joins two words.
#[mcp_tool]
async fn join(word: String, #[arg(name = "next")] second: String) -> String {
    word + &second
}

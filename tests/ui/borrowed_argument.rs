// Borrowed parameters come from the server and owned ones from the client, so an argument is owned.

use mcp_runtime::mcp_tool;

/// Shouts the text.
#[mcp_tool]
async fn shout(text: &str) -> String {
    text.to_uppercase()
}

fn main() {}

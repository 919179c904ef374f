// An option is given once.

use mcp_runtime::mcp_tool;

/// Rebuilds the index.
#[mcp_tool(timeout = "5s", timeout = "1m")]
async fn reindex() {}

fn main() {}

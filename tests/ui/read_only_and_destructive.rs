// Clients decide from the hints whether to ask the user first, so the hints must not contradict.

use mcp_runtime::mcp_tool;

/// Empties the cache.
#[mcp_tool(read_only, destructive)]
async fn purge() {}

fn main() {}

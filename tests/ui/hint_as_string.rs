// A behaviour hint is a switch: name it to turn it on, or set it to `false`.

use mcp_runtime::mcp_tool;

/// Appends to the journal.
#[mcp_tool(destructive = "no")]
async fn append() {}

fn main() {}

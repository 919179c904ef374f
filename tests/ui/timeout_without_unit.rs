// A timeout names its unit.

use mcp_runtime::mcp_tool;

/// Waits for the build.
#[mcp_tool(timeout = "30")]
async fn wait_for_build() {}

fn main() {}

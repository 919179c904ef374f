// Options are checked, so a typo cannot drop a hint in silence.

use mcp_runtime::mcp_tool;

/// Reads the meter.
#[mcp_tool(readonly)]
async fn read_meter() -> u32 {
    7
}

fn main() {}

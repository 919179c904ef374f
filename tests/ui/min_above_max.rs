// The limits must leave some value that passes.

use mcp_runtime::mcp_tool;

/// Sets the volume.
#[mcp_tool]
async fn set_volume(#[arg(min = 10, max = 1)] level: u8) -> u8 {
    level
}

fn main() {}

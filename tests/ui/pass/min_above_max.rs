use mcp_runtime::mcp_tool;

/// Sets the volume.
#[mcp_tool]
async fn set_volume(#[arg(min = 1, max = 10)] level: u8) -> u8 {
    level
}

use mcp_runtime::mcp_tool;

/// Reads the meter.
#[mcp_tool(read_only)]
async fn read_meter() -> u32 {
    7
}

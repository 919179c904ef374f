use mcp_runtime::mcp_tool;

/// Measures a range.
#[mcp_tool]
async fn width(#[arg(name = "range")] (from, to): (u32, u32)) -> u32 {
    from.abs_diff(to)
}

use mcp_runtime::mcp_tool;

/// Raises a level by one.
#[mcp_tool(name = "raise_by_one", idempotent)]
fn raise(#[arg(min = 1, max = 9)] level: u8) -> u8 {
    level + 1
}

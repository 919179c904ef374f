use mcp_runtime::mcp_tool;

/// Repeats a dash.
#[mcp_tool]
async fn rule(#[arg(max = 80)] width: usize) -> String {
    "-".repeat(width)
}

// A pattern is enforced on every call, so it has to compile.

use mcp_runtime::mcp_tool;

/// Looks up an airport.
#[mcp_tool]
async fn airport(#[arg(pattern = "^[A-Z{3}$")] code: String) -> String {
    code
}

fn main() {}

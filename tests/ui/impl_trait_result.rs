// The return type decides the output schema, so it has to be named.

use mcp_runtime::mcp_tool;

/// Tells the version.
#[mcp_tool]
async fn version() -> impl ToString {
    "1.0"
}

fn main() {}

// A tool is a function. Its parameters are its input; it needs no struct.

use mcp_runtime::mcp_tool;

/// Greets someone.
#[mcp_tool]
struct Greet {
    name: String,
}

fn main() {}

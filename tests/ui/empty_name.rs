// A name has 1 to 128 characters. Leave the option out to use the function's name.

use mcp_runtime::mcp_tool;

/// Answers at once.
#[mcp_tool(name = "")]
async fn echo() {}

fn main() {}

// A model chooses a tool by its description, and the doc comment is that description.

use mcp_runtime::mcp_tool;

#[mcp_tool]
async fn double(n: i64) -> i64 {
    n * 2
}

fn main() {}

// One build reports every mistake that the macro can see, and the function stays callable.

use mcp_runtime::mcp_tool;

#[mcp_tool(name = "raise by", idempotant)]
fn raise(#[arg(min = 9, max = 1)] level: u8) -> u8 {
    level + 1
}

fn main() {
    raise(1);
}

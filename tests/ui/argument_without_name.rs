// A parameter's name is the argument's name, so a pattern needs one given to it.

use mcp_runtime::mcp_tool;

/// Measures a range.
#[mcp_tool]
async fn width((from, to): (u32, u32)) -> u32 {
    from.abs_diff(to)
}

fn main() {}

// A name holds only ASCII letters, digits, `_`, `-` and `.`. Words for people go in `title`.

use mcp_runtime::mcp_tool;

/// Gives the forecast.
#[mcp_tool(name = "get weather")]
async fn get_weather() -> &'static str {
    "sunny"
}

fn main() {}

// A struct is returned as `Json<T>`, which also publishes its output schema.

use mcp_runtime::mcp_tool;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Weather {
    celsius: f32,
}

/// Gives the weather.
#[mcp_tool]
async fn weather() -> Weather {
    Weather { celsius: 21.5 }
}

fn main() {}

use mcp_runtime::{Json, mcp_tool};

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Weather {
    celsius: f32,
}

/// Gives the weather.
#[mcp_tool]
async fn weather() -> Json<Weather> {
    Json(Weather { celsius: 21.5 })
}

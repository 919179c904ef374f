use mcp_runtime::mcp_tool;

/// Gives the forecast.
#[mcp_tool(name = "weather.get", title = "Get weather")]
async fn get_weather() -> &'static str {
    "sunny"
}

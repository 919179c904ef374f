// An owned parameter comes from the client: serde reads it, and schemars describes it.

use mcp_runtime::mcp_tool;

#[derive(serde::Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

/// Measures the distance from the origin.
#[mcp_tool]
async fn distance(point: Point) -> f64 {
    point.x.hypot(point.y)
}

fn main() {}

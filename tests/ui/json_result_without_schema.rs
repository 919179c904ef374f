// `Json<T>` publishes an output schema, so `T` has one.

use mcp_runtime::{Json, mcp_tool};

#[derive(serde::Serialize)]
struct Balance {
    cents: i64,
}

/// Gives the balance.
#[mcp_tool]
async fn balance() -> Json<Balance> {
    Json(Balance { cents: 100 })
}

fn main() {}

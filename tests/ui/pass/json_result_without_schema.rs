use mcp_runtime::{Json, mcp_tool};

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Balance {
    cents: i64,
}

/// Gives the balance.
#[mcp_tool]
async fn balance() -> Json<Balance> {
    Json(Balance { cents: 100 })
}

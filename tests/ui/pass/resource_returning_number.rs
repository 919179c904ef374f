use mcp_runtime::{Json, mcp_resource};

/// The number of open orders.
#[mcp_resource(uri = "orders://open")]
fn open_orders() -> Json<u32> {
    Json(3)
}

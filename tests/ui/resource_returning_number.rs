// A resource's contents are text, bytes or JSON.

use mcp_runtime::mcp_resource;

/// The number of open orders.
#[mcp_resource(uri = "orders://open")]
fn open_orders() -> u32 {
    3
}

fn main() {}

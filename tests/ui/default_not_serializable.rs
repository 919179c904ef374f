// A default is published in the schema, so its type is `Serialize` too.

use mcp_runtime::mcp_tool;

#[derive(serde::Deserialize, schemars::JsonSchema)]
enum Order {
    Ascending,
    Descending,
}

/// Tells whether the order is ascending.
#[mcp_tool]
async fn ascends(#[arg(default = Order::Ascending)] order: Order) -> bool {
    matches!(order, Order::Ascending)
}

fn main() {}

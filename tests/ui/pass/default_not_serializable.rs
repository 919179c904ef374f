use mcp_runtime::mcp_tool;

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
enum Order {
    Ascending,
    Descending,
}

/// Tells whether the order is ascending.
#[mcp_tool]
async fn ascends(#[arg(default = Order::Ascending)] order: Order) -> bool {
    matches!(order, Order::Ascending)
}

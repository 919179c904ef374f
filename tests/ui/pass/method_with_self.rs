use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Stock(u32);

/// Counts the items in stock.
#[mcp_tool]
async fn count(stock: &Stock) -> u32 {
    stock.0
}

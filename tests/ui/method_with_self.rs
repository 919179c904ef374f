// A tool is a free function. What would be `self` is state, which it borrows from the server.

use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Stock(u32);

impl Stock {
    /// Counts the items in stock.
    #[mcp_tool]
    async fn count(&self) -> u32 {
        self.0
    }
}

fn main() {}

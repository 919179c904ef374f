// A call may move between threads at any `.await`, so what it holds there is `Send`.

use mcp_runtime::mcp_tool;

/// Measures a greeting, slowly.
#[mcp_tool]
async fn measure() -> usize {
    let greeting = std::rc::Rc::new("hello");
    tokio::task::yield_now().await;
    greeting.len()
}

fn main() {}

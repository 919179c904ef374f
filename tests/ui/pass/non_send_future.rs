use mcp_runtime::mcp_tool;

/// Measures a greeting, slowly.
#[mcp_tool]
async fn measure() -> usize {
    let greeting = std::sync::Arc::new("hello");
    tokio::task::yield_now().await;
    greeting.len()
}

//! A server that times the macro's wrapper from the inside. `EXTRA_TOOLS` adds that many tools.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use mcp_runtime::serde_json::json;
use mcp_runtime::{Tool, mcp_tool};

static WRAPPED_NANOS: AtomicU64 = AtomicU64::new(0);
static BARE_NANOS: AtomicU64 = AtomicU64::new(0);

/// Adds two numbers.
#[mcp_tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Takes and gives nothing, which leaves the wrapper's own work.
#[mcp_tool]
async fn nothing() {}

/// Counts the bytes of a text.
#[mcp_tool]
async fn length(text: String) -> usize {
    text.len()
}

/// The nanoseconds that wrapped calls took beyond bare ones, since it was last called.
#[mcp_tool]
async fn overhead() -> u64 {
    WRAPPED_NANOS
        .swap(0, Relaxed)
        .saturating_sub(BARE_NANOS.swap(0, Relaxed))
}

async fn timed<T>(total: &AtomicU64, work: impl Future<Output = T>) -> T {
    let start = Instant::now();
    let output = black_box(work.await);
    total.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    output
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    // A hook's `proceed` is the wrapper and the function, and nothing of the dispatcher.
    let mut server = mcp_runtime::server!().around_tools(|call| async move {
        timed(&BARE_NANOS, add(black_box(20), black_box(22))).await;
        timed(&WRAPPED_NANOS, call.proceed()).await
    });
    for n in 0..std::env::var("EXTRA_TOOLS").map_or(0, |n| n.parse().unwrap_or(0)) {
        let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
        let tool = Tool::with_schema(format!("tool{n}"), "Rests.", schema, |_, _| async {});
        server = server.tool(tool);
    }
    server.run().await
}

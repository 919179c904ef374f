// The context comes from the server, so it is borrowed.

use mcp_runtime::{Context, mcp_tool};

/// Reports that it is half done.
#[mcp_tool]
async fn halfway(cx: Context) {
    cx.progress(1.0, Some(2.0), None);
}

fn main() {}

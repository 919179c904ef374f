//! A whole server. Try `cargo run --example calculator -- call add a=2 b=3`.

/// Adds two numbers.
#[mcp_runtime::mcp_tool(read_only)]
async fn add(a: i64, b: i64) -> String {
    (i128::from(a) + i128::from(b)).to_string()
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    mcp_runtime::server!().run().await
}

//! Measures who still uses the legacy protocol, before anyone removes it.
//!
//! Starts a server with a lane ledger, sends it a small mix of traffic with real clients, and
//! prints the report and the lane series that Prometheus would scrape.
//!
//! ```sh
//! cargo run --example migration
//! cargo run --example migration -- --stay   # then connect an agent with the .mcp.json beside this file
//! ```

mod oauth;
mod traffic;

use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use mcp_runtime::lanes::LedgerOptions;
use mcp_runtime::telemetry::TelemetryOptions;
use mcp_runtime::{HttpOptions, mcp_tool};
use tokio::net::TcpListener;

/// Where `.mcp.json` points.
const AGENT_ADDRESS: &str = "127.0.0.1:8787";
const ANY_PORT: &str = "127.0.0.1:0";

/// Sends sample traffic to a server with a lane ledger, and prints its report
#[derive(Parser)]
struct Flags {
    /// Keep serving until Ctrl-C, for an agent to call `migrationStatus`
    #[arg(long)]
    stay: bool,

    /// Where to listen [default: a free port, or 127.0.0.1:8787 with --stay]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// Add to this ledger [default: a new, temporary one]
    #[arg(long, value_name = "PATH")]
    ledger: Option<PathBuf>,
}

/// Adds two numbers.
#[mcp_tool(read_only)]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let address =
        flags
            .listen
            .as_deref()
            .unwrap_or(if flags.stay { AGENT_ADDRESS } else { ANY_PORT });
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let url = format!("http://{}", listener.local_addr()?);

    let scratch = tempfile::tempdir()?;
    let ledger = flags
        .ledger
        .unwrap_or_else(|| scratch.path().join("lanes.db"));
    let server = mcp_runtime::server!()
        .ledger(LedgerOptions::new(ledger.to_string_lossy()))
        .telemetry(TelemetryOptions::default().prometheus_at(ANY_PORT))
        .build()?;
    let mcp = server.http_service(HttpOptions::default());
    let app = oauth::routes(server.lanes())
        .route_service("/mcp", mcp.clone())
        .route_service("/metrics/lanes", mcp);
    tokio::spawn(axum::serve(listener, app).into_future());

    let http = reqwest::Client::builder().no_proxy().build()?;
    traffic::send(&http, &url).await?;
    println!("{}", server.lanes().report(None).await?);

    let metrics_url = format!(
        "http://{}/metrics",
        server.metrics_address().context("no metrics")?
    );
    println!("Lane series from {metrics_url}");
    let metrics = http.get(&metrics_url).send().await?.text().await?;
    let wanted = |line: &&str| line.starts_with("mcp_protocol_") || line.starts_with("mcp_auth_");
    metrics
        .lines()
        .filter(wanted)
        .for_each(|line| println!("{line}"));

    if flags.stay {
        eprintln!("\nServing {url}/mcp and {url}/metrics/lanes until Ctrl-C");
        tokio::signal::ctrl_c().await?;
    }
    server.shutdown().await;
    Ok(())
}

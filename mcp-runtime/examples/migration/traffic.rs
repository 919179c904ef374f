//! The traffic of a server some weeks after a new revision: mostly legacy, partly modern.

use anyhow::ensure;
use reqwest::Client;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::json;

pub(crate) async fn send(http: &Client, url: &str) -> anyhow::Result<()> {
    for _ in 0..5 {
        let client = Implementation::new("legacy-dashboard", "0.9.4");
        call_once(
            http,
            url,
            client,
            ProtocolVersion::V_2025_11_25,
            ClientLifecycleMode::Initialize,
        )
        .await?;
    }
    for _ in 0..3 {
        let (client, version) = (
            Implementation::new("modern-agent", "2.1.0"),
            ProtocolVersion::V_2026_07_28,
        );
        let lifecycle = ClientLifecycleMode::Discover {
            preferred_versions: vec![version.clone()],
        };
        call_once(http, url, client, version, lifecycle).await?;
    }
    // The last attempt of each kind is faulty.
    for redirect_uris in [vec!["https://dashboard.example/callback"], vec![]] {
        let metadata = json!({"redirect_uris": redirect_uris});
        http.post(format!("{url}/register"))
            .body(metadata.to_string())
            .send()
            .await?;
    }
    for client_id in [
        "https://agent.example/client.json",
        "https://editor.example/client.json",
        "not-a-url",
    ] {
        http.get(format!("{url}/authorize?client_id={client_id}"))
            .send()
            .await?;
    }
    Ok(())
}

/// Connects for a single call, as many clients do. That inflates requests, but not operations.
async fn call_once(
    http: &Client,
    url: &str,
    client: Implementation,
    version: ProtocolVersion,
    lifecycle: ClientLifecycleMode,
) -> anyhow::Result<()> {
    let endpoint = StreamableHttpClientTransportConfig::with_uri(format!("{url}/mcp"));
    let connection = ClientConfig::new(ClientCapabilities::default(), client)
        .with_protocol_version(version)
        .serve_with_lifecycle(
            StreamableHttpClientTransport::with_client(http.clone(), endpoint),
            lifecycle,
        )
        .await?;
    let arguments = serde_json::from_value(json!({"a": 2, "b": 3}))?;
    let result = connection
        .call_tool(CallToolRequestParams::new("add").with_arguments(arguments))
        .await?;
    ensure!(result.is_error != Some(true), "the call failed: {result:?}");
    connection.cancel().await?;
    Ok(())
}

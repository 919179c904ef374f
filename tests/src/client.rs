//! The official Rust client, on either era and transport.

use mcp_runtime::{Era, ToolResult};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use serde_json::Value;
use tokio::process::Command;

use crate::process::patiently;

/// An `rmcp` client, which calls itself `rmcp-client@1.0.0`.
pub struct Client(pub RunningService<RoleClient, ClientConfig>);

impl Client {
    /// Connects to a Streamable HTTP endpoint.
    pub async fn http(url: &str, era: Era) -> Self {
        let client = reqwest::Client::builder()
            .no_proxy()
            .build()
            .expect("a client");
        let config = StreamableHttpClientTransportConfig::with_uri(url);
        Self::connect(
            StreamableHttpClientTransport::with_client(client, config),
            era,
        )
        .await
    }

    /// Starts `command`, and connects to its standard input and output.
    pub async fn stdio(command: Command, era: Era) -> Self {
        Self::connect(
            TokioChildProcess::new(command).expect("the program starts"),
            era,
        )
        .await
    }

    /// Connects over any of `rmcp`'s transports.
    pub async fn connect<E, A>(transport: impl IntoTransport<RoleClient, E, A>, era: Era) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let config = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("rmcp-client", "1.0.0"),
        );
        let (version, lifecycle) = match era {
            Era::Legacy => (
                ProtocolVersion::V_2025_11_25,
                ClientLifecycleMode::Initialize,
            ),
            Era::Modern => {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                (
                    ProtocolVersion::V_2026_07_28,
                    ClientLifecycleMode::Discover { preferred_versions },
                )
            }
        };
        let connecting = config
            .with_protocol_version(version)
            .serve_with_lifecycle(transport, lifecycle);
        Self(
            patiently("a connection", connecting)
                .await
                .expect("the client connects"),
        )
    }

    /// The names of the server's tools.
    pub async fn tool_names(&self) -> Vec<String> {
        let tools = patiently("the tools", self.0.list_all_tools())
            .await
            .expect("a list of tools");
        tools
            .into_iter()
            .map(|tool| tool.name.into_owned())
            .collect()
    }

    /// Calls a tool. The request must succeed; the tool may fail.
    pub async fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let arguments = serde_json::from_value(arguments).expect("the arguments are an object");
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = patiently(tool, self.0.call_tool(params)).await;
        let result = result.unwrap_or_else(|error| panic!("{tool}: {error}"));
        serde_json::from_str(&serde_json::json!(result).to_string()).expect("a tool's result")
    }

    /// Calls a tool that must succeed, and returns its text.
    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments).await;
        assert!(!result.is_error, "{tool}: {}", result.text());
        result.text()
    }
}

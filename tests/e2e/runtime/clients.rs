//! The official Rust client against the `calculator` example.

use serde_json::json;
use workspace_tests::client::Client;
use workspace_tests::process::command;
use workspace_tests::wire::{ERAS, HttpServer};

#[tokio::test]
async fn rmcp_lists_and_calls_on_both_eras_and_transports() {
    let server = HttpServer::start(&mut command("calculator")).await;
    for era in ERAS {
        let over_http = Client::http(&server.url("/mcp"), era).await;
        for client in [over_http, Client::stdio(command("calculator"), era).await] {
            assert_eq!(client.tool_names().await, ["add"]);
            assert_eq!(client.text("add", json!({"a": 2, "b": "3"})).await, "5");
            let wrong = client
                .call("add", json!({"a": 2, "b": 3, "carry": 1}))
                .await;
            assert!(
                wrong.is_error && wrong.text().contains("carry"),
                "{wrong:?}"
            );
        }
    }
}

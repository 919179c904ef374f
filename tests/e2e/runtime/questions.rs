//! `cx.ask` behaves alike in both eras.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use mcp_runtime::{Answer, Context, Era, Server, TestClient, Tool};
use serde_json::{Value, json};
use workspace_tests::wire::ERAS;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Count {
    count: u8,
}

/// A client of a tool that asks twice, and says how often it has started.
fn client(era: Era) -> TestClient {
    let starts = Arc::new(AtomicU32::new(0));
    let tool = Tool::with_schema(
        "survey",
        "Asks twice.",
        json!({"type": "object"}),
        move |cx: Context, _| {
            let start = starts.fetch_add(1, Ordering::Relaxed) + 1;
            async move {
                let first = cx.ask::<Count>("first", "How many?").await;
                let second = cx.ask::<Count>("second", "And now?").await;
                format!("{first:?} {second:?} in {start}")
            }
        },
    );
    TestClient::new(
        &Server::builder("questions", "1")
            .tool(tool)
            .build()
            .expect("the server builds"),
    )
    .era(era)
}

fn accept(count: u32) -> Value {
    json!({"action": "accept", "content": {"count": count}})
}

#[tokio::test]
async fn the_tool_starts_again_for_each_answer() {
    for era in ERAS {
        let client = client(era).answering(|method, params| {
            assert_eq!(method, "elicitation/create");
            assert_eq!(
                params["requestedSchema"]["properties"]["count"]["type"],
                "integer"
            );
            match params["message"].as_str() {
                Some("How many?") => accept(4),
                _ => json!({"action": "decline"}),
            }
        });
        let result = client.call("survey", json!({})).await.unwrap();
        assert_eq!(result.text(), "Accepted(Count { count: 4 }) Declined in 3");
    }
}

#[tokio::test]
async fn an_unfit_answer_is_asked_for_again_but_not_for_ever() {
    for era in ERAS {
        let next = AtomicU32::new(256);
        let learning =
            client(era).answering(move |_, _| accept(next.fetch_sub(1, Ordering::Relaxed)));
        let result = learning.call("survey", json!({})).await.unwrap();
        assert_eq!(
            result.text(),
            "Accepted(Count { count: 255 }) Accepted(Count { count: 254 }) in 4"
        );
        assert!(
            client(era)
                .answering(|_, _| json!({}))
                .call("survey", json!({}))
                .await
                .is_err()
        );
    }
}

#[tokio::test]
async fn a_client_that_cannot_answer_is_not_asked() {
    for (era, code) in [(Era::Modern, -32021), (Era::Legacy, -32600)] {
        let error = client(era).call("survey", json!({})).await.unwrap_err();
        assert_eq!(error.code, code);
        assert_eq!(
            *error.data.unwrap(),
            json!({"requiredCapabilities": {"elicitation": {}}})
        );
    }
}

#[tokio::test]
async fn outside_a_request_nobody_answers() {
    assert_eq!(
        Context::default().ask::<Count>("key", "How many?").await,
        Answer::Cancelled
    );
}

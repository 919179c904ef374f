//! The stdio transport.

use std::collections::BTreeSet;

use mcp_runtime::Era::{Legacy, Modern};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use workspace_tests::process::command;
use workspace_tests::wire::{
    ERAS, LEGACY, StdioServer, call, initialize, notification, request, text,
};

use super::{answer, cancel, code, echo, hold, release, with_progress};

fn fixture() -> StdioServer {
    StdioServer::start(&mut command("fixture"))
}

#[tokio::test]
async fn the_era_is_chosen_for_each_request() {
    let mut server = fixture();
    server
        .send(&notification("notifications/initialized", json!({})))
        .await;
    for (asked, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-06-18", "2025-06-18"),
        ("1999-01-01", LEGACY),
    ] {
        let result = &server.exchange(&initialize(asked)).await["result"];
        assert_eq!(result["protocolVersion"], agreed);
        assert_eq!(result["serverInfo"]["name"], "fixture");
    }
    for (era, result_type) in [(Modern, json!("complete")), (Legacy, Value::Null)] {
        for message in [
            with_progress(echo(era, 1, "a")),
            request(era, 2, "tools/list", json!({})),
        ] {
            let result = &server.exchange(&message).await["result"];
            assert!(result.is_object());
            assert_eq!(result["resultType"], result_type);
        }
    }
}

#[tokio::test]
async fn nothing_that_goes_wrong_ends_the_stream() {
    let mut server = fixture();
    let oversized = echo(Modern, 1, &"x".repeat(8 << 20)).to_string();
    for (line, expected) in [
        (&b"{\"jsonrpc\":"[..], -32700),
        (b"\xff\xfe", -32700),
        (b"[]", -32600),
        (br#"{"jsonrpc":"2.0","id":1,"method":"no/such"}"#, -32601),
        (oversized.as_bytes(), -32600),
    ] {
        server.write(&[line, b"\n"].concat()).await;
        assert_eq!(code(&server.receive().await), expected);
    }
    for era in ERAS {
        assert_eq!(
            code(&server.exchange(&call(era, 1, "crash", json!({}))).await),
            -32603
        );
        assert_eq!(
            text(&server.exchange(&call(era, 2, "print", json!({}))).await),
            "printed"
        );
    }
    server.process.wait_for_log("noise").await;
}

#[tokio::test]
async fn input_is_read_as_people_write_it() {
    let mut server = fixture();
    let (first, last) = (echo(Modern, 1, "first"), echo(Legacy, 2, "last"));
    server
        .write(format!("\u{feff}{first}\r\n\r\n  \n{last}").as_bytes())
        .await;
    server.input = None;
    assert_eq!(text(&server.receive().await), "first");
    assert_eq!(text(&server.receive().await), "last");
    assert_eq!(server.next().await, None);
    assert!(server.process.wait().await.success());
}

#[tokio::test]
async fn calls_run_concurrently_and_report_progress() {
    let mut server = fixture();
    for era in ERAS {
        let progress = server.exchange(&with_progress(hold(era, 1, "slow"))).await;
        let expected =
            json!({"progressToken": "token", "progress": 1.0, "total": 2.0, "message": "holding"});
        assert_eq!(progress["params"], expected);
        assert_eq!(
            text(&server.exchange(&echo(era, 2, "quick")).await),
            "quick"
        );
        let replies = [
            server.exchange(&release(era, 3)).await,
            server.receive().await,
        ];
        assert_eq!(
            replies.iter().map(text).collect::<BTreeSet<_>>(),
            ["released", "true"].into()
        );
    }
}

#[tokio::test]
async fn a_cancelled_call_stops_and_is_not_answered() {
    for era in ERAS {
        let mut server = fixture();
        // In one write, so that the cancellation is there before the call has a task.
        server
            .write(format!("{}\n{}\n", hold(era, 1, "held"), cancel(1)).as_bytes())
            .await;
        server.process.wait_for_log("held ended").await;

        server.send(&call(era, 2, "block", json!({}))).await;
        server.process.wait_for_log("blocking").await;
        server.send(&cancel(2)).await;
        server.process.wait_for_log("told to stop").await;

        server.input = None;
        assert_eq!(server.next().await, None);
        assert!(
            server.process.wait().await.success(),
            "a blocked thread must not hold the process"
        );
    }
}

#[tokio::test]
async fn an_async_tool_that_blocks_holds_up_nothing_else() {
    let mut server = fixture();
    let hog = |id| call(Modern, id, "hog", json!({}));
    let (before, after) = (echo(Modern, 1, "before"), echo(Modern, 4, "after"));
    let lines = format!("{before}\n{}\n{}\n{after}\n", hog(2), hog(3));
    server.write(lines.as_bytes()).await;
    assert_eq!(text(&server.receive().await), "before");
    assert_eq!(text(&server.receive().await), "after");

    server.send(&cancel(2)).await;
    server.process.wait_for_log("hog ended").await;
    server.send(&release(Modern, 5)).await;
    server.input = None;
    let mut answered = BTreeSet::new();
    while let Some(reply) = server.next().await {
        answered.insert(reply["id"].as_u64().unwrap());
    }
    assert_eq!(answered, [3, 5].into());
}

#[tokio::test]
async fn a_burst_past_the_limit_of_calls_is_answered_whole() {
    const CALLS: u64 = 3000;
    let mut server = StdioServer::start(command("fixture").arg("-max-calls=64"));
    let tool = |id| if id % 2 == 0 { "echo" } else { "echo_blocking" };
    let line = |id: u64| {
        format!(
            "{}\n",
            call(Modern, id, tool(id), json!({"text": id.to_string()}))
        )
    };
    let burst: String = (0..CALLS).map(line).collect();
    let mut input = server.input.take().unwrap();
    tokio::spawn(async move { input.write_all(burst.as_bytes()).await });
    let mut answered = BTreeSet::new();
    while let Some(reply) = server.next().await {
        assert_eq!(text(&reply), reply["id"].to_string());
        answered.insert(reply["id"].as_u64().unwrap());
    }
    assert_eq!(answered, (0..CALLS).collect());
}

#[tokio::test]
async fn at_the_limit_a_call_is_refused_and_a_cancellation_gets_through() {
    let mut server = StdioServer::start(command("fixture").arg("-max-calls=1"));
    server.send(&hold(Modern, 1, "held")).await;
    let refusal = server.exchange(&echo(Modern, 2, "no room")).await;
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .contains("-max-calls")
    );
    server.send(&cancel(1)).await;
    server.process.wait_for_log("held ended").await;
}

#[tokio::test]
async fn batches_belong_to_the_revisions_that_have_them() {
    let mut server = fixture();
    let quiet = notification("notifications/initialized", json!({}));
    let batch = json!([
        echo(Legacy, 1, "a"),
        quiet,
        request(Legacy, 2, "ping", json!({})),
        7
    ]);
    server.exchange(&initialize("2025-03-26")).await;
    server.send(&json!([quiet])).await;
    let replies = server.exchange(&batch).await;
    let ids: BTreeSet<_> = replies
        .as_array()
        .unwrap()
        .iter()
        .map(|reply| reply["id"].as_u64())
        .collect();
    assert_eq!(ids, [None, Some(1), Some(2)].into());

    server.exchange(&initialize("2025-06-18")).await;
    assert_eq!(code(&server.exchange(&batch).await), -32600);
}

#[tokio::test]
async fn a_legacy_client_is_asked_and_told_of_changes() {
    let mut server = fixture();
    server.exchange(&initialize(LEGACY)).await;
    let question = server.exchange(&call(Legacy, 1, "greet", json!({}))).await;
    assert_eq!(
        text(&server.exchange(&answer(&question, "Ada")).await),
        "Hello, Ada!"
    );

    server
        .send(&call(
            Legacy,
            2,
            "change",
            json!({"uri": "note://a", "remove": "echo"}),
        ))
        .await;
    let messages = [server.receive().await, server.receive().await];
    let methods: BTreeSet<_> = messages
        .iter()
        .map(|message| message["method"].as_str())
        .collect();
    assert_eq!(
        methods,
        [None, Some("notifications/tools/list_changed")].into()
    );
}

#[tokio::test]
async fn with_legacy_off_a_legacy_client_learns_what_to_speak() {
    let mut server = StdioServer::start(command("fixture").arg("-legacy=off"));
    for message in [initialize(LEGACY), echo(Legacy, 1, "a")] {
        let refusal = server.exchange(&message).await;
        assert_eq!(refusal["error"]["data"]["supported"], json!(["2026-07-28"]));
        assert!(
            refusal["error"]["message"]
                .as_str()
                .unwrap()
                .contains("2026-07-28")
        );
    }
    let found = server
        .exchange(&request(Modern, 2, "server/discover", json!({})))
        .await;
    assert_eq!(found["result"]["supportedVersions"], json!(["2026-07-28"]));
    server.send(&hold(Modern, 3, "held")).await;
    server.send(&cancel(3)).await;
    server.process.wait_for_log("held ended").await;
}

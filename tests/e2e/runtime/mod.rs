//! The runtime: its protocol, transports, command line and shutdown.

mod clients;
mod command_line;
mod dispatch;
mod http;
mod interop;
mod questions;
mod shutdown;
mod sse;
mod stdio;
mod streams;

use mcp_runtime::Era;
use serde_json::{Value, json};
use workspace_tests::wire::{call, notification};

/// A call of the fixture that runs until [`release`], and logs under `label`.
fn hold(era: Era, id: u64, label: &str) -> Value {
    call(era, id, "hold", json!({"label": label}))
}

fn release(era: Era, id: u64) -> Value {
    call(era, id, "release", json!({}))
}

fn echo(era: Era, id: u64, text: &str) -> Value {
    call(era, id, "echo", json!({"text": text}))
}

fn cancel(id: u64) -> Value {
    notification("notifications/cancelled", json!({"requestId": id}))
}

fn with_progress(mut request: Value) -> Value {
    request["params"]["_meta"]["progressToken"] = "token".into();
    request
}

/// The user's name, in answer to a legacy server's `question`.
fn answer(question: &Value, name: &str) -> Value {
    assert_eq!(question["method"], "elicitation/create");
    let result = json!({"action": "accept", "content": {"name": name}});
    json!({"jsonrpc": "2.0", "id": question["id"], "result": result})
}

fn code(response: &Value) -> i64 {
    let code = response["error"]["code"].as_i64();
    code.unwrap_or_else(|| panic!("not an error: {response}"))
}

/// A file that holds `text` while it is kept.
fn file(text: &str) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new()
        .expect("a temporary file")
        .into_temp_path();
    std::fs::write(&path, text).expect("the file is writable");
    path
}

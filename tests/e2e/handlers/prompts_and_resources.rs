use mcp_runtime::{Completion, Context, Json, handlers, mcp_prompt, mcp_resource};
use serde_json::{Value, json};

use super::client;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
enum Tone {
    Formal,
    Friendly,
    Terse,
}

/// Drafts a letter.
#[mcp_prompt]
fn letter(
    /// Who gets it.
    #[arg(complete = people)]
    to: String,
    tone: Tone,
    #[arg(default = 1)] pages: u8,
) -> String {
    format!("Write {pages} {tone:?} pages to {to}.")
}

async fn people(_cx: Context, typed: Completion) -> Vec<String> {
    vec![format!(
        "{}… ({:?})",
        typed.value,
        typed.arguments.get("tone")
    )]
}

/// The index.
#[mcp_resource(uri = "book://pages/index", mime_type = "image/png", ttl = "1m")]
fn index() -> Vec<u8> {
    b"dot".to_vec()
}

/// One page.
#[mcp_resource(uri = "book://pages/{number}")]
async fn page(number: u8) -> Option<Json<u8>> {
    (number > 0).then_some(Json(number))
}

/// Anything else.
#[mcp_resource(uri = "book://{+path}")]
async fn elsewhere(path: String) -> String {
    path
}

async fn request(method: &str, params: Value) -> Result<Value, Value> {
    client(handlers!())
        .request(method, params)
        .await
        .map_err(|error| json!(error))
}

#[tokio::test]
async fn a_prompt_lists_its_arguments_in_order_and_reads_them_by_type() {
    let listed = request("prompts/list", json!({})).await.unwrap();
    let arguments = json!([
        {"name": "to", "description": "Who gets it.", "required": true},
        {"name": "tone", "required": true},
        {"name": "pages", "required": false},
    ]);
    assert_eq!(listed["prompts"][0]["arguments"], arguments);

    let given = json!({"to": "the bank", "tone": "Terse", "pages": "2"});
    let filled = request("prompts/get", json!({"name": "letter", "arguments": given}))
        .await
        .unwrap();
    let content = json!({"type": "text", "text": "Write 2 Terse pages to the bank."});
    assert_eq!(
        filled["messages"],
        json!([{"role": "user", "content": content}])
    );
    assert_eq!(
        request("prompts/get", json!({"name": "letter"}))
            .await
            .unwrap_err()["code"],
        -32602
    );
}

#[tokio::test]
async fn arguments_complete_by_function_and_by_enum() {
    for (name, expected) in [
        ("to", json!(["F… (Some(\"Terse\"))"])),
        ("tone", json!(["Formal", "Friendly"])),
        ("pages", json!([])),
    ] {
        let params = json!({
            "ref": {"type": "ref/prompt", "name": "letter"},
            "argument": {"name": name, "value": "F"},
            "context": {"arguments": {"tone": "Terse"}},
        });
        let suggested = request("completion/complete", params).await.unwrap();
        assert_eq!(suggested["completion"]["values"], expected);
    }
}

#[tokio::test]
async fn the_most_specific_resource_serves_a_uri() {
    for (uri, mime_type, field, body) in [
        ("book://pages/index", "image/png", "blob", "ZG90"),
        ("book://pages/7", "application/json", "text", "7"),
        ("book://pages/7/a%20b", "text/plain", "text", "pages/7/a b"),
    ] {
        let read = request("resources/read", json!({"uri": uri}))
            .await
            .unwrap();
        assert_eq!(
            read["contents"],
            json!([{"uri": uri, "mimeType": mime_type, field: body}])
        );
        assert_eq!(read["ttlMs"], if field == "blob" { 60_000 } else { 0 });
    }
    let missing = request("resources/read", json!({"uri": "book://pages/0"}))
        .await
        .unwrap_err();
    assert_eq!(
        (&missing["code"], &missing["data"]["uri"]),
        (&json!(-32602), &json!("book://pages/0"))
    );
}

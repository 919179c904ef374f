//! Tools that ask the client. Each serves both eras.

use mcp_runtime::{Answer, Capability, Context, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Colour {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    ok: bool,
}

fn describe<T>(answer: Answer<T>, content: impl FnOnce(T) -> String) -> String {
    match answer {
        Answer::Accepted(form) => format!("action=accept, content={}", content(form)),
        Answer::Declined => "action=decline".to_owned(),
        Answer::Cancelled => "action=cancel".to_owned(),
    }
}

async fn ask_name(cx: &Context, key: &str) -> String {
    match cx.ask::<Name>(key, "What is your name?").await {
        Answer::Accepted(form) => form.name,
        Answer::Declined | Answer::Cancelled => "stranger".to_owned(),
    }
}

async fn confirm(cx: &Context) -> String {
    let answer = cx.ask::<Confirmation>("confirm", "Please confirm").await;
    format!("state-ok: {}", describe(answer, |form| form.ok.to_string()))
}

async fn fill_in(cx: &Context, fields: Value) -> String {
    let schema = json!({"type": "object", "properties": fields});
    let answer = cx
        .ask_with_schema::<Value>("form", "Please review the fields", schema)
        .await;
    format!(
        "Elicitation completed: {}",
        describe(answer, |form| form.to_string())
    )
}

/// Asks for an account.
#[mcp_tool]
async fn test_elicitation(cx: &Context, message: String) -> String {
    let answer = cx.ask::<Account>("account", &message).await;
    let account = describe(answer, |form| format!("{} <{}>", form.username, form.email));
    format!("User response: {account}")
}

/// Shows a form whose fields have defaults.
#[mcp_tool]
async fn test_elicitation_sep1034_defaults(cx: &Context) -> String {
    let fields = json!({
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    });
    fill_in(cx, fields).await
}

/// Shows a form with every kind of choice.
#[mcp_tool]
async fn test_elicitation_sep1330_enums(cx: &Context) -> String {
    let plain = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled =
        [1, 2, 3].map(|n| json!({"const": format!("value{n}"), "title": format!("Choice {n}")}));
    let fields = json!({
        "untitledSingle": plain,
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        "untitledMulti": {"type": "array", "items": plain},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    });
    fill_in(cx, fields).await
}

/// Asks the client's model.
#[mcp_tool]
async fn test_sampling(cx: &Context, prompt: String) -> String {
    format!("LLM response: {}", cx.sample("reply", &prompt, 100).await)
}

/// Needs a client that can sample.
#[mcp_tool]
async fn test_missing_capability(cx: &Context) -> String {
    cx.sample("reply", "Say anything.", 10).await
}

/// Reports progress, and then asks.
#[mcp_tool]
async fn test_streaming_elicitation(cx: &Context) -> String {
    cx.progress(1.0, None, Some("About to ask"));
    ask_name(cx, "user_name").await
}

/// Asks for a name.
#[mcp_tool]
async fn test_input_required_result_elicitation(cx: &Context) -> String {
    format!("Hello, {}!", ask_name(cx, "user_name").await)
}

/// Asks the client's model for a capital.
#[mcp_tool]
async fn test_input_required_result_sampling(cx: &Context) -> String {
    cx.sample("capital_question", "What is the capital of France?", 100)
        .await
}

/// Asks for the client's roots.
#[mcp_tool]
async fn test_input_required_result_list_roots(cx: &Context) -> String {
    format!("{:?}", cx.roots("client_roots").await)
}

/// Asks for a confirmation, which comes back with the request's state.
#[mcp_tool]
async fn test_input_required_result_request_state(cx: &Context) -> String {
    confirm(cx).await
}

/// Asks for a confirmation; the runtime refuses an altered state.
#[mcp_tool]
async fn test_input_required_result_tampered_state(cx: &Context) -> String {
    confirm(cx).await
}

/// Asks three things at once.
#[mcp_tool]
async fn test_input_required_result_multiple_inputs(cx: &Context) -> String {
    let (name, greeting, roots) = tokio::join!(
        ask_name(cx, "user_name"),
        cx.sample("greeting", "Generate a greeting", 50),
        cx.roots("client_roots"),
    );
    format!("{greeting} {name}, with {} roots", roots.len())
}

/// Asks two things, one after the other.
#[mcp_tool]
async fn test_input_required_result_multi_round(cx: &Context) -> String {
    let name = ask_name(cx, "step1").await;
    let colour = cx
        .ask::<Colour>("step2", "What is your favorite color?")
        .await;
    format!("{name}: {}", describe(colour, |form| form.color))
}

/// Gets a name in whichever way the client can give one.
#[mcp_tool]
async fn test_input_required_result_capabilities(cx: &Context) -> String {
    if cx.client_supports(Capability::Elicitation) {
        ask_name(cx, "user_name").await
    } else {
        cx.sample("made_up_name", "Make up a name.", 10).await
    }
}

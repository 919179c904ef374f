use mcp_runtime::{ServerBuilder, State, TestClient, Tool, mcp_tool};
use serde_json::{Value, json};

use super::{builder, client, connect, definition};

#[derive(State)]
struct Kitchen;

#[derive(State)]
struct Garage(&'static str);

/// Tells how the kitchen is.
#[mcp_tool(name = "status")]
async fn kitchen_status(_kitchen: &Kitchen) -> &str {
    "warm"
}

/// Tells how the garage is.
#[mcp_tool(name = "status")]
async fn garage_status(garage: &Garage) -> &str {
    garage.0
}

mod stateless {
    /// Comes last.
    #[mcp_runtime::mcp_tool]
    async fn zebra() {}

    /// Comes first.
    #[mcp_runtime::mcp_tool]
    async fn aardvark() {}

    pub(super) fn tools() -> mcp_runtime::Handlers {
        mcp_runtime::handlers!()
    }
}

async fn names(client: &TestClient) -> Vec<Value> {
    let tools = client.tools().await.expect("a list");
    tools.iter().map(|tool| tool["name"].clone()).collect()
}

fn refusal(builder: ServerBuilder) -> String {
    builder
        .build()
        .expect_err("the server is refused")
        .to_string()
}

fn echo(name: &str, description: &str, schema: Value) -> Tool {
    Tool::with_schema(name, description, schema, |_, given| async {
        Value::from(given).to_string()
    })
}

#[tokio::test]
async fn two_servers_in_one_process_each_have_their_own_tools() {
    let kitchen = connect(builder().state(Kitchen).mount(stateless::tools()));
    let garage = connect(builder().state(Garage("cold")));
    assert_eq!(names(&kitchen).await, ["aardvark", "status", "zebra"]);
    assert_eq!(names(&garage).await, ["status"]);
    assert_eq!(
        kitchen.call("status", json!({})).await.unwrap().text(),
        "warm"
    );
    assert_eq!(
        garage.call("status", json!({})).await.unwrap().text(),
        "cold"
    );
}

#[tokio::test]
async fn a_module_gives_only_its_own_tools() {
    assert_eq!(
        names(&client(stateless::tools())).await,
        ["aardvark", "zebra"]
    );
}

#[test]
fn a_forgotten_state_or_a_clash_stops_the_server() {
    let forgotten = refusal(builder().state(Kitchen).mount(mcp_runtime::handlers!()));
    assert!(
        forgotten.contains("Garage`, which the server lacks"),
        "{forgotten}"
    );
    let clash = refusal(builder().state(Kitchen).state(Garage("")));
    assert_eq!(clash, "tool `status`: the server has two; rename one");
}

#[test]
fn a_tool_built_at_run_time_meets_the_macros_rules() {
    let object = || json!({"type": "object"});
    for (tool, problem) in [
        (echo("two words", "Echoes.", object()), "a name is 1 to 128"),
        (echo("echo", " ", object()), "its description is empty"),
        (
            echo("echo", "Echoes.", json!({"type": "string"})),
            "describes an object",
        ),
        (
            Tool::new("echo", "Echoes.", |_, text: String| async { text }),
            "not a plain struct",
        ),
    ] {
        let message = refusal(builder().tool(tool));
        assert!(message.contains(problem), "{message}");
    }
}

#[test]
fn a_completer_must_name_an_argument() {
    let rules = mcp_runtime::Resource::new("club://rules", "rules", "The rules.", |_| async { "" });
    let rules = rules.complete("section", |_, _| async { Vec::new() });
    let message = refusal(builder().resource(rules));
    assert!(message.contains("no argument `section`"), "{message}");
}

#[tokio::test]
async fn a_supplied_schema_is_published_unchanged() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"n": {"type": ["integer", "null"], "format": "uint8"}, "any": true},
    });
    let client = connect(builder().tool(echo("echo", "Echoes.", schema.clone())));
    assert_eq!(definition(&client, "echo").await["inputSchema"], schema);
    assert_eq!(
        client
            .call("echo", json!({"n": null}))
            .await
            .unwrap()
            .text(),
        r#"{"n":null}"#
    );
}

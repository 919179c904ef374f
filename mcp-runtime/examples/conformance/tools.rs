//! Tools that return content, report progress or change the server.

use std::time::Duration;

use mcp_runtime::{
    BuildError, Content, Context, LogLevel, Prompt, ResourceContents, Tool, Updates, mcp_tool,
};
use serde_json::json;

use crate::media::{PNG, WAV};

const PAUSE: Duration = Duration::from_millis(50);

/// Returns text.
#[mcp_tool]
async fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[mcp_tool]
async fn test_image_content() -> Content {
    Content::image(PNG, "image/png")
}

/// Returns a sound.
#[mcp_tool]
async fn test_audio_content() -> Content {
    Content::audio(WAV, "audio/wav")
}

/// Returns a resource.
#[mcp_tool]
async fn test_embedded_resource() -> Content {
    let text = "This is an embedded resource content.";
    Content::resource(
        ResourceContents::text("test://embedded-resource", text).mime_type("text/plain"),
    )
}

/// Returns text, an image and a resource.
#[mcp_tool]
async fn test_multiple_content_types() -> Vec<Content> {
    let data = ResourceContents::text(
        "test://mixed-content-resource",
        r#"{"test":"data","value":123}"#,
    );
    vec![
        Content::text("Multiple content types test:"),
        Content::image(PNG, "image/png"),
        Content::resource(data.mime_type("application/json")),
    ]
}

/// Fails.
#[mcp_tool]
async fn test_error_handling() -> Result<String, String> {
    Err("This tool intentionally returns an error for testing".to_owned())
}

/// Reports progress three times.
#[mcp_tool]
async fn test_tool_with_progress(cx: &Context) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        cx.progress(done, Some(100.0), None);
        tokio::time::sleep(PAUSE).await;
    }
    "Done."
}

/// Logs to the client three times.
#[mcp_tool]
async fn test_tool_with_logging(cx: &Context) -> &'static str {
    for message in [
        "Tool execution started",
        "Tool processing data",
        "Tool execution completed",
    ] {
        cx.log(LogLevel::Info, message);
        tokio::time::sleep(PAUSE).await;
    }
    "Done."
}

/// Logs to the client once.
#[mcp_tool]
async fn test_logging_tool(cx: &Context) -> &'static str {
    cx.log(LogLevel::Info, "Logged.");
    "Done."
}

/// Returns an argument that HTTP clients repeat in a header.
#[mcp_tool]
async fn test_custom_header(#[arg(header = "Region")] region: String) -> String {
    region
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

/// Adds a tool, or removes it if it is there.
#[mcp_tool]
async fn test_trigger_tool_change(updates: &Updates) -> Result<&'static str, BuildError> {
    if !updates.remove_tool("test_passing_tool") {
        let run = |_, Nothing {}| async { "Here." };
        updates.add_tool(Tool::new("test_passing_tool", "Comes and goes.", run))?;
    }
    Ok("Changed.")
}

/// Adds a prompt, or removes it if it is there.
#[mcp_tool]
async fn test_trigger_prompt_change(updates: &Updates) -> Result<&'static str, BuildError> {
    if !updates.remove_prompt("test_passing_prompt") {
        let run = |_, Nothing {}| async { "Here." };
        updates.add_prompt(Prompt::new("test_passing_prompt", "Comes and goes.", run))?;
    }
    Ok("Changed.")
}

/// A tool whose schema must be published as it is written.
pub(crate) fn with_own_schema() -> Tool {
    let text = json!({"type": "string"});
    let address = json!({"$anchor": "addressDef", "type": "object", "properties": {"street": text, "city": text}});
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": address},
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    });
    let description = "Tool with JSON Schema 2020-12 features";
    Tool::with_schema(
        "json_schema_2020_12_tool",
        description,
        schema,
        |_, contact| async move { json!(contact).to_string() },
    )
}

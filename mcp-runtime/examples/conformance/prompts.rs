//! Prompts.

use mcp_runtime::{
    Answer, Completion, Content, Context, PromptMessage, ResourceContents, mcp_prompt,
};

use crate::media::PNG;

/// One message.
#[mcp_prompt]
async fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

async fn words(_cx: Context, typed: Completion) -> Vec<String> {
    let words = ["paris", "park", "party", "test"].into_iter();
    words
        .filter(|word| word.starts_with(&typed.value))
        .map(str::to_owned)
        .collect()
}

/// A message with two arguments in it.
#[mcp_prompt]
async fn test_prompt_with_arguments(
    /// First test argument
    #[arg(complete = words)]
    arg1: String,
    /// Second test argument
    arg2: String,
) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

/// A resource and a message about it.
#[mcp_prompt]
async fn test_prompt_with_embedded_resource(
    /// URI of the resource to embed
    #[arg(name = "resourceUri")]
    uri: String,
) -> Vec<PromptMessage> {
    let resource = ResourceContents::text(uri, "Embedded resource content for testing.");
    vec![
        PromptMessage::user(Content::resource(resource.mime_type("text/plain"))),
        PromptMessage::user("Please process the embedded resource above."),
    ]
}

/// An image and a message about it.
#[mcp_prompt]
async fn test_prompt_with_image() -> Vec<PromptMessage> {
    vec![
        PromptMessage::user(Content::image(PNG, "image/png")),
        PromptMessage::user("Please analyze the image above."),
    ]
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Background {
    context: String,
}

/// A message made from what the user says.
#[mcp_prompt]
async fn test_input_required_result_prompt(cx: &Context) -> String {
    match cx
        .ask::<Background>("user_context", "What context should the prompt use?")
        .await
    {
        Answer::Accepted(form) => format!("Work in this context: {}", form.context),
        Answer::Declined | Answer::Cancelled => "Work with no context.".to_owned(),
    }
}

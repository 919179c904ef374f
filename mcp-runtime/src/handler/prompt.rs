//! Prompts: message templates that a user picks.

use serde::Serialize;
use serde_json::value::RawValue;

use super::completion::{Completer, Completers};
use super::signature::Argument;
use super::wrapper::{Parts, Wrapper, shared_setters};
use super::{
    Completion, DefinitionError, Failure, HandlerInfo, HandlerKind, PromptOutput, is_required,
};
use crate::Context;
use crate::protocol::content::PromptMessage;
use crate::telemetry::Telemetry;

/// A prompt built at run time: the macro-free form of [`#[mcp_prompt]`](crate::mcp_prompt).
///
/// ```
/// use mcp_runtime::{Prompt, Server};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Topic {
///     topic: String,
/// }
///
/// let quiz = Prompt::new("quiz", "Sets a quiz.", |_cx, Topic { topic }| async move {
///     format!("Ask me three questions about {topic}.")
/// })
/// .complete("topic", |_cx, _typed| async { vec!["history".to_owned()] });
/// let server = Server::builder("tutor", "1.0.0").prompt(quiz).build()?;
/// # Ok::<(), mcp_runtime::BuildError>(())
/// ```
#[must_use]
pub struct Prompt {
    pub(super) parts: Parts<Vec<PromptMessage>>,
}

impl Prompt {
    /// A prompt whose arguments are the fields of `A`.
    pub fn new<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(Context, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: Argument,
        F: Future<Output: PromptOutput> + Send + 'static,
    {
        Self::from_parts(Parts::from_closure(
            HandlerKind::Prompt,
            name,
            description,
            run,
            PromptOutput::into_output,
        ))
    }

    #[doc(hidden)]
    pub fn from_parts(parts: Parts<Vec<PromptMessage>>) -> Self {
        Self { parts }
    }

    shared_setters!();

    /// Sets the function that suggests values for `argument`.
    pub fn complete<F: Future<Output = Vec<String>> + Send + 'static>(
        mut self,
        argument: impl Into<String>,
        complete: impl Fn(Context, Completion) -> F + Send + Sync + 'static,
    ) -> Self {
        self.parts.complete(argument, Completer::new(complete));
        self
    }

    pub(super) fn mount(self, telemetry: &Telemetry) -> Result<MountedPrompt, DefinitionError> {
        let names = self.parts.common.signature.names();
        let (listing, wrapper) = self.parts.mount(telemetry)?;
        let schema = wrapper.input.schema();
        let describe = |name: String| PromptArgument {
            description: schema["properties"][&name]["description"]
                .as_str()
                .map(str::to_owned),
            required: is_required(schema, &name),
            name,
        };
        let arguments = names.into_iter().map(describe).collect();
        Ok(MountedPrompt {
            definition: PromptDefinition { listing, arguments },
            wrapper,
        })
    }
}

/// An entry of `prompts/list`.
#[derive(Debug, Serialize)]
pub(crate) struct PromptDefinition {
    #[serde(flatten)]
    pub(crate) listing: HandlerInfo,
    arguments: Vec<PromptArgument>,
}

#[derive(Debug, Serialize)]
struct PromptArgument {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    required: bool,
}

/// A prompt that a server can fill in.
pub(crate) struct MountedPrompt {
    definition: PromptDefinition,
    wrapper: Wrapper<Vec<PromptMessage>>,
}

impl MountedPrompt {
    pub(crate) fn name(&self) -> &str {
        &self.definition.listing.name
    }

    pub(crate) fn info(&self) -> &HandlerInfo {
        &self.definition.listing
    }

    pub(crate) fn record_refusal(&self, error_type: &'static str) {
        self.wrapper.record_refusal(error_type);
    }

    pub(crate) fn definition(&self) -> &PromptDefinition {
        &self.definition
    }

    pub(crate) fn completers(&self) -> &Completers {
        &self.wrapper.completers
    }

    pub(crate) async fn call(
        &self,
        cx: &Context,
        arguments: Option<&RawValue>,
    ) -> Result<Vec<PromptMessage>, Failure> {
        self.wrapper.call(cx, arguments, |_| false).await
    }
}

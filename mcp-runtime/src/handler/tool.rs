//! Tools: functions that a model calls.

use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::schema::{check_supplied, wrap_in_object};
use super::signature::{Argument, Arguments, Signature};
use super::wrapper::{Parts, Wrapper, shared_setters, starting};
use super::{DefinitionError, Failure, FailureKind, HandlerInfo, HandlerKind, ToolOutput};
use crate::Context;
use crate::protocol::content::ToolResult;
use crate::telemetry::Telemetry;

/// A tool built at run time. It is checked and instrumented just as one from
/// [`#[mcp_tool]`](crate::mcp_tool) is.
///
/// ```
/// use mcp_runtime::Tool;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Greeting {
///     name: String,
/// }
///
/// let tool = Tool::new("greet", "Greets someone.", |_cx, greeting: Greeting| async move {
///     format!("Hello, {}!", greeting.name)
/// })
/// .read_only(true);
/// assert_eq!(tool.name(), "greet");
/// ```
#[must_use]
pub struct Tool {
    pub(super) parts: Parts<ToolResult>,
    annotations: Map<String, Value>,
    task: Option<TaskSupport>,
    output_schema: Option<Value>,
}

/// When a call of a tool becomes a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskSupport {
    /// A task for a client that declares the tasks extension, and an ordinary call for any other.
    Optional,
    /// A task; any other client is refused.
    Required,
    /// Like `Optional`, but it becomes a task only at `Context::start_task`, so that it can ask
    /// first or answer at once.
    Deferred,
}

impl Tool {
    /// A tool whose arguments are the fields of `A`.
    pub fn new<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(Context, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: Argument,
        F: Future<Output: ToolOutput> + Send + 'static,
    {
        let parts = Parts::from_closure(
            HandlerKind::Tool,
            name,
            description,
            run,
            ToolOutput::into_output,
        );
        Self::from_parts(parts, F::Output::output_schema())
    }

    /// A tool with an input schema of your own, which is published unchanged.
    ///
    /// Calls are checked against its types, `enum`, `const`, bounds, lengths, `pattern`,
    /// `required`, `additionalProperties`, `allOf`, `anyOf`, `oneOf` (as `anyOf`) and `$ref`s that
    /// are JSON pointers. Any other keyword is for `run` to enforce.
    ///
    /// The server does not start with an external `$ref`, a dialect other than 2020-12, 2019-09 or
    /// draft-07, or an `x-mcp-header` that `properties` alone do not lead to.
    pub fn with_schema<F>(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        run: impl Fn(Context, Map<String, Value>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: ToolOutput> + Send + 'static,
    {
        let signature = Signature::supplied(input_schema);
        let run =
            move |cx, arguments: &mut Arguments| Ok(run(cx, std::mem::take(&mut arguments.0)));
        let start = starting(run, ToolOutput::into_output);
        let parts = Parts::new(HandlerKind::Tool, name, description, None, signature, start);
        Self::from_parts(parts, F::Output::output_schema())
    }

    #[doc(hidden)]
    pub fn from_parts(parts: Parts<ToolResult>, output_schema: Option<Value>) -> Self {
        Self {
            parts,
            annotations: Map::new(),
            task: None,
            output_schema,
        }
    }

    shared_setters!();

    /// Publishes this output schema in place of the generated one. One that describes an object
    /// is published unchanged; for any other, see [`Json`](crate::Json).
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.output_schema = Some(schema);
        self
    }

    /// Has a client that supports MCP Apps show the result in the `ui://` resource at `uri`.
    pub fn ui(mut self, uri: impl Into<String>) -> Self {
        let entry = self.parts.common.info.meta.remove("ui");
        let mut ui = entry
            .and_then(|ui| ui.as_object().cloned())
            .unwrap_or_default();
        ui.insert("resourceUri".into(), uri.into().into());
        self.meta("ui", ui)
    }

    /// Lets each caller make at most `calls` calls in the time `per`.
    pub fn rate(mut self, calls: u32, per: Duration) -> Self {
        self.parts.common.info.rate = Some((calls, per));
        self
    }

    /// Runs the tool as a task, whose result the client fetches later.
    pub fn task(mut self, support: TaskSupport) -> Self {
        self.task = Some(support);
        self
    }

    /// Hints that the tool changes nothing. Clients assume `false`.
    pub fn read_only(mut self, hint: bool) -> Self {
        self.parts.common.info.read_only = hint;
        self.hint("readOnlyHint", hint)
    }

    /// Hints that the tool's changes may destroy data. Clients assume `true`.
    pub fn destructive(self, hint: bool) -> Self {
        self.hint("destructiveHint", hint)
    }

    /// Hints that repeating a call changes nothing more. Clients assume `false`.
    pub fn idempotent(self, hint: bool) -> Self {
        self.hint("idempotentHint", hint)
    }

    /// Hints that the tool reaches outside systems. Clients assume `true`.
    pub fn open_world(self, hint: bool) -> Self {
        self.hint("openWorldHint", hint)
    }

    fn hint(mut self, name: &str, hint: bool) -> Self {
        self.annotations.insert(name.to_owned(), hint.into());
        self
    }

    pub(super) fn mount(self, telemetry: &Telemetry) -> Result<MountedTool, DefinitionError> {
        let (listing, wrapper) = self.parts.mount(telemetry)?;
        self.output_schema
            .iter()
            .try_for_each(check_supplied)
            .map_err(|problem| listing.refuse(problem))?;
        let wraps_result = self
            .output_schema
            .as_ref()
            .is_some_and(|s| s["type"] != "object");
        let definition = ToolDefinition {
            listing,
            input_schema: wrapper.input.schema().clone(),
            output_schema: match self.output_schema {
                Some(schema) if wraps_result => Some(wrap_in_object(schema)),
                schema => schema,
            },
            annotations: self.annotations,
        };
        Ok(MountedTool {
            definition,
            task: self.task,
            wraps_result,
            wrapper,
        })
    }
}

/// An entry of `tools/list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ToolDefinition {
    #[serde(flatten)]
    pub(crate) listing: HandlerInfo,
    pub(crate) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    annotations: Map<String, Value>,
}

/// A tool that a server can call.
pub(crate) struct MountedTool {
    definition: ToolDefinition,
    task: Option<TaskSupport>,
    wraps_result: bool,
    wrapper: Wrapper<ToolResult>,
}

impl MountedTool {
    pub(crate) fn name(&self) -> &str {
        &self.definition.listing.name
    }

    pub(crate) fn info(&self) -> &HandlerInfo {
        &self.definition.listing
    }

    pub(crate) fn record_refusal(&self, error_type: &'static str) {
        self.wrapper.record_refusal(error_type);
    }

    pub(crate) fn task(&self) -> Option<TaskSupport> {
        self.task
    }

    pub(crate) fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    /// Calls the tool. Only a panic is an `Err`: any other failure is a result for the model.
    pub(crate) async fn call(
        &self,
        cx: &Context,
        arguments: Option<&RawValue>,
    ) -> Result<ToolResult, Failure> {
        let is_error = |result: &ToolResult| result.is_error;
        match self.wrapper.call(cx, arguments, is_error).await {
            Ok(mut whole) if self.wraps_result => {
                let Some(result) = whole.structured_content.take() else {
                    return Ok(whole);
                };
                let wrapped = serde_json::value::to_raw_value(&Wrapped { result });
                let wrapped =
                    ToolResult::structured(wrapped.map_err(|error| Failure::returned(&error))?);
                whole.content = wrapped.content;
                whole.structured_content = wrapped.structured_content;
                Ok(whole)
            }
            Err(failure) if failure.kind != FailureKind::Panicked => {
                Ok(ToolResult::error(failure.message))
            }
            outcome => outcome,
        }
    }
}

#[derive(Serialize)]
struct Wrapped {
    result: Box<RawValue>,
}

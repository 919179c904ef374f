//! Serves instrumented MCP tools to legacy and modern clients.

mod handler;
pub mod lanes;
mod protocol;
mod server;
pub mod telemetry;

pub use handler::{
    Argument, Completion, DefinitionError, ErrorType, Handlers, Json, Prompt, PromptOutput,
    Resource, ResourceOutput, State, Tool, ToolOutput,
};
pub use mcp_tool_macros::{ErrorType, State, mcp_prompt, mcp_resource, mcp_tool};
pub use protocol::content::{
    Content, PromptMessage, ResourceBody, ResourceContents, Role, ToolResult,
};
pub use server::Context;
/// Re-exported so that a server can derive schemas with no dependency of its own.
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::handler::generated::*;
    pub use {inventory, tracing};
}

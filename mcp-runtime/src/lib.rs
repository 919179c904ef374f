//! Serves instrumented MCP tools to legacy and modern clients.
//!
//! ```no_run
#![doc = include_str!("../examples/calculator.rs")]
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a tool, a prompt or a resource | [`mcp_tool`], [`mcp_prompt`], [`mcp_resource`] |
//! | Make one at run time | [`Tool`], [`Prompt`], [`Resource`] |
//! | Share state, and label errors | [`State`](trait@State), [`ErrorType`](trait@ErrorType) |
//! | Report progress, or ask the user | [`Context`] |
//! | Configure a server, and add flags | [`server!`], [`ServerBuilder`], [`CommandLine`] |
//! | Test one | [`TestClient`] |
//! | Measure one | [`telemetry`], [`lanes`] |
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `http` | Yes | The HTTP transports. Without it, a server speaks stdio only |
//! | `oauth` | Yes | The OAuth resource server |
//! | `otlp`, `prometheus` | Yes | Export over OTLP/HTTP, and `/metrics` |
//! | `otlp-grpc` | No | Export over gRPC |
//! | `ledger-sqlite`, `ledger-postgres` | No | The [`lanes`] ledger |
//! | `tasks-postgres` | No | A store of tasks that replicas share |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod cli;
mod handler;
pub mod lanes;
#[cfg(feature = "http")]
mod listen;
#[cfg(feature = "postgres")]
mod postgres;
mod protocol;
mod server;
pub mod telemetry;
mod transport;

pub use cli::{CommandLine, Launch, Purpose, parse_duration};
pub use handler::{
    Answer, Argument, Caller, Completion, Context, DefinitionError, ErrorType, HandlerError,
    HandlerInfo, HandlerKind, Handlers, Json, Prompt, PromptOutput, Resource, ResourceOutput, Root,
    State, TaskSupport, Tool, ToolOutput, WithMeta,
};
pub use mcp_tool_macros::{ErrorType, State, mcp_prompt, mcp_resource, mcp_tool, mcp_tools};
pub use protocol::content::{
    Content, PromptMessage, ResourceBody, ResourceContents, Role, ToolResult,
};
pub use protocol::{Capability, Era, LogLevel, RpcError};
#[cfg(feature = "oauth")]
pub use server::OAuth;
pub use server::tasks::TaskOptions;
pub use server::{BuildError, McpRequest, McpResponse, Server, ServerBuilder, ToolCall, Updates};
pub use transport::TestClient;
#[cfg(feature = "http")]
pub use {
    server::{AuthError, Authenticator},
    transport::http::{HttpBody, HttpOptions, HttpService},
};

/// Re-exported for an application's own flags.
pub use clap;
/// Re-exported for an [`Authenticator`].
#[cfg(feature = "http")]
pub use http;
/// Re-exported so that a server can derive schemas and make instruments with no dependency of its own.
pub use {opentelemetry, schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::handler::generated::*;
    pub use {inventory, tracing};
}

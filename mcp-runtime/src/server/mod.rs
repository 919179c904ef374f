//! The server.

mod context;

pub use context::Context;

//! The attribute macros that mcp-runtime re-exports.

//! Serves instrumented MCP tools to legacy and modern clients.

use mcp_runtime::mcp_resource;

/// The terms of service.
#[mcp_resource(uri = "docs://terms")]
fn terms() -> &'static str {
    "Be kind."
}

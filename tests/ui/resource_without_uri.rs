// Clients read a resource by its URI.

use mcp_runtime::mcp_resource;

/// The terms of service.
#[mcp_resource]
fn terms() -> &'static str {
    "Be kind."
}

fn main() {}

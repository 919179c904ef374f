// Each variable of a URI template is passed to the parameter of that name.

use mcp_runtime::mcp_resource;

/// One user's page.
#[mcp_resource(uri = "users://{id}")]
fn user_page() -> String {
    "A user".to_owned()
}

fn main() {}

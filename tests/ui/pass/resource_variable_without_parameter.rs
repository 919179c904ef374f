use mcp_runtime::mcp_resource;

/// One user's page.
#[mcp_resource(uri = "users://{id}")]
fn user_page(id: u64) -> String {
    format!("User {id}")
}

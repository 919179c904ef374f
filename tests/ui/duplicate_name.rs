// Clients call a tool by its name, so two cannot share one, even from different modules.

mod users {
    /// Lists the users.
    #[mcp_runtime::mcp_tool]
    async fn list() {}
}

mod groups {
    /// Lists the groups.
    #[mcp_runtime::mcp_tool]
    async fn list() {}
}

fn main() {}

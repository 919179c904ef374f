mod users {
    /// Lists the users.
    #[mcp_runtime::mcp_tool(name = "list_users")]
    async fn list() {}
}

mod groups {
    /// Lists the groups.
    #[mcp_runtime::mcp_tool(name = "list_groups")]
    async fn list() {}
}

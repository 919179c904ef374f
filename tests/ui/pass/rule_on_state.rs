use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Quota(u32);

/// Tells the quota.
#[mcp_tool]
async fn quota(quota: &Quota) -> u32 {
    quota.0
}

// `#[arg]` describes what the client sends. State is not in the schema.

use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Quota(u32);

/// Tells the quota.
#[mcp_tool]
async fn quota(#[arg(min = 1)] quota: &Quota) -> u32 {
    quota.0
}

fn main() {}

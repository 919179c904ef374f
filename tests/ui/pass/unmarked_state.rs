use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Site(String);

/// Names this site.
#[mcp_tool]
async fn site_name(site: &Site) -> String {
    site.0.clone()
}

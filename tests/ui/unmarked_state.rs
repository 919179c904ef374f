// State is marked, which tells it apart from an argument that was borrowed by mistake.

use mcp_runtime::mcp_tool;

struct Site(String);

/// Names this site.
#[mcp_tool]
async fn site_name(site: &Site) -> String {
    site.0.clone()
}

fn main() {}

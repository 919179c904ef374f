// `header` mirrors an argument into `Mcp-Param-NAME`, so it must be fit for an HTTP header's name.

use mcp_runtime::mcp_tool;

/// Names the region.
#[mcp_tool]
async fn region(#[arg(header = "Cloud Region")] region: String) -> String {
    region
}

fn main() {}

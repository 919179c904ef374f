use mcp_runtime::mcp_tool;

/// Names the region.
#[mcp_tool]
async fn region(#[arg(header = "Cloud-Region")] region: String) -> String {
    region
}

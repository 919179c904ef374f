// A tool publishes one schema, so each of its types is concrete.

use mcp_runtime::mcp_tool;

/// Shows a value.
#[mcp_tool]
async fn show<T: ToString>(value: T) -> String {
    value.to_string()
}

fn main() {}

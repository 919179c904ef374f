// A read carries only a URI, so each argument of a resource is a variable in it.

use mcp_runtime::mcp_resource;

/// The log of one day.
#[mcp_resource(uri = "logs://days")]
fn day_log(day: String) -> String {
    format!("Nothing happened on {day}.")
}

fn main() {}

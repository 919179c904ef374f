use mcp_runtime::mcp_resource;

/// The log of one day.
#[mcp_resource(uri = "logs://days/{day}")]
fn day_log(day: String) -> String {
    format!("Nothing happened on {day}.")
}

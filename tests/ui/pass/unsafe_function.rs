use mcp_runtime::mcp_tool;

/// Reads one byte of the table.
#[mcp_tool]
fn peek(index: usize) -> Result<u8, &'static str> {
    b"table".get(index).copied().ok_or("no such index")
}

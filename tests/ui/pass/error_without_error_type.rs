use mcp_runtime::{ErrorType, mcp_tool};

#[derive(Debug, thiserror::Error, ErrorType)]
enum MathError {
    #[error("cannot divide by zero")]
    DivisionByZero,
}

/// Divides two numbers.
#[mcp_tool]
async fn divide(a: u64, b: u64) -> Result<u64, MathError> {
    a.checked_div(b).ok_or(MathError::DivisionByZero)
}

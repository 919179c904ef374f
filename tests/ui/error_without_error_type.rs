// Every failure is counted under an `error.type`, and the error's type supplies it.

use mcp_runtime::mcp_tool;

#[derive(Debug, thiserror::Error)]
enum MathError {
    #[error("cannot divide by zero")]
    DivisionByZero,
}

/// Divides two numbers.
#[mcp_tool]
async fn divide(a: u64, b: u64) -> Result<u64, MathError> {
    a.checked_div(b).ok_or(MathError::DivisionByZero)
}

fn main() {}

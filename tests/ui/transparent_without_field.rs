// `transparent` defers to the label of the one error that a variant wraps.

use mcp_runtime::{ErrorType, mcp_tool};

#[derive(Debug, thiserror::Error, ErrorType)]
enum DoorError {
    #[error("the door is locked")]
    #[error_type(transparent)]
    Locked,
}

/// Opens the door.
#[mcp_tool]
async fn open_door() -> Result<(), DoorError> {
    Err(DoorError::Locked)
}

fn main() {}

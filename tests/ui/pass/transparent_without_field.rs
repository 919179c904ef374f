use mcp_runtime::{ErrorType, mcp_tool};

#[derive(Debug, thiserror::Error, ErrorType)]
enum DoorError {
    #[error("the door is locked")]
    #[error_type(label = "forbidden")]
    Locked,
}

/// Opens the door.
#[mcp_tool]
async fn open_door() -> Result<(), DoorError> {
    Err(DoorError::Locked)
}

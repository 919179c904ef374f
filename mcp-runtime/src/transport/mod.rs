//! Bytes in, bytes out. What the bytes mean is the dispatcher's business.

#[cfg(feature = "http")]
pub(crate) mod http;
mod in_process;
pub(crate) mod stdio;

pub use in_process::TestClient;

//! YAML as Helm reads and writes it.

mod error;
mod event;
mod parser;
mod scalar;

pub use error::Error;
pub use event::{Event, Position, Scalar};
pub use parser::Parser;
pub use scalar::Resolved;

/// How deeply collections may nest. The deepest public CRDs reach about 40 levels.
pub const MAX_DEPTH: usize = 250;

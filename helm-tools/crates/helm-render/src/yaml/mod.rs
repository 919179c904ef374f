//! YAML as Helm reads and writes it.
//!
//! Helm converts YAML to JSON and decodes that, so keys become strings, numbers become floats and
//! only the first document of a text counts.

mod document;
mod error;
mod escapes;
mod event;
mod fields;
mod head;
mod parser;
mod scalar;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub use document::Document;
pub(crate) use document::DocumentCache;
pub use error::Error;
pub use escapes::with_quote_escapes;
pub use event::{Event, Position, Scalar};
pub(crate) use fields::Fields;
pub use fields::scalar_text;
pub use head::{Head, manifest_head};
pub use parser::Parser;
pub use scalar::{Resolved, resolve_plain};
pub(crate) use tree::{Keep, into_list, into_map, read};
pub use tree::{parse, parse_map, scalar_data};
pub use write::{to_yaml, to_yaml_pretty};

/// How deeply collections may nest. The deepest public CRDs reach about 40 levels.
pub const MAX_DEPTH: usize = 250;

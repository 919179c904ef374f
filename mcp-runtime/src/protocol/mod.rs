//! Wire types. No I/O.

pub(crate) mod content;

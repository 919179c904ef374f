//! The server that docs/guide.md builds.

include!(concat!(env!("OUT_DIR"), "/guide.rs"));

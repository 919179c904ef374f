//! The server on the first screen of the README.

include!(concat!(env!("OUT_DIR"), "/readme.rs"));

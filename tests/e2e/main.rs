//! Every end-to-end test, linked as one binary.

mod helm_tools;
mod runtime;
mod values;

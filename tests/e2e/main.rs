//! Every end-to-end test, linked as one binary.

mod runtime;

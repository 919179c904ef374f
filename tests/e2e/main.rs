//! Every end-to-end test, linked as one binary.

mod handlers;
mod helm_tools;
mod manual;
mod runtime;
mod template;
mod values;

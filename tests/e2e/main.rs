//! Every end-to-end test, linked as one binary.

mod cases;
mod deploy;
mod handlers;
mod helm_tools;
mod images;
mod kubernetes;
mod manual;
mod oauth;
mod observe;
mod partial_renders;
mod runtime;
mod tasks;
mod template;
mod values;

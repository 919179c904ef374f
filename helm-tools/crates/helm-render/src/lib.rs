//! Loads and renders Helm charts as Helm does, with no network.

mod functions;
mod regexp;
pub mod render;
pub mod version;
pub mod yaml;

//! Loads and renders Helm charts as Helm does, with no network.

pub mod render;
pub mod version;
pub mod yaml;

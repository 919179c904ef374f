//! Renders a chart into manifests.

mod session;

pub use session::Session;

//! Charts made by a test, and loopback servers that publish them.

mod chart;
mod pki;
mod registry;
mod upstream;

pub use chart::{TestChart, digest, gzip, index};
pub use pki::{Identity, Pki};
pub use registry::{DockerRegistry, TokenSigner};
pub use upstream::{Delivery, Received, Reply, Upstream};

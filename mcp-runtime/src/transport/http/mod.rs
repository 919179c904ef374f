//! Streamable HTTP, and the HTTP+SSE transport of 2024-11-05.

mod body;
mod connection;
mod cors;
mod guard;
mod listener;
mod observe;
mod request;
mod response;
mod service;
mod sse;
mod streamable;

use std::time::Duration;

pub use body::HttpBody;
pub use service::HttpService;

pub(crate) use guard::{parse_host, parse_origin};

/// How a server is reached over HTTP.
///
/// By default only loopback names pass as `Host` and `Origin`, which stops DNS rebinding.
#[derive(Clone, Debug)]
#[must_use]
pub struct HttpOptions {
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) heartbeat: Duration,
    /// Serve HTTP+SSE in place of Streamable HTTP.
    pub(crate) sse: bool,
    /// Whether these came from the command line, so that a refusal can name a flag.
    pub(crate) has_flags: bool,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            heartbeat: Duration::from_secs(30),
            sse: false,
            has_flags: false,
        }
    }
}

impl HttpOptions {
    /// Accepts this `Host` too: a name on any port, `name:port`, or `*` for any.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.allowed_hosts.push(host.into());
        self
    }

    /// Accepts this `Origin` too, such as `https://app.example.com`, and lets its pages read the
    /// replies.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.allowed_origins.push(origin.into());
        self
    }

    /// Sets how long a stream may be silent before it gets a comment line. Zero means never.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.heartbeat = interval;
        self
    }
}

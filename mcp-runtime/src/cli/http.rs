//! The flags of the HTTP modes, and serving by them.

#[cfg(feature = "oauth")]
mod oauth;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use clap::{ArgAction, Args};

use super::parse_duration;
use crate::listen::{ListenAddress, is_loopback_host};
use crate::server::{METADATA_PATH, Server, ServerBuilder, Tokens};
use crate::transport::http::{HttpOptions, parse_host, parse_origin};

#[derive(Debug, Args)]
#[command(about = None, long_about = None, next_help_heading = "HTTP and SSE")]
pub(super) struct HttpFlags {
    /// Where to listen; `:8012` means all interfaces
    #[arg(
        long = "httpListenAddr",
        value_name = "ADDR",
        default_value = "127.0.0.1:8012"
    )]
    http_listen_addr: String,

    /// Accept these Host headers besides loopback; beyond loopback, any is accepted without this
    #[arg(
        long,
        value_name = "HOST[:PORT],...",
        value_delimiter = ',',
        action = ArgAction::Set,
        value_parser = parse_host
    )]
    allowed_hosts: Vec<String>,

    /// Accept these browser origins besides loopback
    #[arg(
        long,
        value_name = "ORIGIN,...",
        value_delimiter = ',',
        action = ArgAction::Set,
        value_parser = parse_origin
    )]
    allowed_origins: Vec<String>,

    /// Require one of this file's bearer tokens, one a line
    #[arg(long, value_name = "FILE")]
    auth_token_file: Option<PathBuf>,

    /// Let a shared server use its credentials for clients that it has not authenticated
    #[arg(long)]
    pub(super) allow_unauthenticated: bool,

    /// Keep a silent Streamable HTTP stream alive this often; 0 is off
    #[arg(
        long = "httpHeartbeatInterval",
        value_name = "DURATION",
        default_value = "30s",
        value_parser = parse_duration
    )]
    http_heartbeat_interval: Duration,

    /// Keep a silent SSE stream alive this often; 0 is off
    #[arg(
        long = "sseKeepAliveInterval",
        value_name = "DURATION",
        default_value = "30s",
        value_parser = parse_duration
    )]
    sse_keep_alive_interval: Duration,

    #[cfg(feature = "oauth")]
    #[command(flatten)]
    oauth: oauth::OAuthFlags,
}

/// Where and how the server will listen.
pub(super) struct Listening {
    /// The value of `-httpListenAddr`.
    pub(super) given: String,
    address: ListenAddress,
    options: HttpOptions,
}

impl HttpFlags {
    pub(super) fn listening(&self, sse: bool) -> anyhow::Result<Listening> {
        let given = self.http_listen_addr.clone();
        let address = ListenAddress::resolve(&given).with_context(|| {
            format!("-httpListenAddr {given} is not a usable HOST:PORT or :PORT")
        })?;
        let mut options = HttpOptions {
            allowed_hosts: self.allowed_hosts.clone(),
            allowed_origins: self.allowed_origins.clone(),
            heartbeat: if sse {
                self.sse_keep_alive_interval
            } else {
                self.http_heartbeat_interval
            },
            sse,
            has_flags: true,
        };
        // A Service or an ingress brings names that the server cannot know.
        if !address.is_loopback() && options.allowed_hosts.is_empty() {
            options = options.allow_host("*");
        }
        #[cfg(feature = "oauth")]
        options.allowed_hosts.extend(self.oauth.public_host());
        Ok(Listening {
            given,
            address,
            options,
        })
    }

    pub(super) fn authenticate(&self, builder: ServerBuilder) -> anyhow::Result<ServerBuilder> {
        #[cfg(feature = "oauth")]
        let builder = self.oauth.authenticate(builder)?;
        let Some(path) = &self.auth_token_file else {
            return Ok(builder);
        };
        let other = builder.access.authenticator.clone();
        ensure!(
            other
                .iter()
                .all(|other| other.document_at(METADATA_PATH).is_some()),
            "this server has its own authentication; leave out -auth-token-file"
        );
        let flag = || format!("-auth-token-file {}", path.display());
        let file = std::fs::read_to_string(path).with_context(flag)?;
        let tokens = Tokens::parse(&file).map_err(|problem| anyhow!("{}: {problem}", flag()))?;
        Ok(builder.authenticate(tokens.or(other)))
    }
}

impl Listening {
    pub(super) fn is_shared(&self) -> bool {
        let hosts = &self.options.allowed_hosts;
        !self.address.is_loopback() || !hosts.iter().all(|host| is_loopback_host(host))
    }

    pub(super) fn serve(self, server: &Server) -> anyhow::Result<()> {
        let listener = self.address.bind();
        let listener = listener
            .with_context(|| format!("cannot listen on {} (-httpListenAddr)", self.given))?;
        let address = listener.local_addr()?;
        let path = if self.options.sse { "/sse" } else { "/mcp" };
        #[cfg(unix)]
        raise_open_file_limit();
        server.serve_http(listener, self.options);
        tracing::info!("listening on http://{address}{path}");
        Ok(())
    }
}

/// The usual soft limit of 1,024 would leave clients hanging long before the server refuses any.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!(%error, "cannot raise the limit of open files");
    }
}

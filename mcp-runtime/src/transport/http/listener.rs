//! Binds an address and accepts connections until the server drains.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::service::Endpoint;
use super::{HttpOptions, connection};
use crate::Server;

const BACKLOG: u32 = 4096;
const MAX_CONNECTIONS: usize = 16_384;
/// Lets connections close when the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// An address as Go programs take it: `HOST:PORT`, or `:PORT` for all interfaces.
pub(crate) struct ListenAddress(Vec<SocketAddr>);

impl ListenAddress {
    pub(crate) fn resolve(text: &str) -> io::Result<Self> {
        if let Some(Ok(port)) = text.strip_prefix(':').map(str::parse) {
            // The first takes IPv4 too; the second is for a machine with no IPv6.
            return Ok(Self(vec![
                (Ipv6Addr::UNSPECIFIED, port).into(),
                (Ipv4Addr::UNSPECIFIED, port).into(),
            ]));
        }
        let mut addresses: Vec<_> = text.to_socket_addrs()?.collect();
        addresses.sort_by_key(SocketAddr::is_ipv6);
        Ok(Self(addresses))
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.0
            .iter()
            .all(|address| address.ip().to_canonical().is_loopback())
    }

    pub(crate) fn bind(&self) -> io::Result<TcpListener> {
        let mut bound = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in &self.0 {
            bound = listen(*address);
            if !matches!(&bound, Err(error) if error.kind() != io::ErrorKind::AddrInUse) {
                break;
            }
        }
        bound
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Server {
    /// Serves `/mcp`, `/healthz` and `/readyz` in the background, until [`Server::shutdown`].
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn serve_http(&self, listener: TcpListener, options: HttpOptions) {
        let endpoint = self.endpoint(options, listener.local_addr().ok());
        self.0.spawn(accept(endpoint, listener));
    }
}

async fn accept(endpoint: Arc<Endpoint>, listener: TcpListener) {
    let core = &endpoint.core;
    let serve = |socket: TcpStream| {
        if core.tasks.len() < MAX_CONNECTIONS && socket.set_nodelay(true).is_ok() {
            let peer = socket.peer_addr().ok();
            core.spawn(connection::serve(Arc::clone(&endpoint), socket, peer));
        }
    };
    while let Some(accepted) = core.draining.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => serve(socket),
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
    // Closing resets the connections that the kernel has accepted for us, with their requests.
    let Ok(listener) = listener.into_std() else {
        return;
    };
    let waiting: Vec<_> = listener
        .incoming()
        .map_while(Result::ok)
        .take(BACKLOG as usize)
        .collect();
    drop(listener);
    for socket in waiting {
        if let Ok(socket) = socket
            .set_nonblocking(true)
            .and_then(|()| TcpStream::from_std(socket))
        {
            serve(socket);
        }
    }
}

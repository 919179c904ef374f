//! Network addresses: which are loopback, and listening on one, for HTTP and for Prometheus.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

pub(crate) const BACKLOG: u32 = 4096;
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
    if address.is_ipv6() {
        // Windows, and Linux with `bindv6only`, would otherwise keep IPv4 clients out of `:PORT`.
        // A system that cannot mix the two still serves IPv6.
        let _ = socket2::SockRef::from(&socket).set_only_v6(false);
    }
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Waits for the next connection, through any failure.
pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => return socket,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

pub(crate) fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    }
}

/// Whether `host[:port]` can only mean this machine.
pub(crate) fn is_loopback_host(host: &str) -> bool {
    let name = without_port(host);
    let bracketed = name.strip_prefix('[').and_then(|ip| ip.strip_suffix(']'));
    let ip = bracketed.unwrap_or(name).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

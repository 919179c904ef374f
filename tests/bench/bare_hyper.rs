//! The least that a server on hyper can cost: it reads each request and gives a fixed reply.
//! Listens at the address given as its argument.

use axum::body::{Body, to_bytes};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;

const REPLY: &str =
    r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"42"}]}}"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("give an address")?;
    let listener = tokio::net::TcpListener::bind(address).await?;
    let service = service_fn(|request: Request<_>| async {
        let read = to_bytes(Body::new(request.into_body()), usize::MAX).await;
        read.map(|_| Response::new(Body::from(REPLY)))
    });
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

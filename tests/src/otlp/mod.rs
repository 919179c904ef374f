//! An OTLP receiver on loopback, for gRPC and HTTP at once, that keeps what it decodes.

mod data;

use std::io::Read;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::routing::post;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use opentelemetry_proto::tonic::collector::logs::v1 as logs;
use opentelemetry_proto::tonic::collector::metrics::v1 as metrics;
use opentelemetry_proto::tonic::collector::trace::v1 as traces;
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tonic::codec::CompressionEncoding::Gzip;

pub use data::{Log, Point, Received, Span};

use crate::process::patiently;

/// A running receiver.
pub struct Collector {
    /// Where it listens.
    pub address: SocketAddr,
    inbox: Inbox,
    server: JoinHandle<()>,
}

#[derive(Clone, Default)]
struct Inbox(watch::Sender<Received>);

/// Implements one signal's gRPC service, and gives its HTTP handler.
macro_rules! signal {
    ($service:path, $request:ty, $response:ty, $add:ident) => {{
        #[tonic::async_trait]
        #[allow(non_local_definitions, reason = "one invocation gives both transports")]
        impl $service for Inbox {
            async fn export(
                &self,
                request: tonic::Request<$request>,
            ) -> tonic::Result<tonic::Response<$response>> {
                self.0
                    .send_modify(|received| received.$add(request.into_inner()));
                Ok(tonic::Response::new(Default::default()))
            }
        }
        post(
            async |State(inbox): State<Inbox>, headers: HeaderMap, body: Bytes| {
                inbox
                    .0
                    .send_modify(|received| received.$add(decode(&headers, &body)));
            },
        )
    }};
}

fn decode<M: prost::Message + Default>(headers: &HeaderMap, body: &[u8]) -> M {
    assert_eq!(headers["content-type"], "application/x-protobuf");
    let mut plain = body.to_vec();
    if headers.contains_key("content-encoding") {
        plain.clear();
        flate2::read::GzDecoder::new(body)
            .read_to_end(&mut plain)
            .expect("gzip");
    }
    M::decode(plain.as_slice()).expect("an OTLP request")
}

fn router(inbox: Inbox) -> axum::Router {
    use logs::logs_service_server::{LogsService, LogsServiceServer};
    use metrics::metrics_service_server::{MetricsService, MetricsServiceServer};
    use traces::trace_service_server::{TraceService, TraceServiceServer};

    let spans = signal!(
        TraceService,
        traces::ExportTraceServiceRequest,
        traces::ExportTraceServiceResponse,
        add_spans
    );
    let points = signal!(
        MetricsService,
        metrics::ExportMetricsServiceRequest,
        metrics::ExportMetricsServiceResponse,
        add_points
    );
    let records = signal!(
        LogsService,
        logs::ExportLogsServiceRequest,
        logs::ExportLogsServiceResponse,
        add_logs
    );
    let http = axum::Router::new()
        .route("/v1/traces", spans)
        .route("/v1/metrics", points)
        .route("/v1/logs", records)
        .layer(axum::extract::DefaultBodyLimit::disable())
        .with_state(inbox.clone());
    let note = async |State(inbox): State<Inbox>, request: Request| {
        let export = (request.uri().path().to_owned(), request.headers().clone());
        inbox
            .0
            .send_modify(|received| received.exports.push(export));
        request
    };
    tonic::service::Routes::new(TraceServiceServer::new(inbox.clone()).accept_compressed(Gzip))
        .add_service(MetricsServiceServer::new(inbox.clone()).accept_compressed(Gzip))
        .add_service(LogsServiceServer::new(inbox.clone()).accept_compressed(Gzip))
        .into_axum_router()
        .merge(http)
        .layer(axum::middleware::map_request_with_state(inbox, note))
}

impl Collector {
    /// Listens without TLS.
    pub async fn start() -> Self {
        Self::listen(None).await
    }

    /// Listens with TLS.
    pub async fn start_tls(mut config: rustls::ServerConfig) -> Self {
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Self::listen(Some(Arc::new(config).into())).await
    }

    async fn listen(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let (address, inbox) = (listener.local_addr().expect("an address"), Inbox::default());
        let service = TowerToHyperService::new(router(inbox.clone()));
        let server = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (service, tls) = (service.clone(), tls.clone());
                tokio::spawn(async move {
                    let http = auto::Builder::new(TokioExecutor::new());
                    match tls {
                        Some(tls) => {
                            http.serve_connection(TokioIo::new(tls.accept(socket).await?), service)
                                .await
                        }
                        None => http.serve_connection(TokioIo::new(socket), service).await,
                    }
                });
            }
        });
        Self {
            address,
            inbox,
            server,
        }
    }

    /// Its endpoint under a scheme: `http`, `https`, `grpc` or `grpcs`.
    pub fn endpoint(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address)
    }

    /// Switches `command`'s telemetry on, sending here. Stop the process to get all of it.
    pub fn attach<'a>(&self, command: &'a mut Command, scheme: &str) -> &'a mut Command {
        command
            .env("OTEL_ENABLED", "true")
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", self.endpoint(scheme))
    }

    /// All that has arrived.
    pub fn received(&self) -> Received {
        self.inbox.0.borrow().clone()
    }

    /// Waits until what has arrived satisfies `enough`.
    pub async fn wait_for(&self, enough: impl FnMut(&Received) -> bool) {
        let mut arrivals = self.inbox.0.subscribe();
        patiently("an export", arrivals.wait_for(enough))
            .await
            .expect("the collector runs");
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.abort();
    }
}

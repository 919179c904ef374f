//! Measures HTTP requests, and serves the lane report.

use std::net::SocketAddr;

use http::request::Parts;
use http::{Method, StatusCode};

use super::request::query;
use super::response::{self, Response};
use super::service::{Endpoint, Route};
use crate::lanes::LedgerError;
use crate::protocol::{self, headers};
use crate::telemetry::http::HttpWatch;

impl Endpoint {
    /// `None` for a request that opens a stream: that lasts as long as the client stays.
    pub(super) fn watch(
        &self,
        route: Route,
        request: &Parts,
        peer: Option<SocketAddr>,
    ) -> Option<HttpWatch> {
        if !self.meter.is_active() {
            return None;
        }
        let opens_stream = match (route, &request.method) {
            (Route::Mcp | Route::Sse, &Method::GET) => true,
            (Route::Mcp, &Method::POST) => {
                let method = request
                    .headers
                    .get(headers::METHOD)
                    .and_then(|method| method.to_str().ok());
                method == protocol::Method::Listen.name()
            }
            _ => false,
        };
        // Mounted in another router, the service may answer on a path that it does not know.
        let path = route
            .path()
            .filter(|path| *path == request.uri.path().trim_end_matches('/'));
        (!opens_stream).then(|| self.meter.start(request, path, peer))
    }

    pub(super) async fn lane_report(&self, request: &Parts) -> Response {
        let window = query(request, "windowDays");
        let report = match window.map(str::parse).transpose() {
            Ok(window) => self.core.lanes.report(window).await,
            Err(_) => Err(LedgerError::Window),
        };
        let (status, json) = match report {
            Ok(report) => (StatusCode::OK, serde_json::json!(report)),
            Err(error @ LedgerError::Window) => (
                StatusCode::BAD_REQUEST,
                serde_json::json!({"error": format!("windowDays: {error}")}),
            ),
            Err(error) => (
                StatusCode::SERVICE_UNAVAILABLE,
                serde_json::json!({"error": error.to_string()}),
            ),
        };
        response::whole(status, "application/json", json.to_string())
    }
}

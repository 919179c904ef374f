//! Two OAuth routes that validate and record only: they mint no tokens and fetch no documents.

use std::collections::HashMap;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use mcp_runtime::lanes::{Attempt, Lanes, Registration};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

const NOTE: &str =
    "This example only validates and records. It mints no tokens and fetches no documents.";

type Reply = (StatusCode, Json<Value>);

pub(crate) fn routes(lanes: Lanes) -> Router {
    lanes.measure_registrations(Registration::Dcr);
    lanes.measure_registrations(Registration::Cimd);
    Router::new()
        .route("/register", post(register))
        .route("/authorize", get(authorize))
        .with_state(lanes)
}

#[derive(Deserialize)]
struct ClientMetadata {
    redirect_uris: Vec<String>,
}

/// Dynamic Client Registration: the client posts its metadata.
async fn register(State(lanes): State<Lanes>, body: Bytes) -> Reply {
    let is_valid = serde_json::from_slice(&body).is_ok_and(|ClientMetadata { redirect_uris }| {
        !redirect_uris.is_empty() && redirect_uris.iter().all(|uri| Url::parse(uri).is_ok())
    });
    let problem = (
        "invalid_client_metadata",
        "redirect_uris must be a list of one or more URLs",
    );
    conclude(&lanes, Registration::Dcr, is_valid, problem)
}

/// Client ID Metadata Documents: the client's id is the URL of its metadata.
async fn authorize(
    State(lanes): State<Lanes>,
    Query(query): Query<HashMap<String, String>>,
) -> Reply {
    let client_id = query.get("client_id").and_then(|id| Url::parse(id).ok());
    let is_valid = client_id.is_some_and(|url| url.scheme() == "https" && url.path() != "/");
    let problem = (
        "invalid_client",
        "client_id must be an https URL with a path",
    );
    conclude(&lanes, Registration::Cimd, is_valid, problem)
}

fn conclude(
    lanes: &Lanes,
    mode: Registration,
    is_valid: bool,
    (error, why): (&str, &str),
) -> Reply {
    if is_valid {
        lanes.record_registration(mode, Attempt::Success);
        (StatusCode::OK, Json(json!({"valid": true, "note": NOTE})))
    } else {
        lanes.record_registration(mode, Attempt::Failure);
        (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": error, "error_description": why, "note": NOTE})),
        )
    }
}

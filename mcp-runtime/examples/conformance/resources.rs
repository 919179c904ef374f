//! Resources.

use mcp_runtime::{Json, mcp_resource};
use serde_json::{Value, json};

use crate::media::PNG;

/// Fixed text.
#[mcp_resource(uri = "test://static-text")]
async fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// A fixed image.
#[mcp_resource(uri = "test://static-binary", mime_type = "image/png")]
async fn static_binary() -> Vec<u8> {
    PNG.to_vec()
}

/// Something to subscribe to.
#[mcp_resource(uri = "test://watched-resource")]
async fn watched_resource() -> &'static str {
    "Watched."
}

/// The data of one id.
#[mcp_resource(uri = "test://template/{id}/data")]
async fn data(id: String) -> Json<Value> {
    Json(json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")}))
}

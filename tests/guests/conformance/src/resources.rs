use mortise_sdk::{ResourceContents, resource};
use serde_json::{Value, json};

use crate::PNG;

/// Some text.
#[resource(uri = "test://static-text", mime_type = "text/plain")]
pub fn static_text() -> &'static str {
    "This is the content of the static text resource."
}

/// Some bytes.
#[resource(uri = "test://static-binary", mime_type = "image/png")]
pub fn static_binary() -> ResourceContents {
    ResourceContents::blob("test://static-binary", "image/png", PNG)
}

/// Text to subscribe to.
#[resource(uri = "test://watched-resource")]
pub fn watched() -> &'static str {
    "Watched."
}

/// A record by its id.
#[resource(uri = "test://template/{id}/data", mime_type = "application/json")]
pub fn data(id: String) -> Value {
    json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") })
}

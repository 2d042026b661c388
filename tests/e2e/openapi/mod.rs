//! OpenAPI documents as plugins, the driver contract behind them, and search among many tools.

mod documents;
mod drivers;
pub mod gitea;
mod grants;
mod prism;
mod requests;
mod search;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use mortise_tests::{Home, write};
use serde_json::{Value, json};

use crate::production::platform::serve;

/// An API on loopback that remembers its requests. The last segment of a path chooses the reply.
pub struct Api {
    pub url: String,
    requests: Arc<Mutex<Vec<Seen>>>,
}

#[derive(Debug, Clone)]
pub struct Seen {
    /// Such as `GET /a?b=1`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Api {
    pub async fn start() -> Self {
        let requests = Arc::<Mutex<Vec<Seen>>>::default();
        let seen = requests.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let response = reply(uri.path().rsplit('/').next().unwrap(), &headers);
            seen.lock().unwrap().push(Seen {
                line: format!("{method} {uri}"),
                headers,
                body: String::from_utf8_lossy(&body).into(),
            });
            response
        };
        Self { url: serve(Router::new().fallback(answer)).await, requests }
    }

    /// The one request since the last look, if there was one.
    #[track_caller]
    pub fn take(&self) -> Option<Seen> {
        let mut requests = std::mem::take(&mut *self.requests.lock().unwrap());
        assert!(requests.len() <= 1, "{requests:#?}");
        requests.pop()
    }

    pub fn take_all(&self) -> Vec<Seen> {
        std::mem::take(&mut *self.requests.lock().unwrap())
    }

    /// A document of OpenAPI 3.0 with these paths, on this API's `/v1`.
    pub fn document(&self, paths: Value) -> Value {
        let servers = json!([{ "url": format!("{}/v1", self.url) }]);
        json!({ "openapi": "3.0.3", "info": { "title": "Shop", "version": "1" }, "servers": servers, "paths": paths })
    }

    /// Saves a document as `NAME.json`, and adds it with this API as its base. Gives what the command said.
    pub async fn add(&self, home: &Home, name: &str, document: &Value, flags: &[&str]) -> String {
        let (file, base) = (format!("{name}.json"), format!("{}/v1", self.url));
        write(home.workspace().join(&file), document.to_string());
        home.said(&[&["plugin", "add", &file, "--yes", "--base-url", &base], flags].concat()).await
    }
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

fn reply(last: &str, headers: &HeaderMap) -> Response {
    let typed = |media_type, body: Vec<u8>| ([("content-type", media_type)], body).into_response();
    match last {
        "empty" => (StatusCode::NO_CONTENT, [("content-type", "application/json")]).into_response(),
        "missing" => (StatusCode::NOT_FOUND, r#"{"message":"no such order"}"#).into_response(),
        "moved" => (StatusCode::FOUND, [("location", "/v1/elsewhere")]).into_response(),
        "picture" => typed("image/png", b"\x89PNG".to_vec()),
        "long" => typed("application/json", json!(vec!["row"; 5000]).to_string().into()),
        "paged" => ([("content-type", "application/json"), ("x-total-count", "70")], "[1]").into_response(),
        "echo" => typed("text/plain", format!("{headers:?}").into()),
        "token" => typed("application/json", json!({ "access_token": "made-by-the-api" }).to_string().into()),
        _ => typed("application/json", json!({ "name": null }).to_string().into()),
    }
}

/// A home with only the driver.
pub async fn home() -> Home {
    Home::with_only(&["openapi"]).await
}

/// Operations to read, write and delete orders, and one to read customers.
pub fn shop() -> Value {
    let operation =
        |id: &str, tag: &str, summary: &str| json!({ "operationId": id, "tags": [tag], "summary": summary });
    json!({
        "/orders": { "get": operation("listOrders", "Orders", "Lists the orders"), "post": operation("addOrder", "Orders", "Places an order") },
        "/orders/{id}": { "get": operation("getOrder", "Orders", "One order"), "delete": operation("dropOrder", "Orders", "Cancels an order") },
        "/customers": { "get": operation("listCustomers", "People", "Everybody who has bought something") },
    })
}

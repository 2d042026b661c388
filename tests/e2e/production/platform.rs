//! What the frozen adapter fetches from, on loopback.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::HeaderMap;
use mortise_tests::{Client, Home, Reply};
use serde_json::{Value, json};
use tokio::sync::watch;

/// Answers an account's own token with one row that names the account.
pub struct Platform {
    requests: Arc<Mutex<Vec<HeaderMap>>>,
    is_answering: watch::Sender<bool>,
}

impl Platform {
    pub async fn behind(home: &Home) -> Self {
        let platform = Self { requests: Arc::default(), is_answering: watch::Sender::new(true) };
        let (requests, mut is_answering) = (platform.requests.clone(), platform.is_answering.subscribe());
        let answer = move |headers: HeaderMap, settings: String| async move {
            let account = serde_json::from_str::<Value>(&settings).unwrap()["account"].as_str().unwrap().to_owned();
            assert_eq!(headers["x-token"], token(&account));
            requests.lock().unwrap().push(headers);
            let _ = is_answering.wait_for(|is_answering| *is_answering).await;
            json!({ "rows": [{ "total": 7, "account": account }] }).to_string()
        };
        let url = serve(Router::new().fallback(answer)).await;
        home.rewrite(&["https://platform.example"], &url);
        platform
    }

    pub fn requests(&self) -> Vec<HeaderMap> {
        self.requests.lock().unwrap().clone()
    }

    /// While it is not, requests wait.
    pub fn set_answering(&self, is_answering: bool) {
        self.is_answering.send_replace(is_answering);
    }
}

/// Serves on a free port until the test ends, and gives the origin.
pub async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    origin
}

/// Connects a tenant to the account that has its name.
pub async fn connect(home: &Home, tenant: &str) {
    home.connect(tenant, "adapter", &json!({ "account": tenant, "token": token(tenant) })).await;
}

/// A report. Each `n` is cached apart.
pub async fn totals(client: &Client, n: u64) -> Reply {
    Reply(client.request("tools/call", totals_call(n)).await)
}

pub fn totals_call(n: u64) -> serde_json::Value {
    json!({ "name": "totals", "arguments": { "platform": "adapter", "n": n } })
}

fn token(account: &str) -> String {
    format!("token-of-{account}")
}

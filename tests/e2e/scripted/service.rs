//! A small web service on loopback, with accounts, a token endpoint, and replies that a test can hold back.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use mortise_tests::{Home, eventually};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::production::platform::serve;

pub const SERVICE: &str = "https://service.example";
/// It leads to the same service, but no connection's credentials are meant for it.
pub const OTHER_ORIGIN: &str = "https://other.example";

/// | Path | Reply |
/// |---|---|
/// | `account` | the `account` in the body, if the token opens it. `token-for-a+b` opens `a` and `b` |
/// | `token` | an access token for `a` and `b`, and the next refresh token. Each refresh token works once |
/// | `echo`, `echo-in-header` | the token that was sent |
/// | `compressed` | a body that claims an encoding |
/// | any other | the path itself |
pub struct Service {
    state: Arc<Mutex<State>>,
    is_answering: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    requests: Vec<(String, HeaderMap)>,
    rotations: usize,
}

pub fn url(path: &str) -> String {
    format!("{SERVICE}/{path}")
}

impl Service {
    pub async fn behind(home: &Home) -> Self {
        let service = Self { state: Arc::default(), is_answering: watch::Sender::new(true) };
        let (state, mut is_answering) = (service.state.clone(), service.is_answering.subscribe());
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let response = state.lock().unwrap().answer(&uri.path()[1..], headers, &body);
            let _ = is_answering.wait_for(|is_answering| *is_answering).await;
            response
        };
        home.rewrite(&[SERVICE, OTHER_ORIGIN], &serve(Router::new().fallback(answer)).await);
        service
    }

    /// The fields of an OAuth connection, with the refresh token that works now.
    pub fn oauth_login(&self, account: &str, client_id: &str) -> Value {
        let token = self.state.lock().unwrap().refresh_token();
        json!({ "account": account, "client_id": client_id, "client_secret": "app-secret", "refresh_token": token })
    }

    /// Ends the refresh token. Access tokens go on working.
    pub fn revoke_refresh_token(&self) {
        self.state.lock().unwrap().rotations += 1;
    }

    /// The headers of each request for this path so far.
    pub fn requests(&self, path: &str) -> Vec<HeaderMap> {
        let state = self.state.lock().unwrap();
        state.requests.iter().filter(|(asked, _)| asked == path).map(|(_, headers)| headers.clone()).collect()
    }

    /// Runs `action`, and holds back the reply to its first request for `path` until `meanwhile` has ended.
    pub async fn hold<T>(&self, path: &str, action: impl Future<Output = T>, meanwhile: impl Future<Output = ()>) -> T {
        let before = self.requests(path).len();
        self.is_answering.send_replace(false);
        let release = async {
            eventually(&format!("{path} is requested"), async || self.requests(path).len() > before).await;
            meanwhile.await;
            self.is_answering.send_replace(true);
        };
        tokio::join!(action, release).0
    }
}

impl State {
    fn answer(&mut self, path: &str, headers: HeaderMap, body: &str) -> Response {
        let sent = headers.get("x-token").or(headers.get("authorization"));
        let token = sent.map_or("", |value| value.to_str().unwrap()).trim_start_matches("Bearer ").to_owned();
        self.requests.push((path.to_owned(), headers));
        match path {
            "account" => {
                let account = serde_json::from_str::<Value>(body).unwrap()["account"].as_str().unwrap().to_owned();
                let opens =
                    token.strip_prefix("token-for-").is_some_and(|all| all.split('+').any(|one| one == account));
                if opens { account.into_response() } else { StatusCode::UNAUTHORIZED.into_response() }
            }
            "token" => self.refresh(body),
            "echo" => token.into_response(),
            "echo-in-header" => [("x-echo", token)].into_response(),
            "compressed" => ([("content-encoding", "compress")], token).into_response(),
            _ => path.to_owned().into_response(),
        }
    }

    fn refresh(&mut self, form: &str) -> Response {
        let form: HashMap<_, _> = url::form_urlencoded::parse(form.as_bytes()).collect();
        if form["refresh_token"] != self.refresh_token() {
            return (StatusCode::BAD_REQUEST, json!({ "error": "invalid_grant" }).to_string()).into_response();
        }
        self.rotations += 1;
        let access_token = format!("token-for-a+b+{}", self.rotations);
        json!({ "access_token": access_token, "refresh_token": self.refresh_token() }).to_string().into_response()
    }

    fn refresh_token(&self) -> String {
        format!("refresh-token-{}", self.rotations)
    }
}

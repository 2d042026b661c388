//! The console: over plain HTTP here, and in Chromium by `tests/console`.

mod access;
mod activity;
mod approvals;
mod audit;
pub mod browser;
mod catalog;
mod connections;
mod forms;
mod handling;
mod overview;
mod plugins;
mod providers;
mod roles;

use mortise_tests::{Home, PATIENCE, Server, assert_contains};
use reqwest::{RequestBuilder, Response, redirect};
use serde_json::{Value, json};

/// A host that serves `ping` and the probe, and a session of its console.
pub struct Console {
    pub home: Home,
    pub server: Server,
    origin: String,
    key: String,
    cookie: String,
    http: reqwest::Client,
}

impl Console {
    async fn new() -> Self {
        Self::over(crate::host::Probed::home().await).await
    }

    pub async fn over(home: Home) -> Self {
        let (key, server) = (home.run(&["key", "create", "--admin"]).await, home.serve().await);
        // That sets up the TLS provider, without which no client can be built.
        drop(mortise_tests::http());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let http = http.redirect(redirect::Policy::none()).build().unwrap();
        let origin = word_after(&server.log(), "Admin pages at ").trim_end_matches('/').to_owned();
        let mut console = Self { home, server, origin, key, cookie: String::new(), http };
        let signed_in = console.submit("/sign-in", &[("key", &format!(" {}\r\n", console.key))]).await;
        console.cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        console
    }

    fn key_id(&self) -> &str {
        self.key.split('_').nth(1).unwrap()
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.origin)).header("cookie", &self.cookie)
    }

    /// With the session's cookie, and nothing that says which site sends it.
    fn post(&self, path: &str, form: &[(&str, &str)]) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.origin)).header("cookie", &self.cookie).form(form)
    }

    async fn submit(&self, path: &str, form: &[(&str, &str)]) -> Response {
        self.post(path, form).header("origin", &self.origin).send().await.unwrap()
    }

    pub async fn page(&self, path: &str) -> String {
        let response = self.get(path).send().await.unwrap();
        let (status, page) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, 200, "{page}");
        page
    }

    async fn events(&self, event: &str) -> Vec<Value> {
        self.home.whole_audit().await.into_iter().filter(|row| row["event"] == event).collect()
    }
}

fn word_after(text: &str, mark: &str) -> String {
    let (_, rest) = text.split_once(mark).unwrap_or_else(|| panic!("no {mark:?} in {text}"));
    rest.split([' ', '\n', '"', '<']).next().unwrap().to_owned()
}

/// A page's words, with one space where its tags were.
fn words(page: &str) -> String {
    let between_tags = page.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    Vec::from_iter(between_tags.flat_map(str::split_whitespace)).join(" ")
}

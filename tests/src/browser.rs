//! As much of a browser as a sign-in takes, and a command that waits for one.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use url::Url;

use crate::server::Log;
use crate::{Home, PATIENCE, eventually};

/// One person's browser. It signs them in wherever `tests/clients/company.mjs` asks.
pub struct Browser {
    user: String,
    /// Whether the person presses Deny there.
    pub denies: bool,
    /// It stops before it opens an address that holds this text.
    pub stops_before: Option<&'static str>,
    cookies: BTreeMap<String, String>,
    http: reqwest::Client,
}

/// Where a browser has ended.
#[derive(Debug)]
pub struct Page {
    pub url: Url,
    /// 0 if it stopped before this address.
    pub status: u16,
    pub text: String,
}

/// A command that signs in.
pub struct SigningIn {
    /// Where it sends the browser. None if it ended before that.
    pub url: Option<String>,
    child: Child,
    log: Log,
}

impl Browser {
    pub fn of(user: &str) -> Self {
        // That sets up the TLS provider, without which no client can be built.
        drop(crate::http());
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { user: user.to_owned(), denies: false, stops_before: None, cookies: BTreeMap::new(), http }
    }

    pub async fn open(&mut self, url: &str) -> Page {
        self.follow(self.http.get(url)).await
    }

    /// Submits the page's form, with its `step` and these controls.
    pub async fn submit(&mut self, page: &Page, controls: &[(&str, &str)]) -> Page {
        let after = |mark: &str| {
            let (_, rest) = page.text.split_once(mark).unwrap_or_else(|| panic!("no {mark} in {page:?}"));
            rest.split('"').next().unwrap()
        };
        let form = [&[("step", after(r#"name="step" value=""#))], controls].concat();
        self.follow(self.http.post(page.url.join(after(r#"action=""#)).unwrap()).form(&form)).await
    }

    async fn follow(&mut self, mut request: RequestBuilder) -> Page {
        loop {
            let cookies = Vec::from_iter(self.cookies.iter().map(|(name, value)| format!("{name}={value}")));
            let response = request.header("cookie", cookies.join("; ")).send().await.unwrap();
            let (url, headers) = (response.url().clone(), response.headers());
            for cookie in headers.get_all("set-cookie") {
                let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
                self.cookies.insert(name.to_owned(), value.to_owned());
            }
            let next = headers.get("location").or(headers.get("refresh"));
            request = match next.map(|next| url.join(next.to_str().unwrap().trim_start_matches("0; url=")).unwrap()) {
                Some(url) if self.stops_before.is_some_and(|part| url.path().contains(part)) => {
                    return Page { url, status: 0, text: String::new() };
                }
                Some(next) => {
                    assert!(matches!(next.host_str(), Some("127.0.0.1" | "localhost")), "it was sent to {next}");
                    self.http.get(next)
                }
                None if url.path().starts_with("/interaction/") && response.status() == 200 => {
                    self.http.post(url).form(&[(if self.denies { "deny" } else { "user" }, &self.user)])
                }
                None => return Page { url, status: response.status().as_u16(), text: response.text().await.unwrap() },
            };
        }
    }
}

impl SigningIn {
    /// Adds `--browser` and a free port to the arguments, and pipes `input` in.
    pub async fn start(home: &Home, arguments: &[&str], input: &str) -> Self {
        let options = ["--browser", "--redirect-uri", "http://127.0.0.1:0/callback"];
        let mut child = home.command(&[arguments, &options].concat()).spawn().unwrap();
        // A command may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        let (log, mut url) = (Log::follow(&mut child), None);
        eventually("the command gives an address, or ends", async || {
            url = log.text().lines().find(|line| line.starts_with("http")).map(str::to_owned);
            url.is_some() || child.try_wait().unwrap().is_some()
        })
        .await;
        Self { url, child, log }
    }

    /// Opens the address in a browser, if there is one, and waits for the end.
    pub async fn finish(self, browser: &mut Browser) -> (bool, String) {
        if let Some(url) = &self.url {
            let page = browser.open(url).await;
            assert!(page.text.contains("go back to the terminal"), "{page:?}");
        }
        self.end().await
    }

    /// Sends SIGTERM, and waits for the end. A test that runs in the background would inherit a SIGINT that is ignored.
    pub async fn interrupt(self) -> (bool, String) {
        kill_process(Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap(), Signal::TERM).unwrap();
        self.end().await
    }

    /// Whether the command succeeded, and what it said.
    pub async fn end(mut self) -> (bool, String) {
        let status = tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap();
        eventually("all that it said has been read", async || self.log.has_ended()).await;
        (status.success(), self.log.text())
    }
}

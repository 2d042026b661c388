//! Registries that differ from the reference one. Each is the real registry behind a front that adds one difference.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use mortise_tests::{Home, assert_contains, http, write};
use serde_json::json;

use super::registry::push;
use super::services::{Registry, Signer};
use super::{empty_home, saved, version};
use crate::production::platform::serve;

struct Seen {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

/// Gives the address of a server that answers as `own_answer` says, and passes all else on to the registry.
async fn front(registry: &Registry, own_answer: impl Fn(&Seen) -> Option<Response> + Send + Sync + 'static) -> String {
    let (behind, own_answer) = (registry.address.clone(), Arc::new(own_answer));
    let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let seen = Seen { method, uri, headers, body };
        if let Some(answer) = own_answer(&seen) {
            return answer;
        }
        let request = http().request(seen.method, format!("http://{behind}{}", seen.uri));
        let reply = request.headers(seen.headers).body(seen.body).send().await.unwrap();
        (reply.status(), reply.headers().clone(), reply.bytes().await.unwrap()).into_response()
    };
    serve(Router::new().fallback(answer)).await.replace("http://", "")
}

async fn assert_it_pushes_and_adds(home: &Home, address: &str) {
    let place = format!("oci://{address}/weather:1");
    push(home, &version("1"), &place).await;
    home.run(&["plugin", "add", &place, "--yes"]).await;
    assert!(std::fs::read(home.plugins().join("weather.wasm")).unwrap() == version("1"));
}

#[tokio::test]
async fn one_that_takes_only_whole_blobs_and_is_often_busy() {
    let home = empty_home().await;
    let (registry, requests) = (Registry::open(&home).await, AtomicUsize::new(0));
    let flaky = front(&registry, move |seen| match requests.fetch_add(1, Ordering::Relaxed) % 3 {
        _ if seen.method == Method::PATCH => Some(StatusCode::METHOD_NOT_ALLOWED.into_response()),
        0 => Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]).into_response()),
        1 => Some((StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]).into_response()),
        _ => None,
    });
    assert_it_pushes_and_adds(&home, &flaky.await).await;

    for pause in ["0", "3600"] {
        let busy = move |_: &Seen| Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", pause)]).into_response());
        let place = format!("oci://{}/weather:1", front(&registry, busy).await);
        assert_contains!(home.fail(&["plugin", "add", &place, "--yes"]).await, "429 Too Many Requests");
    }
}

#[tokio::test]
async fn one_with_no_referrers_api_whatever_it_answers_there() {
    let home = empty_home().await;
    let (registry, signer) = tokio::join!(Registry::open(&home), Signer::new(&home, "trusted"));
    home.set("MORTISE_INSTALL_TRUSTED_KEYS", &signer.public_key());
    let signed = push(&home, &version("1"), &registry.place("weather:1")).await;
    push(&home, &version("2"), &registry.place("weather:2")).await;
    signer.sign(&["sign", "--new-bundle-format=true", &signed]).await;
    for status in [200, 400, 403, 405, 501].map(|status| StatusCode::from_u16(status).unwrap()) {
        let lacking =
            move |seen: &Seen| seen.uri.path().contains("/referrers/").then(|| (status, "<html>").into_response());
        let place = format!("oci://{}/weather", front(&registry, lacking).await);
        home.run(&["plugin", "add", &format!("{place}:1"), "--yes"]).await;
        assert_contains!(home.fail(&["plugin", "add", &format!("{place}:2"), "--yes"]).await, "it has no signature");
    }
}

#[tokio::test]
async fn one_that_gives_anyone_a_token_to_pull_and_wants_an_identity_token_to_push() {
    let home = empty_home().await;
    let registry = Registry::open(&home).await;
    let address = front(&registry, |seen| {
        let (form, host) = (String::from_utf8_lossy(&seen.body), seen.headers["host"].to_str().unwrap());
        let is_ada = form.contains("grant_type=refresh_token") && form.ends_with("refresh_token=ada");
        let token = seen.headers.get("authorization").map(|sent| sent.to_str().unwrap());
        match (seen.uri.path(), &seen.method, token) {
            ("/token", &Method::GET, _) => Some(json!({ "token": "reader" }).to_string().into_response()),
            ("/token", ..) if is_ada => Some(json!({ "access_token": "writer" }).to_string().into_response()),
            // The same server under another name is another origin.
            ("/token", ..) if form.ends_with("=moved") && host.starts_with("127.") => {
                let elsewhere = format!("http://{}/token", host.replace("127.0.0.1", "localhost"));
                Some(axum::response::Redirect::temporary(&elsewhere).into_response())
            }
            ("/token", ..) => Some(StatusCode::BAD_REQUEST.into_response()),
            (_, _, Some("Bearer writer")) | (_, &Method::GET, Some("Bearer reader")) => None,
            _ => {
                let challenge = format!(r#"Bearer realm="http://{host}/token",service="tests""#);
                Some((StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response())
            }
        }
    })
    .await;
    let settings = |docker: serde_json::Value| write(home.beside("docker/config.json"), docker.to_string());
    let (file, place) = (saved(&home, "weather.wasm", &version("2")), format!("oci://{address}/weather:1"));

    settings(json!({ "auths": { &address: { "identitytoken": "ada" } } }));
    assert_it_pushes_and_adds(&home, &address).await;
    settings(json!({ "auths": { &address: { "identitytoken": "expired" } } }));
    assert_contains!(home.fail(&["plugin", "push", &file, &place]).await, "docker login");
    settings(json!({ "auths": { &address: { "identitytoken": "moved" } } }));
    assert_contains!(home.fail(&["plugin", "push", &file, &place]).await, "307");

    settings(json!({ "credsStore": "that-is-not-installed" }));
    home.run(&["plugin", "add", &place, "--yes"]).await;
    assert_contains!(home.fail(&["plugin", "push", &file, &place]).await, "docker login", "credential helper");
}

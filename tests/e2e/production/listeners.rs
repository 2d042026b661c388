//! Slow and idle connections, TLS, and the admin port.

use mortise_tests::{Client, Server, assert_contains, eventually, http, messages, write};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Site, admin_origin, get, metric};

/// A connection that has sent this, and sends no more.
async fn stalled(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.origin.split_once("//").unwrap().1).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

fn head(client: &Client, length: usize) -> String {
    let fixed = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    format!("{fixed}\r\nx-api-key: {}\r\ncontent-length: {length}\r\n\r\n", client.key)
}

/// What arrives until the host closes the connection.
async fn rest_of(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = tokio::time::timeout(mortise_tests::PATIENCE, stream.read_to_end(&mut bytes)).await.unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[tokio::test]
async fn a_client_that_stops_sending_or_reading_is_disconnected() {
    let site = Site::on_sqlite().await;
    site.home.install("probe");
    site.home.set("MORTISE_SERVER_READ_TIMEOUT", "2s");
    site.home.set("MORTISE_SERVER_IDLE_TIMEOUT", "3s");
    let (server, client) = site.serve().await;
    let params = json!({ "name": "flood", "arguments": { "bytes": 8_000_000 } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let deaf = stalled(&server, &(head(&client, call.len()) + &call)).await;
    let after = async |sent: &str| rest_of(stalled(&server, sent).await).await;
    let half_body = head(&client, 100) + "{";
    let (silent, _half_head, idle, half_body) = tokio::join!(
        after(""),
        after("POST /mcp HT"),
        after("GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"),
        after(&half_body)
    );
    assert!(!silent.contains("200") && idle.contains("200 OK") && half_body.contains("408"), "{idle} {half_body}");
    // The one that is left is the scrape's own.
    eventually("the deaf one is gone", async || metric(&server, "mortise_open_connections").await == 1).await;
    let received = rest_of(deaf).await;
    assert!(received.starts_with("HTTP/1.1 200") && received.len() < 8_000_000);
}

#[tokio::test]
async fn a_connection_stays_open_between_requests_long_after_a_slow_head_would_have_ended_it() {
    let site = Site::on_sqlite().await;
    site.home.set("MORTISE_SERVER_READ_TIMEOUT", "1s");
    let (server, _) = site.serve().await;
    let request = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";
    let mut kept = stalled(&server, request).await;
    for _ in 0..2 {
        rest_of(stalled(&server, "POST /mcp HT").await).await;
    }
    // The head that follows the second request is never finished, which ends the connection.
    kept.write_all(request.as_bytes()).await.unwrap();
    let mut received = String::new();
    while received.matches("ok\n").count() < 2 {
        received.push(kept.read_u8().await.unwrap().into());
    }
    kept.write_all(b"GET /hea").await.unwrap();
    assert_eq!(rest_of(kept).await, "");
}

#[tokio::test]
async fn idle_connections_make_way_at_the_limit_and_a_busy_one_does_not() {
    let site = Site::on_sqlite().await;
    site.home.set("MORTISE_SERVER_READ_TIMEOUT", "1h");
    site.home.set("MORTISE_SERVER_MAX_CONNECTIONS", "8");
    let platform = super::platform::Platform::behind(&site.home).await;
    super::platform::connect(&site.home, "default").await;
    let (server, client) = site.serve().await;
    platform.set_answering(false);
    let (report, ()) = tokio::join!(super::platform::totals(&client, 1), async {
        eventually("the report is under way", async || !platform.requests().is_empty()).await;
        let mut idle = Vec::new();
        for sent in ["", "POST /mcp HT"].repeat(10) {
            idle.push(stalled(&server, sent).await);
        }
        server.client(&client.key).call("mirror", json!({})).await.value();
        assert_eq!(rest_of(idle.remove(0)).await, "");
        platform.set_answering(true);
    });
    assert_eq!(report.value()["cache"], "miss");
}

#[tokio::test]
async fn tls_serves_those_who_trust_the_certificate_and_a_bad_pair_is_named() {
    let site = Site::on_sqlite().await;
    let home = &site.home;
    for name in ["server", "other"] {
        mortise_tests::make_certificate(&home.path(), name);
    }
    let certificate = std::fs::read_to_string(home.path().join("server.pem")).unwrap();
    write(home.path().join("windows.pem"), format!("\u{feff}{}", certificate.replace('\n', "\r\n")));
    let pairs = [
        ("server.pem", "", "set both"),
        ("absent.pem", "server.key", "there is no"),
        ("server.key", "server.key", "a PEM file of certificates"),
        ("server.pem", "server.pem", "a private key"),
        ("server.pem", "other.key", "cannot be used with"),
    ];
    for (certificate, key, cause) in pairs {
        home.set("MORTISE_TLS_CERTIFICATE", certificate);
        home.set("MORTISE_TLS_KEY", key);
        assert_contains!(home.fail(&["serve", "--listen", "127.0.0.1:0"]).await, cause);
    }

    home.set("MORTISE_TLS_CERTIFICATE", "windows.pem");
    home.set("MORTISE_TLS_KEY", "server.key");
    let (server, client) = site.serve().await;
    assert!(server.origin.starts_with("https://") && admin_origin(&server).starts_with("http://"));
    let _silent = stalled(&server, "").await;
    assert!(client.post().send().await.is_err());
    assert!(http().get(client.url.replace("https", "http")).send().await.is_err());
    let trusted = [reqwest::Certificate::from_pem(certificate.as_bytes()).unwrap()];
    let trusting = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build().unwrap();
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "ping" } });
    let reply = trusting.post(&client.url).header("x-api-key", &client.key).json(&call).send().await.unwrap();
    assert_eq!(messages(reply).await[0]["result"]["structuredContent"]["ok"], true);
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn metrics_are_on_the_admin_port_alone_and_a_chosen_port_that_is_taken_is_an_error() {
    let site = Site::on_sqlite().await;
    let server = site.home.serve().await;
    let admin = admin_origin(&server);
    assert_eq!(get(&format!("{admin}/metrics")).await.0, 200);
    assert_eq!(get(&format!("{}/metrics", server.origin)).await.0, 404);
    site.home.set("MORTISE_ADMIN_LISTEN", admin.trim_start_matches("http://"));
    assert_contains!(site.home.fail(&["serve", "--listen", "127.0.0.1:0"]).await, "set admin.listen");
}

#[tokio::test]
async fn a_second_host_on_one_machine_serves_mcp_without_the_admin_port() {
    let site = Site::on_sqlite().await;
    site.home.set("MORTISE_ADMIN_LISTEN", "");
    let _first = site.home.serve().await;
    let (second, client) = site.serve().await;
    assert_contains!(second.log(), "WARN", "127.0.0.1:3002 is taken");
    client.call("mirror", json!({})).await.value();
}

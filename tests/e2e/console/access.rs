//! Who gets in, and from where.

use super::*;

const PAGES: [&str; 13] = [
    "/keys/1",
    "/tenants/default/keys/preview",
    "/try?answer=1",
    "/",
    "/plugins",
    "/plugins/ping",
    "/try",
    "/tenants",
    "/tenants/default",
    "/tenants/default/connect/ping",
    "/approvals",
    "/approvals/changes",
    "/audit",
];
const FORMS: [&str; 12] = [
    "/keys/1",
    "/try?tool=ping",
    "/tenants",
    "/tenants/default/keys",
    "/tenants/default/connect/ping",
    "/tenants/default/connections/1/test",
    "/tenants/default/connections/1/remove",
    "/keys/1/revoke",
    "/approvals",
    "/audit/verify",
    "/audit/export/csv",
    "/sign-out",
];

async fn assert_locked_out(console: &Console) {
    let pages = PAGES.map(|path| console.get(path));
    for request in pages.into_iter().chain(FORMS.map(|path| console.post(path, &[]).header("origin", &console.origin)))
    {
        let response = request.send().await.unwrap();
        let location = response.headers()["location"].to_str().unwrap();
        assert_eq!(location.split('?').next(), Some("/sign-in"), "{}", response.url());
    }
}

#[tokio::test]
async fn only_an_admin_key_signs_in() {
    let mut console = Console::new().await;
    let tenant_key = console.home.key("default").await;
    for (key, cause) in [(&*tenant_key, "This is a tenant's key"), ("mk_wrong", "no such key"), ("", "no such key")] {
        let response = console.submit("/sign-in", &[("key", key)]).await;
        assert!(response.status() == 403 && !response.headers().contains_key("set-cookie"));
        assert_contains!(response.text().await.unwrap(), cause);
    }
    assert_eq!(console.submit("/sign-in", &[("key", &"x".repeat(5000))]).await.status(), 413);
    assert_eq!(console.events("auth.refused").await[0]["metadata"]["reason"], "tenant_key");
    assert_eq!(console.events("console.signed_in").await[0]["keyId"], console.key_id());

    console.cookie = format!("other=1; {}", console.cookie);
    console.page("/").await;
    console.cookie = format!("{}={tenant_key}", console.cookie.rsplit_once('=').unwrap().0);
    assert_locked_out(&console).await;
}

#[tokio::test]
async fn signing_out_ends_the_session_on_the_host_too() {
    let console = Console::new().await;
    console.page("/").await;
    console.submit("/sign-out", &[]).await;
    assert_locked_out(&console).await;
}

#[tokio::test]
async fn revoking_the_key_ends_its_session_and_its_streams() {
    let console = Console::new().await;
    let stream = console.get("/approvals/changes").send().await.unwrap();
    console.home.run(&["key", "revoke", &console.key]).await;
    assert_contains!(stream.text().await.unwrap(), "data: changed");
    assert_locked_out(&console).await;
}

#[tokio::test]
async fn so_does_the_keys_expiry_and_an_export_breaks_off() {
    let console = Console::new().await;
    // More than the sockets' buffers hold.
    console.home.sql(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
        INSERT INTO audit (writer, seq, time, event, metadata, mac)
        SELECT 1, n, n, 'old.row', hex(zeroblob(1500)), x'' FROM numbers",
    );
    let stream = console.get("/approvals/changes").send().await.unwrap();
    let export = console.submit("/audit/export/jsonl", &[]).await;
    console.home.sql("UPDATE api_keys SET expires_at = 1; UPDATE revision SET value = value + 1");
    assert_contains!(stream.text().await.unwrap(), "data: changed");
    assert!(export.status() == 200 && export.bytes().await.is_err());
    assert_locked_out(&console).await;
}

#[tokio::test]
async fn an_open_page_does_not_hold_up_a_stop() {
    let home = crate::host::Probed::home().await;
    home.set("MORTISE_SERVER_DRAIN_TIMEOUT", "1h");
    let console = Console::over(home).await;
    let _stream = console.get("/approvals/changes").send().await.unwrap();
    assert!(console.server.stop().await.success());
}

#[tokio::test]
async fn a_request_from_another_site_or_under_another_name_is_refused() {
    let console = Console::new().await;
    for path in FORMS.into_iter().chain(["/sign-in"]) {
        let form = || console.post(path, &[("name", "forged"), ("key", &console.key)]);
        for request in
            [form(), form().header("origin", "http://127.0.0.1:1"), form().header("sec-fetch-site", "same-site")]
        {
            assert_eq!(request.send().await.unwrap().status(), 403, "{path}");
        }
    }
    assert_eq!(console.get("/").header("host", "rebound.example").send().await.unwrap().status(), 403);
    assert!(!console.page("/tenants").await.contains("forged"));
    assert_eq!(console.submit("/tenants", &[("name", "wanted")]).await.status(), 303);
}

#[tokio::test]
async fn every_reply_carries_the_policy_and_the_cookie_is_out_of_a_scripts_reach() {
    let console = Console::new().await;
    for path in ["/", "/sign-in", "/console.js", "/icon.svg", "/nowhere"] {
        let headers = console.get(path).send().await.unwrap().headers().clone();
        let policy = headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}");
        assert_eq!(headers["cache-control"], "no-store");
    }
    let response = console.submit("/sign-in", &[("key", &console.key)]).await;
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("HttpOnly; SameSite=Strict") && !cookie.contains(&console.key), "{cookie}");
}

//! A connection for each user.

use mortise_tests::{Page, Reply};

use super::*;
use crate::mcp::{Events, reply};

async fn company() -> Company {
    let company = Company::with_plugin("personal = true").await;
    let stored = company.home.pipe(&["connection", "client", "acme", "scripted"], APP).await;
    assert_contains!(stored.stderr, format!("http://{}/connect/callback/scripted", company.address));
    company
}

/// Opens the link that an error or a question holds, as far as the page that asks to go on.
async fn open(browser: &mut Browser, holder: &Value) -> Page {
    browser.open(holder["url"].as_str().unwrap_or_else(|| panic!("no link in {holder}"))).await
}

pub async fn connect(user: &str, holder: &Value) {
    let mut browser = Browser::of(user);
    let form = open(&mut browser, holder).await;
    assert_contains!(browser.submit(&form, &[]).await.text, "Your account is connected");
}

#[tokio::test]
async fn a_link_serves_only_its_user_in_one_browser_once() {
    let mut company = company().await;
    company.move_to_postgres().await;
    let server = company.serve().await;
    let ada = server.client(&company.token("ada").await);
    let refused = ada.call("look", company.whoami()).await.error();
    assert_contains!(refused["message"], refused["url"].as_str().unwrap());
    assert_eq!(refused, ada.call("look", company.whoami()).await.error());

    let forwarded = open(&mut Browser::of("bob"), &refused).await;
    assert!(forwarded.status == 403 && forwarded.text.contains("made for another user"), "{forwarded:?}");
    assert_contains!(json!(company.home.whole_audit().await), "connection.link_refused");
    assert_eq!(Browser::of("ada").open(&format!("{}0", refused["url"].as_str().unwrap())).await.status, 404);

    let mut browser = Browser::of("ada");
    let form = open(&mut browser, &refused).await;
    assert_eq!(Browser::of("bob").submit(&form, &[]).await.status, 400);
    browser.denies = true;
    assert_contains!(browser.submit(&form, &[]).await.text, "Nothing was connected", "access was denied");
    browser.denies = false;
    assert_eq!(browser.submit(&form, &[]).await.status, 400);

    let form = open(&mut browser, &refused).await;
    company.switch("outage").await;
    assert_contains!(browser.submit(&form, &[]).await.text, "Nothing was connected", "503");
    assert_contains!(open(&mut browser, &refused).await.text, "could not be checked");
    company.switch("outage").await;

    // Ada hands Bob the provider's address, to get his account.
    let form = open(&mut browser, &refused).await;
    browser.stops_before = Some("/auth");
    let handed = browser.submit(&form, &[]).await.url;
    assert_eq!(Browser::of("bob").open(handed.as_str()).await.status, 400);
    company.assert_nothing_is_stored();

    // Any replica can take the provider's answer, and none takes it twice.
    browser.stops_before = Some("/connect/callback");
    let (back, replica) = (browser.open(handed.as_str()).await.url.to_string(), company.home.serve().await);
    assert_contains!(
        browser.open(&back.replace(&server.origin, &replica.origin)).await.text,
        "Your account is connected"
    );
    assert_contains!(browser.open(&back).await.text, "used already");
    assert_eq!(ada.call("look", company.whoami()).await.value()["results"][0], "ada");
    assert_eq!([company.rows("connections"), company.rows("logins")], ["1", "1"]);

    ada.call("act", json!({ "steps": [["count_visit"]] })).await.value();
    company.home.run(&["user", "remove", "acme", &company.user_id("ada")]).await;
    company.assert_nothing_is_stored();
    assert_eq!([company.rows("kv"), company.rows("pending_sign_ins")], ["0", "0"]);
}

#[tokio::test]
async fn a_client_that_opens_links_is_asked_to_and_its_call_goes_on() {
    let company = company().await;
    let (server, capabilities) = (company.serve().await, json!({ "elicitation": { "url": {} } }));
    let request =
        |method: &str, params: &Value| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let mut params = json!({ "name": "look", "arguments": company.whoami() });

    let ada = server.client(&company.token("ada").await);
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": { "name": "a", "version": "1" } });
    let session =
        ada.post().json(&request("initialize", &hello)).send().await.unwrap().headers()["mcp-session-id"].clone();
    let in_session = |message: Value| ada.post().header("mcp-session-id", &session).json(&message);
    for action in ["decline", "accept"] {
        let mut events = Events::open(in_session(request("tools/call", &params))).await;
        let question = events.next().await.unwrap();
        assert!(question["params"]["mode"] == "url" && question["params"]["elicitationId"].is_string(), "{question}");
        in_session(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": action } }))
            .send()
            .await
            .unwrap();
        if action == "accept" {
            connect("ada", &question["params"]).await;
            assert_eq!(Reply(events.next().await.unwrap()).value()["results"][0], "ada");
        } else {
            assert_eq!(Reply(events.next().await.unwrap()).error()["url"], question["params"]["url"]);
        }
    }

    let bob = server.client(&company.token("bob").await);
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": capabilities });
    let call = |params: &Value| {
        let post = bob.post().header("mcp-protocol-version", "2026-07-28").header("mcp-method", "tools/call");
        reply(post.header("mcp-name", "look").json(&request("tools/call", params)))
    };
    let asked = call(&params).await["result"].take();
    let (id, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    (params["inputResponses"], params["requestState"]) =
        (json!({ id: { "action": "accept" } }), asked["requestState"].clone());
    let (answer, ()) = tokio::join!(call(&params), connect("bob", &question["params"]));
    assert_eq!(Reply(answer).value()["results"][0], "bob");
}

#[tokio::test]
async fn a_key_gets_no_link_and_nothing_of_one_user_serves_another() {
    let company = company().await;
    let home = &company.home;
    company.sign_in(&["connect", "acme", "scripted"], "", "operator").await;
    let server = company.serve().await;
    let client_of = async |user: &str| server.client(&home.run(&["key", "create", "acme", "--user", user]).await);
    let (nobody, ada, bob) = (server.client(&home.key("acme").await), client_of("ada").await, client_of("bob").await);
    assert_contains!(nobody.call("look", company.whoami()).await.error(), "not_connected", "is no user");
    let refused = ada.call("look", company.whoami()).await.error();
    assert_eq!(
        (&refused["connect"], &refused["url"]),
        (&json!("mortise connect acme scripted --user ada"), &Value::Null)
    );

    let limited = server
        .client(&home.run(&["key", "create", "acme", "--user", "ada", "--accounts", "a*", "--allow-unmatched"]).await);
    assert_contains!(limited.call("look", company.whoami()).await.error(), "may use no account");

    let visit = async |client: &Client| scripted::results(client, "act", json!([["count_visit"]])).await[0].clone();
    for (user, client, visits) in [("ada", &ada, 3), ("bob", &bob, 1)] {
        company.sign_in(&["connect", "acme", "scripted", "--user", user], "", user).await;
        assert_eq!(client.call("look", company.whoami()).await.value()["results"][0], user);
        for count in 1..=visits {
            assert_eq!(visit(client).await, count);
        }
    }
    assert_eq!(home.run(&["connection", "list", "--json"]).await.matches("\"user\"").count(), 2);
    home.run(&["connection", "test", "acme", "scripted", "--user", "Ada"]).await;

    assert_eq!(home.call("look", company.whoami(), &["--tenant", "acme", "--user", "bob"]).await["results"][0], "bob");

    // The guest has no step for `storage`, so these stand for what it would write there.
    let storage = ["ada", "bob"].map(|user| {
        let mark = model::Owner::folder_mark(&user.parse().unwrap());
        let file = home.path().join(format!("storage/acme/scripted{mark}/value"));
        mortise_tests::write(&file, user);
        file
    });
    assert_eq!(home.run(&["user", "list"]).await, "acme\tada\t\t2\t1\nacme\tbob\t\t1\t1");
    assert_eq!(home.run(&["user", "list", "default"]).await, "");
    home.run(&["user", "remove", "acme", "ada"]).await;
    let listed = json!([{ "tenant": "acme", "user": "bob", "groups": [], "activeKeys": 1, "connections": 1 }]);
    assert_eq!(home.run(&["user", "list", "acme", "--json"]).await, listed.to_string());
    let removal = home.whole_audit().await.into_iter().find(|row| row["event"] == "user.removed").unwrap();
    let removed = json!([{ "plugin": "scripted", "connection": "default", "user": "ada" }]);
    assert_eq!(removal["metadata"]["removedConnections"], removed);
    assert_eq!(storage.map(|file| file.exists()), [false, true]);
    assert_contains!(home.fail(&["user", "remove", "acme", "ada"]).await, "holds nothing");
    assert_eq!(["connections", "logins", "kv"].map(|table| company.rows(table)), ["2", "2", "1"]);
    eventually("the key is refused", async || ada.post().send().await.unwrap().status() == 401).await;
    assert_eq!(visit(&bob).await, 2);

    home.run(&["plugin", "revoke", "scripted", "--personal"]).await;
    assert_eq!(home.call("look", company.whoami(), &["--tenant", "acme"]).await["results"][0], "operator");
    assert_contains!(home.fail(&["connect", "acme", "scripted", "--user", "ada"]).await, "are not personal");
}

#[tokio::test]
async fn users_choose_their_own_ad_accounts_and_share_no_report() {
    let company = Company::new(&["meta", "get_account_health", "get_portfolio"]).await;
    let (home, _fakes) = (&company.home, platforms_behind(&company.home));
    home.run(&["plugin", "grant", "meta", "--personal"]).await;
    let server = company.serve().await;
    let [ada, bob] = [server.client(&company.token("ada").await), server.client(&company.token("bob").await)];
    let arguments = json!({ "platform": "meta", "dateRange": "last_7_days" });
    for (user, client) in [("ada", &ada), ("bob", &bob)] {
        let mut browser = Browser::of(user);
        let mut page = open(&mut browser, &client.call("get_account_health", arguments.clone()).await.error()).await;
        if user == "ada" {
            page = browser.submit(&page, &[("field.client_id", "her-own")]).await;
            assert_contains!(page.text, "mortise connection client");
            home.pipe(&["connection", "client", "acme", "meta"], &platforms_client().to_string()).await;
        }
        let offered = browser.submit(&page, &[]).await;
        let offered_again = browser.submit(&offered, &[]).await;
        assert_contains!(
            browser.submit(&offered_again, &[("account.1", "on")]).await.text,
            "Your account is connected"
        );
        client.call("get_account_health", arguments.clone()).await.value();
    }
    assert_eq!(company.rows("cache"), "2");
    home.run(&["user", "remove", "acme", &company.user_id("bob")]).await;
    assert_eq!(company.rows("cache"), "1");

    let portfolio = async |client: &Client| client.call("get_portfolio", json!({ "dateRange": "last_7_days" })).await.0;
    assert_contains!(portfolio(&ada).await, "Account 2222222222");
    eventually("the host has seen the removal", async || !portfolio(&bob).await.to_string().contains("2222222222"))
        .await;
}

#[tokio::test]
async fn a_user_whose_accounts_are_limited_chooses_one_that_they_can_use() {
    let company = Company::new(&["meta", "get_account_health"]).await;
    let (home, _fakes) = (&company.home, platforms_behind(&company.home));
    home.run(&["plugin", "grant", "meta", "--personal"]).await;
    home.pipe(&["connection", "client", "acme", "meta"], &platforms_client().to_string()).await;
    home.set("MORTISE_GROUPS", "{ staff = { accounts = ['default'] } }");
    let (server, mut browser) = (company.serve().await, Browser::of("ada"));
    let ada = server.client(&company.token_with(json!({ "sub": "ada", "groups": ["staff"] })).await);
    let arguments = json!({ "platform": "meta", "dateRange": "last_7_days" });
    let page = open(&mut browser, &ada.call("get_account_health", arguments.clone()).await.error()).await;
    let offered = browser.submit(&page, &[]).await;
    assert!(offered.text.contains("Account 2222222222") && !offered.text.contains("checkbox"), "{offered:?}");
    let offered = browser.submit(&offered, &[("account.0", ""), ("account.1", "")]).await;
    company.assert_nothing_is_stored();
    assert_contains!(browser.submit(&offered, &[("account.1", "")]).await.text, "Your account is connected");
    assert_contains!(ada.call("get_account_health", arguments).await.value(), "2222222222");
}

#[tokio::test]
async fn a_plugin_with_no_sign_in_asks_its_user_for_the_token() {
    let company = Company::new(&[]).await;
    let mut manifest = company.manifest();
    manifest["connection"].as_object_mut().unwrap().retain(|key, _| key != "signIn" && key != "test");
    company.install(&manifest, "personal = true");
    let (server, mut browser) = (company.serve().await, Browser::of("ada"));
    let ada = server.client(&company.token("ada").await);
    let form = open(&mut browser, &ada.call("look", company.whoami()).await.error()).await;
    let again = browser.submit(&form, &[("field.token", "short")]).await;
    assert_contains!(again.text, "too short");
    assert_contains!(
        browser.submit(&again, &[("field.token", " a-dead-token ")]).await.text,
        "Your account is connected"
    );
    let refused = ada.call("look", company.whoami()).await.error();
    assert_contains!(refused["message"], "refused the token", "can connect again at http");
    let form = open(&mut browser, &refused).await;
    assert_contains!(browser.submit(&form, &[("field.note", "a-long-note")]).await.text, "needs token");

    company.install(&scripted::manifest(), "personal = true");
    assert_contains!(company.home.pipe(&["plugin", "list", "--json"], "").await.stdout, "takes no connection");
}

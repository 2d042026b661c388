//! How forms and sign-ins behave: each acts once, says what is wrong, and leads back to its page.

use mortise_tests::{run_sqlite_script, write};

use super::roles::cookie_of;
use super::*;
use crate::connections::{fields, home_with_token};
use crate::openapi::Api;
use crate::scripted::{self, Service};

/// An API whose one operation takes references, nulls, lists and alternatives, and that wants a token.
fn orders(api: &Api) -> Value {
    let (text, to) =
        (json!({ "type": "string" }), |name: &str| json!({ "$ref": format!("#/components/schemas/{name}") }));
    let line = json!({
        "sku": { "type": "string", "description": "The article's number." },
        "count": { "type": "integer", "minimum": 1 },
        "tags": { "type": "array", "items": { "type": "string", "enum": ["red", "blue"] } },
    });
    let order = json!({
        "urgent": { "type": "boolean", "default": false },
        "lines": { "type": "array", "items": to("Line") },
        "note": { "type": "string", "nullable": true },
        "payer": { "oneOf": [{ "type": "integer" }, { "type": "object", "properties": { "email": text } }] },
    });
    let body = json!({ "required": true, "content": { "application/json": { "schema": to("Order") } } });
    let mut document = api.document(json!({ "/orders": { "post": { "operationId": "order", "requestBody": body } } }));
    document["security"] = json!([{ "bearer": [] }]);
    document["components"] = json!({
        "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        "schemas": {
            "Line": { "type": "object", "properties": line, "required": ["sku"] },
            "Order": { "type": "object", "properties": order, "required": ["urgent", "lines"] },
        },
    });
    document
}

#[tokio::test]
async fn forms_act_once_and_are_easy_to_fill_in() {
    let (home, api) = (Home::with_only(&["ping", "openapi", "sql"]).await, Api::start().await);
    api.add(&home, "shop", &orders(&api), &[]).await;
    let personal = format!("personal = true\n{}", scripted::GRANT);
    scripted::install(&home, &scripted::with_token(scripted::manifest()), &personal);
    let _service = Service::behind(&home).await;
    write(home.plugins().join("db.sql.yaml"), "query: true");
    home.write_grant("db", "allow.sql = 'read'");
    let database = home.workspace().join("people.db");
    run_sqlite_script(&database, "create table people (name, age); insert into people values ('Ada', 36)");
    write(home.path().join("mortise.toml"), "[groups]\npingers.tools = ['ping']");
    let console = Console::over(home).await;
    let scene = json!({ "link": console.origin, "key": console.key, "database": database });
    browser::run("handling.test.mjs", scene).await;

    let lines = json!([{ "sku": "a", "count": 2, "tags": ["blue", "red"] }, { "sku": "c" }]);
    let order = json!({ "urgent": false, "lines": lines, "payer": { "email": "ada@example.com" } });
    let seen = api.take_all();
    let sent = seen.iter().map(|seen| (seen.header("authorization"), serde_json::from_str(&seen.body).unwrap()));
    assert_eq!(Vec::<(_, Value)>::from_iter(sent), vec![("Bearer token-of-the-shop", order); 2]);
    let key = console.home.json(&["key", "list", "default", "--json"]).await[0].take();
    let limits = ["user", "groups", "tools", "accounts", "search", "expiresAt"].map(|name| &key[name]);
    assert_eq!(json!(limits), json!(["ada", [], ["p*", "db_*"], ["default"], true, null]));
    assert_eq!(console.events("key.changed").await.len(), 1);
}

#[tokio::test]
async fn a_form_that_is_sent_again_gets_the_first_answer_even_while_that_is_awaited() {
    let (home, service) = home_with_token().await;
    home.connect("default", "scripted", &fields("a", "a")).await;
    let console = Console::over(home).await;
    let token = async || word_after(&console.page("/try").await, r#"name="once" value=""#);
    let steps = json!({ "steps": [["send", "POST", scripted::url("effect")]] }).to_string();
    let run = async |token: &str| {
        let response = console.submit("/try?tool=act", &[("others", &steps), ("once", token)]).await;
        response.headers()["location"].to_str().unwrap().to_owned()
    };

    // The browser gives up on the first request, as it does at a second click.
    let (first, (give_up, has_given_up)) = (token().await, tokio::sync::oneshot::channel());
    let twice = async {
        tokio::select! {
            _ = run(&first) => panic!("it was answered before the service had answered"),
            _ = has_given_up => run(&first).await,
        }
    };
    let result = service.hold("effect", twice, async { give_up.send(()).unwrap() }).await;
    assert_eq!(run(&first).await, result);
    assert_contains!(words(&console.page(&result).await), "Result ok act as default");
    assert_eq!(service.requests("effect").len(), 1);
    assert_ne!(run(&token().await).await, result);
    assert_eq!(service.requests("effect").len(), 2);

    for expected in ["Copy the new key now", "sent already"] {
        console.submit("/tenants/default/keys", &[("once", &first)]).await;
        assert_contains!(console.page("/tenants/default").await, expected);
    }
    assert_eq!(console.home.run(&["key", "list", "default"]).await.lines().count(), 1);

    // A kept page is only for the session and the role that it was made for.
    let sign_in = console.http.post(format!("{}/sign-in", console.origin)).header("origin", &console.origin);
    let other = cookie_of(&sign_in.form(&[("key", &console.key)]).send().await.unwrap());
    let elsewhere = console.http.get(format!("{}{result}", console.origin)).header("cookie", other);
    assert_eq!(elsewhere.send().await.unwrap().headers()["location"], "/try");
    console.page(&result).await;
    console.home.run(&["key", "set", &console.key, "--role", "viewer"]).await;
    let disguised = result.replace("/try", "/tenants");
    let is_withheld = async || console.get(&disguised).send().await.unwrap().status() == 303;
    mortise_tests::eventually("a viewer is not shown the result", is_withheld).await;
}

#[tokio::test]
async fn a_sign_in_leads_only_to_the_console_and_no_form_widens_a_key_unasked() {
    let mut console = Console::over(Home::with_only(&["ping"]).await).await;
    for (next, expected) in [("/audit?tool=a", "/audit?tool=a"), ("//other.example", "/"), ("/%5Cother.example", "/")] {
        let response = console.submit(&format!("/sign-in?next={next}"), &[("key", &console.key)]).await;
        assert_eq!(response.headers()["location"], expected);
        assert_eq!(console.get("/").send().await.unwrap().status(), 303, "the earlier session has ended");
        console.cookie = cookie_of(&response);
    }

    let own = format!("/keys/{}", console.key_id());
    assert_eq!(console.submit(&own, &[("expires", "90d")]).await.status(), 404);
    let key = console.home.key("default").await;
    let address = format!("/keys/{}", key.split('_').nth(1).unwrap());
    let was = word_after(&console.page(&address).await, r#"name="was" value=""#).replace("&quot;", "\"");
    assert_eq!(console.submit(&address, &[("was", &was)]).await.status(), 303);
    console.home.run(&["key", "set", &key, "--tools", "ping"]).await;
    let late = console.submit(&address, &[("was", &was), ("expires", "90d")]).await;
    assert_contains!(late.text().await.unwrap(), "has changed meanwhile");
    assert_eq!(console.events("key.changed").await.len(), 1);
}

#[tokio::test]
async fn a_key_that_its_groups_or_no_globs_limit_is_not_shown_with_all_tools() {
    let home = Home::with_only(&["ping"]).await;
    write(home.path().join("mortise.toml"), "[groups]\npingers.tools = ['ping']");
    let key = home.run(&["key", "create", "default", "--user", "ada", "--groups", "pingers"]).await;
    let console = Console::over(home).await;
    assert_contains!(words(&console.page("/tenants/default").await), "All within its groups");

    console.home.run(&["key", "set", &key, "--tools", ""]).await;
    let address = format!("/keys/{}", key.split('_').nth(1).unwrap());
    let page = console.page(&address).await;
    assert_contains!(page, r#"name="tools" value="!*""#);
    let was = word_after(&page, r#"name="was" value=""#).replace("&quot;", "\"");
    console.submit(&address, &[("was", &was), ("tools.option", "*"), ("group.pingers", "on")]).await;
    assert_eq!(console.home.json(&["key", "list", "default", "--json"]).await[0]["tools"], json!(["*"]));
}

#[tokio::test]
async fn a_link_fills_in_no_connection_and_its_buttons_lead_back_to_their_page() {
    let (home, _service) = home_with_token().await;
    home.connect("default", "scripted", &fields("a", "a")).await;
    let console = Console::over(home).await;
    let page = console.page("/tenants/default/connect/scripted?name=default&field.account=b&replace=on").await;
    assert_contains!(page, r#"name="field.account" value="a""#);
    assert!(!page.contains(r#"name="replace" checked"#), "{page}");

    let id = word_after(&console.page("/tenants/default").await, "/connections/");
    for button in ["test", "remove"] {
        let address = format!("/tenants/default/connections/{}/{button}", id.split('/').next().unwrap());
        let request = console.post(&address, &[]).header("origin", &console.origin);
        let response = request.header("referer", format!("{}/users/default?user=ada", console.origin)).send().await;
        assert_eq!(response.unwrap().headers()["location"], "/users/default?user=ada");
    }
}

#[tokio::test]
async fn a_refused_sign_in_to_a_plugin_keeps_its_client_and_asks_for_the_secret_again() {
    let console = Console::over(Home::with_only(&["google"]).await).await;
    let address = "/tenants/default/sign-in/google";
    let typed = [
        ("name", "not a name"),
        ("field.client_id", "our-client"),
        ("field.client_secret", "hunter2"),
        ("scope", "our-scope"),
    ];
    let page = console.submit(address, &typed).await.text().await.unwrap();
    assert_contains!(page, r#"value="our-client""#, r#"value="our-scope""#, r#"name="field.client_secret" required"#);
    assert!(!page.contains("hunter2"), "{page}");
    let linked = console.page(&format!("{address}?name=shop&field.client_id=our-client&scope=our-scope")).await;
    assert_contains!(linked, r#"name="name" value="shop""#);
    assert!(!linked.contains("our-client") && !linked.contains("our-scope"), "{linked}");
}

#[tokio::test]
async fn the_sign_in_page_names_no_path_behind_a_proxy() {
    let home = Home::with_only(&["ping"]).await;
    home.set("MORTISE_SERVER_ALLOWED_HOSTS", "console.example");
    let (path, tenant_key) = (home.path().display().to_string(), home.key("default").await);
    let console = Console::over(home).await;
    assert_contains!(console.page("/sign-in").await, path);

    let refused = console.post("/sign-in", &[("key", &tenant_key)]).header("origin", "http://console.example");
    for (request, said) in
        [(console.get("/sign-in"), "No key yet?"), (refused, "Make one: mortise --home &lt;HOME&gt;")]
    {
        let page = request.header("host", "console.example").send().await.unwrap().text().await.unwrap();
        assert_contains!(page, said, "--home &lt;HOME&gt; key create --admin");
        assert!(!page.contains(&path), "{page}");
    }
}

//! One suite over the same tools in every language.

use std::path::PathBuf;

use axum::Router;
use futures::{StreamExt, stream};
use mortise_tests::{Home, Reply, Stdio, assert_contains, run_sqlite_script};
use serde_json::{Value, json};

use super::project::{Language, Project};
use super::{API, serve_api};

const TOOLS: [&str; 6] = ["count_visit", "crash", "download", "greet", "interview", "work"];

macro_rules! in_every_language {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            in_every_language!(@each $test: rust Rust, python Python, typescript TypeScript, c C);
        })*
    };
    (@each $test:ident: $($name:ident $language:ident),*) => {
        $(#[tokio::test]
        async fn $name() {
            super::$test(super::Language::$language).await;
        })*
    };
}

in_every_language! {
    a_built_file_copied_in_is_listed_at_the_next_start_and_runs,
    http_is_refused_until_it_is_granted,
    kv_outlasts_the_call_is_apart_for_each_tenant_and_loses_no_visit,
    storage_has_a_quota_for_each_tenant_and_the_budget_is_told,
    sql_runs_on_the_tenants_database_once_it_is_granted,
    progress_and_questions_reach_the_client,
    the_workspace_is_read_once_it_is_granted,
    a_view_is_served_once_it_is_granted,
    a_crash_is_explained_to_its_author_and_not_to_a_remote_caller,
}

pub async fn tour(language: Language) -> PathBuf {
    Project::new("tour", language, &[]).await.test_and_build(Some(&language.tour())).await
}

async fn home_with_tour(language: Language) -> Home {
    let home = Home::with_only(&[]).await;
    home.install_file("tour", &tour(language).await);
    home
}

async fn a_view_is_served_once_it_is_granted(language: Language) {
    let home = home_with_tour(language).await;
    home.run(&["plugin", "grant", "tour"]).await;
    let mut client = crate::views::client_with_views(&home, &[]).await;
    let meta = crate::views::meta_of(&mut client, "greet").await;
    let view = crate::views::read(&mut client, meta["ui"]["resourceUri"].as_str().unwrap()).await;
    assert_eq!(view["text"], "<p>A greeting.</p>");
    assert_eq!(view["_meta"]["ui"]["csp"]["resourceDomains"], json!(["https://fonts.example.com"]));
}

async fn a_built_file_copied_in_is_listed_at_the_next_start_and_runs(language: Language) {
    let home = home_with_tour(language).await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    let listed = client.tools().await;
    assert!(TOOLS.iter().all(|tool| listed.iter().any(|name| name == tool)), "{listed:?}");

    let greet = client.tool("greet").await;
    assert_eq!(greet["description"], "Greets someone by name.");
    assert_eq!(greet["annotations"], json!({ "readOnlyHint": true }));
    let properties = json!({
        "name": { "type": "string", "description": "Who to greet." },
        "excited": { "type": "boolean", "description": "Whether to end on an exclamation mark.", "default": false },
    });
    let input =
        json!({ "type": "object", "properties": properties, "required": ["name"], "additionalProperties": false });
    assert_eq!(greet["inputSchema"], input);
    let output = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
    assert_eq!(greet["outputSchema"], output);

    let name = "Zoë \"🦊\" \\ \n\u{1}";
    let reply = client.call("greet", json!({ "name": name, "excited": true })).await;
    assert_eq!(reply.result()["structuredContent"], json!({ "text": format!("Hello, {name}!") }));
    assert_eq!(client.call("greet", json!({ "name": "Ada" })).await.value(), json!({ "text": "Hello, Ada." }));
    let refused = client.call("greet", json!({ "name": "" })).await.error();
    assert_eq!(refused, json!({ "error": "invalid_arguments", "message": "Give a name to greet." }));
}

/// Calls a tool that gets a URL: with no grant, then with one, and then for an origin that the grant lacks.
async fn download(language: Language, tool: &str) -> [Reply; 3] {
    let home = home_with_tour(language).await;
    serve_api(&home, Router::new().fallback(async |uri: axum::http::Uri| format!("café at {uri}"))).await;
    let arguments = |origin: &str| json!({ "url": format!("{origin}/menu?day=1") });
    let without_grant = home.stdio(&[]).await.call(tool, arguments(API)).await;
    home.run(&["plugin", "grant", "tour"]).await;
    let mut client = home.stdio(&[]).await;
    [without_grant, client.call(tool, arguments(API)).await, client.call(tool, arguments(super::OTHER_API)).await]
}

async fn http_is_refused_until_it_is_granted(language: Language) {
    let [without_grant, granted, elsewhere] = download(language, "download").await;
    assert_contains!(without_grant.error(), "denied", "mortise plugin grant tour");
    assert_eq!(granted.value(), "200 café at /menu?day=1");
    assert_eq!(elsewhere.error()["error"], "denied");
}

#[tokio::test]
async fn fetch_in_javascript_is_under_the_same_policy() {
    let [without_grant, granted, elsewhere] = download(Language::TypeScript, "fetch_page").await;
    assert_eq!(granted.value(), "200 café at /menu?day=1");
    assert_eq!([&without_grant.error()["error"], &elsewhere.error()["error"]], ["network", "network"]);
}

async fn home_with_echo() -> Home {
    let home = home_with_tour(Language::TypeScript).await;
    serve_api(&home, Router::new().fallback(async |body: String| body.to_uppercase())).await;
    home.run(&["plugin", "grant", "tour"]).await;
    home
}

#[tokio::test]
async fn fetch_sends_bodies_side_by_side() {
    let home = home_with_echo().await;
    // More than fit in the sandbox's memory if each reply were of the largest size.
    let arguments = json!({ "url": API, "texts": vec!["é".repeat(50_000); 20] });
    assert!(home.stdio(&[]).await.call("post_all", arguments).await.value() == json!(vec!["É".repeat(50_000); 20]));
}

#[tokio::test]
async fn fetch_can_make_as_many_requests_as_the_limit_allows_and_no_more() {
    let home = home_with_echo().await;
    let mut client = home.stdio(&[]).await;
    assert_eq!(client.call("fetch_pages", json!({ "url": API, "count": 200 })).await.value(), json!(vec![""; 200]));
    assert!(client.call("fetch_pages", json!({ "url": API, "count": 201 })).await.is_error());
}

async fn kv_outlasts_the_call_is_apart_for_each_tenant_and_loses_no_visit(language: Language) {
    let home = home_with_tour(language).await;
    let keys = [home.key("default").await, home.tenant("other").await];
    let server = home.serve().await;
    for (tenant, visits) in [(0, 1), (0, 2), (1, 1), (0, 3)] {
        assert_eq!(server.client(&keys[tenant]).call("count_visit", json!({})).await.value(), visits);
    }

    let client = server.client(&keys[1]);
    let visit = async |_| drop(client.call("count_visit", json!({})).await.value());
    stream::iter(0..40).for_each_concurrent(8, visit).await;
    assert_eq!(client.call("count_visit", json!({})).await.value(), 42);
}

async fn storage_has_a_quota_for_each_tenant_and_the_budget_is_told(language: Language) {
    let home = home_with_tour(language).await;
    home.tenant("other").await;
    let swap = async |flags: &[&str], bytes: usize| {
        let reply = home.stdio(flags).await.call("swap_note", json!({ "note": "n".repeat(bytes) })).await;
        if reply.is_error() { reply.error()["error"].take() } else { reply.text().len().into() }
    };
    assert_eq!(swap(&[], 1).await, "storage_limit");
    home.set("MORTISE_LIMITS_STORAGE", "300 kB");
    for (flags, bytes, expected) in [
        (&[][..], 270_000, json!(0)),
        (&["--tenant", "other"], 1, json!(0)),
        (&[], 300_001, json!("storage_limit")),
        (&[], 3000, json!(270_000)),
        (&["--result-budget", "2KiB"], 1, json!(2048)),
    ] {
        assert_eq!(swap(flags, bytes).await, expected, "{flags:?} {bytes}");
    }
}

async fn sql_runs_on_the_tenants_database_once_it_is_granted(language: Language) {
    let home = home_with_tour(language).await;
    let rows =
        "create table customers (name, city); insert into customers values ('Zoë', 'L''Aquila'), ('Ada', 'Rome')";
    run_sqlite_script(&home.workspace().join("shop.db"), rows);
    home.connect("default", "tour", &json!({ "url": "sqlite:shop.db" })).await;
    let call = async || home.call("customers_in", json!({ "city": "L'Aquila" }), &[]).await;
    assert_eq!(call().await["grant"], "mortise plugin grant tour --sql read");
    home.run(&["plugin", "grant", "tour", "--sql", "read"]).await;
    assert_eq!(call().await, json!(["Zoë"]));
}

async fn the_workspace_is_read_once_it_is_granted(language: Language) {
    let home = home_with_tour(language).await;
    for (name, text) in [("a.txt", "café\nsecond"), ("b.md", "other")] {
        mortise_tests::write(home.workspace().join(name), text);
    }
    assert_eq!(home.call("first_lines", json!({}), &[]).await["error"], "denied");
    home.run(&["plugin", "grant", "tour", "--workspace", "read"]).await;
    assert_eq!(home.call("first_lines", json!({}), &[]).await, json!({ "a.txt": "café" }));
}

async fn progress_and_questions_reach_the_client(language: Language) {
    let home = home_with_tour(language).await;
    let mut client = Stdio::start(home.command(&["stdio"]));
    client.initialize(json!({ "elicitation": { "form": {} } })).await;

    let call = json!({ "name": "work", "arguments": { "steps": 2 }, "_meta": { "progressToken": "p" } });
    assert_eq!(Reply(client.request("tools/call", call).await).value(), "done");
    for step in [1.0, 2.0] {
        let notice = client.wait_for(|message| message["method"] == "notifications/progress").await;
        assert_eq!(["progress", "total"].map(|key| notice["params"][key].as_f64()), [Some(step), Some(2.0)]);
    }

    let accept = json!({ "action": "accept", "content": { "name": "Ada" } });
    for (answer, welcome) in [(accept, "Welcome, Ada."), (json!({ "action": "decline" }), "Welcome, stranger.")] {
        let call = client.send("tools/call", json!({ "name": "interview" })).await;
        let question =
            client.wait_for(|message| message["method"] == "elicitation/create" || message["id"] == call).await;
        assert_eq!(question["params"]["message"], "What is your name?", "{question}");
        assert_eq!(question["params"]["requestedSchema"]["properties"], json!({ "name": { "type": "string" } }));
        client.write_line(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer }).to_string()).await;
        assert_eq!(Reply(client.reply_to(call).await).value(), welcome);
    }
}

async fn a_crash_is_explained_to_its_author_and_not_to_a_remote_caller(language: Language) {
    let home = home_with_tour(language).await;
    let file = home.plugins().join("tour.wasm");
    home.set("MORTISE_LOG_LEVEL", "error");
    let explained = home.fail(&["call", "--plugin", file.to_str().unwrap(), "crash"]).await;
    let line = 1 + language.tour().lines().position(|line| line.contains("the fuse was lit")).unwrap();
    let frame = match language {
        Language::Rust | Language::C => "light_the_fuse".to_owned(),
        Language::Python => format!("app.py\", line {line}, in light_the_fuse"),
        Language::TypeScript => format!("at lightTheFuse (app.ts:{line})"),
    };
    assert_contains!(explained, "the fuse was lit", frame);
    let is_error = |line: &str| line.contains("ERROR") && line.contains("the fuse was lit");
    assert!(explained.lines().any(is_error), "{explained}");

    home.set("MORTISE_LOG_LEVEL", "info");
    let server = home.serve().await;
    let reply = server.client(&home.key("default").await).call("crash", json!({})).await;
    assert!(reply.is_error());
    let seen = reply.0.to_string().to_lowercase();
    assert!(!["fuse", "backtrace", "traceback"].iter().any(|word| seen.contains(word)), "{seen}");
    server.wait_for_log("the fuse was lit").await;
}

#[tokio::test]
async fn each_sdk_lists_and_removes_values_and_logs() {
    for language in [Language::Rust, Language::Python, Language::TypeScript] {
        let home = home_with_tour(language).await;
        let server = home.serve().await;
        let client = server.client(&home.key("default").await);
        client.call("count_visit", json!({})).await;
        assert_eq!(client.call("forget", json!({})).await.value(), json!(["visits"]), "{language:?}");
        assert_eq!(client.call("count_visit", json!({})).await.value(), 1, "{language:?}");
        server.wait_for_log("forgot default").await;
    }
}

#[tokio::test]
async fn each_sdk_offers_prompts_and_resources() {
    for language in [Language::Rust, Language::Python, Language::TypeScript] {
        let home = home_with_tour(language).await;
        let mut client = home.stdio(&[]).await;
        let prompt = client.request("prompts/get", json!({ "name": "review", "arguments": { "topic": "WIT" } })).await;
        assert_eq!(prompt["result"]["messages"][0]["content"]["text"], "Review WIT.", "{language:?}: {prompt}");
        let resource: Value = client.request("resources/read", json!({ "uri": "notes://7" })).await;
        assert_eq!(resource["result"]["contents"][0]["text"], "Note 7", "{language:?}: {resource}");
    }
}

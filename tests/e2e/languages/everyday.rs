//! Ordinary Python and TypeScript, and their popular packages, in a built plugin. Its source is in `everyday/`.

use std::path::PathBuf;

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::any;
use mortise_tests::{Home, Stdio, assert_contains, root, write};
use serde_json::{Value, json};

use super::project::{Language, Project, read};
use super::{API, OTHER_API, adapters, serve_api};

/// The adapter's template, with the everyday tools added to it.
pub async fn adapter_with_tools(language: Language) -> PathBuf {
    let (folder, ending) = match language {
        Language::Python => ("python", "\nimport everyday\n"),
        _ => (
            "typescript",
            "export * from './everyday.ts';\n\
             manifest.permissions = { http: [API], workspace: 'write', datasets: ['ads/*'], accounts: true };\n",
        ),
    };
    let project = Project::new("acme", language, &["--adapter"]).await;
    project.copy_in(&root().join("tests/e2e/languages/everyday").join(folder));
    let source = read(project.folder.join(language.source())) + ending;
    project.test_and_build(Some(&source)).await
}

/// The API echoes a request's body and token in Latin-1, and is also the adapter's platform.
async fn started(language: Language) -> (Home, Stdio) {
    let home = Home::with_only(&[]).await;
    let echo = async |headers: HeaderMap, body: String| {
        let has_token =
            headers.get("authorization").is_some_and(|sent| sent.as_bytes().ends_with(adapters::TOKEN.as_bytes()));
        let reply = [b"caf\xe9 ", format!("{body} {has_token}").as_bytes()].concat();
        ([("content-type", "text/plain; charset=iso-8859-1")], reply)
    };
    let routes = Router::new()
        .route("/echo", any(echo))
        .route("/moved", any(async || Redirect::to("/echo")))
        .route("/away", any(async || Redirect::to(&format!("{OTHER_API}/echo"))));
    serve_api(&home, adapters::platform().merge(routes)).await;
    home.set("REGION", "eu");
    home.install_file("acme", &adapter_with_tools(language).await);
    home.run(&["plugin", "grant", "acme"]).await;
    home.connect("default", "acme", &json!({ "account": "42", "token": adapters::TOKEN })).await;
    let mut client = Stdio::start(home.command(&["stdio"]));
    client.initialize(json!({ "elicitation": { "url": {} } })).await;
    (home, client)
}

async fn value(client: &mut Stdio, tool: &str) -> Value {
    let reply = client.call(tool, json!({})).await;
    assert!(!reply.is_error(), "{}\n{}", reply.0, client.log());
    reply.value()
}

/// Bounds, defaults and a validator of the author's own: pydantic's in Python, and zod's in TypeScript.
async fn check_arguments(client: &mut Stdio) {
    let listed = client.request("tools/list", json!({})).await;
    let order = listed["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "order").unwrap();
    let fields = &order["inputSchema"]["properties"];
    assert_eq!([&fields["line"]["properties"]["count"]["minimum"], &fields["days"]["maximum"]], [1, 30]);
    assert_eq!([&fields["size"]["default"], &order["inputSchema"]["required"]], [&json!(2), &json!(["line"])]);
    let ordered = client.call("order", json!({ "line": {} })).await.value();
    assert_eq!(ordered, json!({ "count": 14, "note": null, "dry_run": false }));
    assert_eq!(client.call("deploy", json!({ "options": {} })).await.value(), json!([false, "0"]));
    for (tool, arguments, fault) in [
        ("order", json!({ "line": { "count": 0 } }), "count"),
        ("order", json!({ "line": {}, "size": 0 }), "size"),
        ("order", json!({ "line": { "note": "rude" } }), "be polite"),
        ("order", json!({ "line": { "dryRun": true } }), "no field `dryRun`"),
        ("deploy", json!({ "options": { "dryRun": true } }), "no field `dryRun`"),
        ("deploy", json!({ "options": {}, "build": 123456789012345678901234567890.0 }), "too large to arrive exactly"),
    ] {
        assert_contains!(client.call(tool, arguments).await.error(), "invalid_arguments", fault);
    }
}

/// pydantic 2 runs its own core, from the wheel for Emscripten. Version 1 comes with it, and works too.
async fn check_pydantics_core(client: &mut Stdio) {
    let mut visit = async |when: &str, count: u32| {
        let visit = json!({ "when": when, "page": "https://例え.jp", "city": "Tōkyō" });
        client.call("visit", json!({ "visit": visit, "older": { "count": count } })).await
    };
    let parsed = json!({ "when": "2020-01-02T03:00:00Z", "page": "https://xn--r8jz45g.jp/", "city": "Tōkyō" });
    assert_eq!(visit("2020-01-02T03:00:00+00:00", 2).await.value(), json!([parsed, { "count": 2 }]));
    assert_contains!(visit("2999-01-02T03:00:00Z", 2).await.error(), "invalid_arguments", "should be in the past");
    assert_contains!(visit("2020-01-02T03:00:00Z", 0).await.error(), "invalid_arguments", "older.count");
}

async fn check_http_clients(client: &mut Stdio, names: &[&str]) {
    for name in names {
        let mut post = async |url: String| client.call("post", json!({ "client": name, "url": url })).await;
        assert_eq!(post(format!("{API}/echo")).await.text(), "café sent true", "{name}");
        if *name != "sdk" {
            assert_eq!(post(format!("{API}/moved")).await.text(), "café  true", "{name}");
            assert!(post(format!("{API}/away")).await.is_error(), "{name} followed a redirect out of its grant");
        }
    }
}

async fn check_what_both_share(home: &Home, client: &mut Stdio) {
    check_arguments(client).await;
    let (first, second) = (value(client, "draw").await, value(client, "draw").await);
    assert!(first[0] != second[0] && first[1] != second[1] && first[2] == second[2], "{first} {second}");

    let text = "é".repeat(200_000);
    write(home.workspace().join("long.txt"), &text);
    assert_eq!(client.call("rewrite", json!({ "name": "long.txt" })).await.value(), json!(["long.txt"]));
    assert!(read(home.workspace().join("out/long.txt")) == text.repeat(2));
    assert_eq!(value(client, "all_accounts").await, json!([["acme"], [{ "days": 30 }]]));

    // A tool that catches its own question does not act before the answer.
    let call = client.send("tools/call", json!({ "name": "careless" })).await;
    let question = client.wait_for(|message| message["method"] == "elicitation/create" || message["id"] == call).await;
    assert_eq!(question["params"]["message"], "Open this.", "{question}");
    assert_eq!(value(client, "stored").await, json!([]));
    let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } });
    client.write_line(&answer.to_string()).await;
    assert_contains!(client.reply_to(call).await, "went on");
}

/// The manual says that these packages work, with or without a condition, and no others.
fn assert_the_manual_lists(heading: &str, used: &Value, others: &[&str]) {
    let page = read(root().join("docs/plugins/packages.md"));
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|row| row.contains("| yes") || row.contains("| with "));
    let mut listed = Vec::from_iter(rows.map(|row| row.split('`').nth(1).unwrap()));
    let mut tested = Vec::from_iter(used.as_object().unwrap().keys().map(String::as_str).chain(others.iter().copied()));
    listed.sort_unstable();
    tested.sort_unstable();
    assert_eq!(listed, tested);
}

#[tokio::test]
async fn in_python() {
    let (home, mut client) = started(Language::Python).await;
    check_what_both_share(&home, &mut client).await;
    check_pydantics_core(&mut client).await;
    // The interpreter, its libraries and its extensions are one core module. Three small ones join it to the host.
    let component = std::fs::read(adapter_with_tools(Language::Python).await).unwrap();
    assert!(component.windows(8).filter(|bytes| bytes == b"\0asm\x01\0\0\0").count() <= 4);
    let clients = ["sdk", "urllib", "urllib3", "requests", "httpx", "async httpx", "aiohttp"];
    check_http_clients(&mut client, &clients).await;
    for name in clients {
        let refused = client.call("post", json!({ "client": name, "url": OTHER_API })).await;
        assert_eq!(refused.error()["error"], "denied", "{name}");
    }
    let answers = json!({
        "zone": "2026-01-03T05:00:00+09:00",
        "codecs": ["€", "82a0"],
        "late import": [["a", "b,c"], "a@b.c"],
        "computed import": 1.0,
        "data": ["Tōkyō\n", ["letter.txt"]],
        "unnamed": false,
        "version": "0.29.0",
        "variable": "eu",
        "async": [0.02, 0.01, 3],
    });
    assert_eq!(value(&mut client, "answers").await, answers);
    assert_eq!(home.run(&["call", "power"]).await, "100000000000000000000000000001");
    let packages = json!({
        "arrow": "3 Januar 05:00",
        "attrs": { "x": 1 },
        "beautifulsoup4": "é",
        "jinja2": "Dear &lt;Ada&gt;",
        "jsonschema": ["0 is less than the minimum of 1"],
        "markdown": "<pre><code>a\n</code></pre>",
        "markdown-it-py": "<p><em>a</em></p>\n",
        "marshmallow": { "email": ["Not a valid email address."] },
        "python-dateutil": "2026-01-03T05:00:00+09:00",
        "pytz": "2026-07-01T02:00:00+02:00",
        "pyyaml": { "a": [1, true] },
        "ruamel.yaml": "a: 1 # one\n",
        "tabulate": "a  1",
    });
    assert_eq!(value(&mut client, "packages").await, packages);
    assert_the_manual_lists("Python", &packages, &["aiohttp", "httpx", "pydantic", "requests", "urllib3"]);
}

#[tokio::test]
async fn in_typescript() {
    let (home, mut client) = started(Language::TypeScript).await;
    check_what_both_share(&home, &mut client).await;
    check_http_clients(&mut client, &["sdk", "fetch", "axios", "ky"]).await;
    assert_eq!(client.call("erase", json!({ "confirm": true })).await.value(), json!([true, true]));
    assert_eq!(client.call("erase", json!({ "confirm": false })).await.error()["error"], "invalid_arguments");
    let answers = json!({
        "date": "03/01/2026, 05:00:00",
        "month": "Januar",
        "money": "1.234,50\u{a0}€",
        "number": "1,234,567.891",
        "normalize": ["e\u{301}", "éfi"],
        "sorted": ["a", "éa", "eb", "Zoë"],
        "letters": ["été_chaud2", ["a", "é", "日"], true],
    });
    assert_eq!(value(&mut client, "answers").await, answers);
    assert_eq!(client.call("in_locale", json!({ "locale": "de" })).await.text(), "1.234,5");
    assert_contains!(client.call("in_locale", json!({ "locale": "sv" })).await.text(), "RangeError", "package.json");
    let packages = json!({
        "ajv": [false, true],
        "cheerio": "é",
        "csv-parse": [{ "a": "1", "b": "é," }],
        "date-fns": "1 February",
        "dayjs": "2026-02-28",
        "ejs": "&lt;Ada&gt;",
        "handlebars": "&lt;Ada&gt;;",
        "htmlparser2": "aé",
        "js-yaml": { "a": [1, true] },
        "luxon": "2026-01-03T05:00:00.000+09:00",
        "markdown-it": "<p><em>é</em></p>\n",
        "marked": "<p>“<em>é</em>”</p>\n",
        "mustache": "&lt;Ada&gt;",
        "papaparse": [{ "a": "1", "b": "é," }],
        "yaml": "a:\n  - 1\n  - true\n",
        "yup": [false, true],
    });
    assert_eq!(value(&mut client, "packages").await, packages);
    assert_the_manual_lists("TypeScript", &packages, &["axios", "ky", "zod"]);
}

#[tokio::test]
async fn the_tours_complete_run_commands_and_report() {
    for language in [Language::Python, Language::TypeScript] {
        let home = Home::with_only(&[]).await;
        serve_api(&home, adapters::platform()).await;
        home.install_file("tour", &super::behaviour::tour(language).await);
        home.install_file("acme", &adapters::template(Language::C).await);
        home.run(&["plugin", "grant", "acme"]).await;
        home.connect("default", "acme", &json!({ "account": "42", "token": adapters::TOKEN })).await;
        home.write_grant("tour", "[allow]\nworkspace = 'read'\ncommands = ['wc -l <name>']\ndatasets = ['ads/*']");
        write(home.workspace().join("a.txt"), "one\ntwo\n");

        let mut client = home.stdio(&[]).await;
        assert_eq!(client.call("count_lines", json!({ "file": "a.txt" })).await.text(), "2 a.txt", "{language:?}");
        assert_eq!(client.call("count_lines", json!({ "file": "--help" })).await.error()["error"], "denied");
        let report = client.call("campaign_names", json!({ "platform": "acme" })).await.value();
        assert_eq!([&report["data"]["names"], &report["cache"]], [&json!(["Brand \"é\""]), &json!("miss")]);
        let typed =
            json!({ "ref": { "type": "ref/prompt", "name": "review" }, "argument": { "name": "topic", "value": "W" } });
        let completed = client.request("completion/complete", typed).await;
        assert_eq!(completed["result"]["completion"]["values"], json!(["WASI", "WIT"]), "{language:?}: {completed}");
    }
}

//! `plugin dev`, on the template that calls an API.

use axum::extract::RawQuery;
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use mortise_tests::{Server, Stdio, assert_contains, eventually, write};
use serde_json::json;

use super::project::{Language, Project, read};
use super::{API, adapters, serve_api};

const TOKEN: &str = "a-token-for-tickets";
/// One of these ends each build.
const ENDINGS: [&str; 3] = [" tool, in ", "still serves", "Nothing serves"];

struct Session {
    project: Project,
    client: Stdio,
    /// How much of the log has been read.
    read_up_to: usize,
}

async fn api_project(language: Language) -> Project {
    let project = Project::new("tickets", language, &["--template", "api"]).await;
    project.install_tools();
    let answer = async |headers: HeaderMap, RawQuery(query): RawQuery| match headers.get("authorization") {
        Some(sent) if *sent == format!("Bearer {TOKEN}") => Ok(Json(json!({ "items": [{ "id": 7, "title": query }] }))),
        _ => Err(StatusCode::UNAUTHORIZED),
    };
    serve_api(&project.home, Router::new().fallback(answer)).await;
    write(project.home.beside("token.json"), json!({ "token": TOKEN }).to_string());
    project
}

impl Session {
    fn start(project: Project) -> Self {
        let connection = project.home.beside("token.json");
        let flags = ["--stdio", "--listen", "127.0.0.1:0", "--connection", connection.to_str().unwrap()];
        let client = Stdio::start(project.home.command(&[&["plugin", "dev", "tickets"], &flags[..]].concat()));
        Self { project, client, read_up_to: 0 }
    }

    /// Waits for a line with one of these words, and gives the log up to it.
    async fn log_until(&mut self, words: &[&str]) -> String {
        let mut new = String::new();
        eventually(words[0], async || {
            assert!(!self.client.has_ended(), "{}", self.client.log());
            new = self.client.log().split_off(self.read_up_to);
            words.iter().any(|word| new.contains(word))
        })
        .await;
        self.read_up_to += new.len();
        new
    }

    /// Replaces a file in one step, and gives what the build then printed.
    async fn save(&mut self, file: &str, text: &str) -> String {
        write(self.project.folder.join(".saving"), text);
        std::fs::rename(self.project.folder.join(".saving"), self.project.folder.join(file)).unwrap();
        self.log_until(&ENDINGS).await
    }

    async fn search(&mut self) -> mortise_tests::Reply {
        self.client.call("search_tickets", json!({ "query": "login" })).await
    }
}

/// Takes the template through a grant, a connection and an edit. Each broken edit is a line to add, and what it must show.
async fn edit(project: Project, language: Language, broken: &[(&str, &str)]) -> Session {
    project.test().await;
    let source = read(project.folder.join(language.source()));
    let mut session = Session::start(project);
    assert_contains!(session.log_until(&ENDINGS).await, "Not granted", API, "Loaded tickets, with 1 tool");
    session.client.initialize(json!({})).await;
    assert_eq!(session.search().await.error()["error"], "denied");

    session.save("tickets.toml", &format!("allow.http = ['{API}']")).await;
    assert_eq!(session.search().await.value(), json!({ "tickets": [{ "id": 7, "title": "q=login" }] }));
    session.log_until(&["GET https://api.example.com/tickets?q=login -> 200"]).await;

    let edited = source
        .replace("{\"q\"", "{\"text\"")
        .replace("(\"q\"", "(\"text\"")
        .replace("{ q:", "{ text:")
        .replace("?q=", "?text=");
    let printed = session.save(language.source(), &edited).await;
    assert!(!printed.contains("Building an interpreter"), "{printed}");
    assert_eq!(session.search().await.value()["tickets"][0]["title"], "text=login", "{printed}");

    let line = edited.lines().count() + 1;
    for (added, shown) in broken {
        let printed = session.save(language.source(), &format!("{edited}{added}\n")).await;
        assert_contains!(printed, shown.replace("LINE", &line.to_string()), "The last good version of tickets still");
        assert_eq!(session.search().await.value()["tickets"][0]["title"], "text=login");
    }
    assert!(!session.client.log().contains(TOKEN) && !session.project.home.path().exists());
    session
}

#[tokio::test]
async fn python_is_served_on_each_save_and_says_what_cannot_work() {
    let project = api_project(Language::Python).await;
    // With the package among its imports from the start, one interpreter serves the whole test.
    write(project.folder.join("unused.py"), "import markupsafe");
    write(project.folder.join("requirements.txt"), "tzdata\nmarkupsafe");
    let broken = [
        ("def broken(:", "app.py:LINE: invalid syntax"),
        ("1 / 0", "app.py:LINE: ZeroDivisionError"),
        (
            "import os; REGION = os.environ.get('REGION', 'eu')",
            "app.py:LINE: this reads the variable REGION at the top",
        ),
        ("import markupsafe._speedups", "app.py:LINE: this import needs `markupsafe`, which has native code"),
        ("def later(): import absent", "app.py:LINE: there is no module `absent`"),
        ("import ctypes", "app.py:LINE: this import needs `_ctypes`, which Python lacks"),
        ("http.get(API)", "There is a host only during a call"),
    ];
    let mut session = edit(project, Language::Python, &broken).await;

    let source = read(Language::Python.sdk().join("template/api/app.py")).replace("my-plugin", "tickets");
    session.save("app.py", &source.replace("[\"items\"]", "[\"none\"]")).await;
    assert_eq!(session.search().await.error()["error"], "plugin_crashed");
    assert_contains!(session.log_until(&["KeyError: 'none'"]).await, "in search_tickets", "response.json()");
}

#[tokio::test]
async fn typescript_is_served_on_each_save_and_says_what_cannot_work() {
    let broken = [
        ("const count: number = 'one';", "app.ts(LINE,7): error TS2322"),
        ("import 'node:fs';", "app.ts:LINE: a plugin cannot use Node's `node:fs`"),
        ("http.get(API);", "(app.ts:LINE)"),
    ];
    edit(api_project(Language::TypeScript).await, Language::TypeScript, &broken).await;
}

#[tokio::test]
async fn rust_is_served_on_each_save() {
    edit(api_project(Language::Rust).await, Language::Rust, &[("not Rust", "src/lib.rs:LINE")]).await;
}

#[tokio::test]
async fn c_is_served_over_http_with_all_that_it_asks_for_and_leaves_nothing_behind() {
    let project = api_project(Language::C).await;
    project.test().await;
    let (home, scratch) = (&project.home, project.home.beside("tmp"));
    std::fs::create_dir(&scratch).unwrap();
    home.set("TMPDIR", scratch.to_str().unwrap());
    home.set("MORTISE_CACHE_DIR", home.beside("cache").to_str().unwrap());
    let flags = ["--listen", "127.0.0.1:0", "--grant", "--connection", "../token.json"];
    let server = Server::start(home.command(&[&["plugin", "dev", "tickets"], &flags[..]].concat())).await;
    let found = server.client(&printed_key(&server).await).call("search_tickets", json!({ "query": "a b" })).await;
    assert_eq!(found.value()["tickets"][0]["title"], "q=a%20b");
    assert_contains!(server.log(), "/sign-in#key=");

    assert!(server.stop().await.success());
    assert!(
        scratch.read_dir().unwrap().next().is_none()
            && home.beside("cache/compiled").read_dir().unwrap().next().is_none()
    );
}

#[tokio::test]
async fn an_adapter_is_tried_with_the_stock_reports_and_the_stock_tools_read_the_workspace_that_was_named() {
    let project = Project::new("acme", Language::C, &["--adapter"]).await;
    project.install_tools();
    let (home, workspace) = (&project.home, project.home.beside("elsewhere"));
    serve_api(home, adapters::platform()).await;
    write(home.beside("account.json"), json!({ "account": "42", "token": adapters::TOKEN }).to_string());
    write(workspace.join("shapes.ts"), "export function area() {}\n");
    write(workspace.join("user.ts"), "import { area } from './shapes';\narea();\n");
    assert_contains!(home.fail(&["plugin", "dev", "acme", "--workspace", "absent"]).await, "absent");

    let flags = ["--listen", "127.0.0.1:0", "--grant", "--connection", "../account.json", "--stock", "--workspace"];
    let arguments = [&["plugin", "dev", "acme"], &flags[..], &[workspace.to_str().unwrap()]].concat();
    let server = Server::start(home.command(&arguments)).await;
    let client = server.client(&printed_key(&server).await);
    let report = async |platform: &str| {
        client.call("get_weekly_anomaly", json!({ "platform": platform, "dateRange": "last_7_days" })).await.value()
    };
    assert_eq!(report("acme").await["data"]["rows"][0]["value"], 900.5);
    assert!(report("sample").await["data"]["rows"].is_array());
    let found = client.call("ts_get_references", json!({ "file_path": "shapes.ts", "symbol_name": "area" })).await;
    assert_contains!(found.value(), "user.ts");
}

async fn printed_key(server: &Server) -> String {
    server.wait_for_log("X-Api-Key: ").await;
    server.log().split_once("X-Api-Key: ").unwrap().1.lines().next().unwrap().to_owned()
}

//! Each code tool keeps within its caller's result budget, and its pages add up to the whole.

use mortise_tests::{Home, Reply, Stdio, assert_contains, messages, write};
use serde_json::{Value, json};

use super::git;
use crate::production::install_frozen_plugins;
use crate::production::platform::{Platform, connect};

const USES: usize = 3300;

/// A workspace in which `hot` has [`USES`] uses, and every other tool has much to say too.
async fn crowded_home() -> Home {
    let home = Home::with_only(&super::TOOLS).await;
    let functions = String::from_iter((1..USES).map(|number| format!("export function f{number}() {{ hot(); }}\n")));
    let fields = String::from_iter((0..USES).map(|number| format!("  field{number}: string;\n")));
    write(
        home.workspace().join("index.ts"),
        format!("export function hot() {{}}\nexport interface Wide {{\n{fields}}}"),
    );
    write(home.workspace().join("many.ts"), format!("import {{ hot }} from './index';\n{functions}"));
    (0..200).for_each(|number| write(home.workspace().join(format!("knowledge/{number}.md")), "note ".repeat(60)));
    git(&home.workspace(), &["init"]);
    home
}

async fn client_named(home: &Home, name: &str, flags: &[&str]) -> Stdio {
    let mut host = Stdio::start(home.command(&[&["stdio"], flags].concat()));
    let client = json!({ "name": name, "version": "1" });
    host.request("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }))
        .await;
    host.notify("notifications/initialized", json!({})).await;
    host
}

fn hot() -> Value {
    json!({ "file_path": "index.ts", "symbol_name": "hot" })
}

/// A page's cursor: its `next_cursor`, or the quoted word in the first line of a text.
fn cursor_of(page: &str) -> Option<String> {
    match serde_json::from_str::<Value>(page) {
        Ok(value) => value["next_cursor"].as_str().map(String::from),
        Err(_) => page.strip_prefix("truncated: ")?.split('"').nth(1).map(String::from),
    }
}

#[tokio::test]
async fn every_tool_pages_to_fit_a_known_client() {
    let home = crowded_home().await;
    let mut host = client_named(&home, "claude-code", &[]).await;
    // Each tool, how its first page starts, and a text that its pages have so many times in all.
    for (tool, mut arguments, start, entry, count) in [
        ("ts_get_references", hot(), r#"{"symbol":"hot","total":3300,"#, r#""snippet""#, USES),
        ("ts_analyze", json!({ "file_path": "many.ts" }), r#"{"totals":"#, r#""line""#, USES - 1),
        ("ts_get_types", json!({ "file_path": "index.ts", "symbol_name": "Wide" }), r#"{"totals":"#, "isStatic", USES),
        ("ts_test_strategist", json!({ "target_file_path": "many.ts" }), r#"{"totals":"#, "lineno", USES - 1),
        ("ts_find_unused", json!({}), r#"{"totals":{"unused":3299,"#, r#""exported""#, USES - 1),
        ("ts_call_graph", json!({ "file_path": "many.ts" }), "truncated: The tree has", "::hot", USES - 1),
        ("knowledge_search", json!({ "query": "note" }), r#"{"totals":{"results":200"#, "excerpt", 200),
        ("git_pending_changes", json!({ "extensions": ["ts"] }), "truncated: 0 changed files", "hot();", USES - 1),
    ] {
        let mut pages = Vec::<String>::new();
        loop {
            let page = host.call(tool, arguments.clone()).await.text().to_owned();
            assert!(page.len() <= 32_000, "{tool} gave {} bytes", page.len());
            let cursor = cursor_of(&page);
            pages.push(page);
            let Some(cursor) = cursor else { break };
            arguments["cursor"] = cursor.into();
        }
        assert!(pages[0].starts_with(start) && pages[0].contains("truncated"), "{tool}: {:.300}", pages[0]);
        assert_eq!(pages.concat().matches(entry).count(), count, "{tool}");
    }
}

#[tokio::test]
async fn the_budget_comes_from_a_flag_a_key_or_the_clients_name() {
    let home = crowded_home().await;
    home.set("MORTISE_RESULTS_BUDGETS", r#"{ editor = "10 kB" }"#);
    for (name, flags, sizes) in [
        ("unknown", &[][..], 500_000..usize::MAX),
        ("codex-mcp-client", &[], 30_000..32_001),
        ("editor", &[], 8_000..10_001),
        ("editor", &["--result-budget", "5kB"], 3_000..5_001),
        ("claude-code", &["--result-budget", "0"], 500_000..usize::MAX),
    ] {
        let size = client_named(&home, name, flags).await.call("ts_get_references", hot()).await.text().len();
        assert!(sizes.contains(&size), "{name} {flags:?} got {size} bytes");
    }
    assert_contains!(home.fail(&["stdio", "--result-budget", "100B"]).await, "from 2 KiB");

    home.run(&["tenant", "set", "default", "--workspace", home.workspace().to_str().unwrap()]).await;
    let key = home.run(&["key", "create", "default", "--result-budget", "6kB"]).await;
    assert_eq!(home.json(&["key", "list", "--json"]).await[0]["resultBudget"], 6000);
    let size = home.serve().await.client(key.trim()).call("ts_get_references", hot()).await.text().len();
    assert!((4_000..=6_000).contains(&size), "{size}");
}

#[tokio::test]
async fn a_clients_name_sets_its_budget_over_http_in_a_session_and_without_one() {
    let home = crowded_home().await;
    home.set("MORTISE_RESULTS_BUDGETS", r#"{ editor = "10 kB" }"#);
    home.run(&["tenant", "set", "default", "--workspace", home.workspace().to_str().unwrap()]).await;
    let (key, server) = (home.key("default").await, home.serve().await);
    let client = server.client(&key);
    let post = |method: &str, params: &Value| {
        client.post().body(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string())
    };
    for (name, sizes) in [("claude-code", 30_000..32_001), ("editor", 8_000..10_001), ("other", 500_000..usize::MAX)] {
        let info = json!({ "name": name, "version": "1" });
        let mut call = json!({ "name": "ts_get_references", "arguments": hot() });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
        let session = post("initialize", &hello).send().await.unwrap().headers()["mcp-session-id"].clone();
        let in_session = post("tools/call", &call).header("mcp-session-id", session);

        call["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": info,
        });
        let alone = post("tools/call", &call).header("mcp-protocol-version", "2026-07-28");
        let alone = alone.header("mcp-method", "tools/call").header("mcp-name", "ts_get_references");
        for (way, request) in [("in a session", in_session), ("without one", alone)] {
            let size = Reply(messages(request.send().await.unwrap()).await.pop().unwrap()).text().len();
            assert!(sizes.contains(&size), "{name} got {size} bytes {way}");
        }
    }
}

#[tokio::test]
async fn the_checkers_pages_give_errors_first_and_run_nothing_again() {
    let home = Home::with_only(&["ts_checker"]).await;
    home.write_grant("ts_checker", "allow = { workspace = 'read', commands = ['sh ...'] }\nlimits.storage = '1 MiB'");
    let script = "echo ran >> runs; for line in $(seq 150); do echo \"a.ts($line,1): $1 TS2322: Wrong.\"; done; exit 1";
    write(home.workspace().join("check.sh"), script);
    let mut arguments = json!({
        "build_command": "sh check.sh warning", "typecheck_command": "sh check.sh error", "skip": ["lint", "test"],
    });
    let whole = client_named(&home, "other", &[]).await.call("ts_checker", arguments.clone()).await.value();
    let lists = ["/typecheck/errors", "/build/errors", "/build/warnings"];
    let entries = |report: &Value| lists.map(|list| report.pointer(list).unwrap().as_array().unwrap().clone()).concat();
    assert!(entries(&whole).len() >= 300 && whole.get("truncated").is_none(), "{whole:#}");

    let mut host = client_named(&home, "other", &["--result-budget", "4kB"]).await;
    let mut paged = Vec::new();
    loop {
        let page = host.call("ts_checker", arguments.clone()).await;
        assert!(page.text().len() <= 4000 && page.value()["ok"] == false, "{}", page.text());
        paged.extend(entries(&page.value()));
        let Some(cursor) = cursor_of(page.text()) else { break };
        assert!(page.text().starts_with(r#"{"totals":"#) && page.value()["truncated"].is_string());
        arguments["cursor"] = cursor.into();
    }
    assert_eq!(paged, entries(&whole));
    assert_eq!(std::fs::read_to_string(home.workspace().join("runs")).unwrap().lines().count(), 4);

    // A new run replaces the report, so the last cursor of the old one is refused.
    let rerun = json!({ "typecheck_command": "sh check.sh error", "skip": ["lint", "build", "test"] });
    host.call("ts_checker", rerun).await.value();
    assert_eq!(host.call("ts_checker", arguments).await.error()["error"], "invalid_cursor");
}

#[tokio::test]
async fn a_cached_report_serves_only_callers_with_the_same_budget() {
    let home = Home::with_only(&[]).await;
    install_frozen_plugins(&home);
    connect(&home, "default").await;
    let _platform = Platform::behind(&home).await;
    for (budget, cache) in [("0", "miss"), ("4kB", "miss"), ("4kB", "hit"), ("0", "hit")] {
        let report = home.call("totals", json!({ "platform": "adapter" }), &["--result-budget", budget]).await;
        assert_eq!(report["cache"], cache, "{budget}");
    }
}

//! The homes that are measured. Each has the default settings.

use std::path::Path;

use mortise_tests::{Home, python, root, write};
use serde_json::json;
use tokio::process::Command;

use crate::load::Work;

const REPORTS: [&str; 7] = [
    "get_account_health",
    "get_search_term_waste",
    "get_quality_score",
    "get_auction_insights",
    "get_pmax_breakdown",
    "get_budget_optimizer",
    "get_weekly_anomaly",
];

/// Fills a database through its tables, as months of use would. Prints a key for each tenant.
const CROWD: &str = r#"
import hashlib, sqlite3, sys, time, uuid
keys = {f"t{n}": f"mk_{n:012x}_{n:048x}" for n in range(10_000)}
start = int(time.time() * 1000) - 1_000_000
with sqlite3.connect(sys.argv[1]) as database:
    database.executemany("INSERT INTO tenants (id, name, created_at) VALUES (?, ?, 0)", ((name, name) for name in keys))
    database.executemany(
        "INSERT INTO api_keys (id, tenant_id, hash, scope, created_at) VALUES (?, ?, ?, '[\"*\"]', 0)",
        ((key[3:15], name, hashlib.sha256(key.encode()).digest()) for name, key in keys.items()),
    )
    database.executemany(
        "INSERT INTO audit (writer, seq, time, event, tenant, tool, request_id, metadata, mac) "
        "VALUES (1, ?, ?, 'mcp.tool_called', ?, 'ping', ?, '{}', zeroblob(32))",
        ((n + 1, start + n, f"t{n % 10_000}", str(uuid.uuid4())) for n in range(1_000_000)),
    )
print("\n".join(keys.values()))
"#;

pub fn with_defaults(home: Home) -> Home {
    home.set("MORTISE_SANDBOX_PRECOMPILE", "true");
    home
}

/// The stock plugins, and the demo's adapter.
pub async fn with_sample() -> Home {
    let home = with_defaults(Home::new().await);
    home.install_file("sample", &root().join("target/guests/wasm32-unknown-unknown/guest/sample.wasm"));
    home
}

/// The sample report that is nearest to 10 KB, and its text when cached.
pub async fn report_of_10_kb(home: &Home) -> (Work, String) {
    let (mut stdio, mut reports) = (home.stdio(&[]).await, Vec::new());
    for tool in REPORTS {
        let work = Work::new(tool, json!({ "platform": "sample", "dateRange": "last_90_days" }), r#""cache":"hit""#);
        stdio.call(tool, work.arguments.clone()).await.value();
        let text = stdio.call(tool, work.arguments.clone()).await.text().to_owned();
        reports.push((work, text));
    }
    reports.into_iter().min_by_key(|(_, text)| text.len().abs_diff(10_000)).unwrap()
}

/// A home in which this report is never cached.
pub async fn uncached(tool: &str) -> Home {
    let home = with_sample().await;
    home.write_grant(tool, &format!("allow.datasets = ['ads/*']\nttl.{tool} = '0s'"));
    home
}

/// `ping`, and copies of it under other names.
pub async fn with_plugins(count: usize) -> Home {
    let home = with_defaults(Home::with_only(&["ping"]).await);
    for number in 1..count {
        home.install_file(&format!("copy{number}"), &home.plugins().join("ping.wasm"));
        home.write_grant(&format!("copy{number}"), &format!("aliases.ping = 'ping{number}'"));
    }
    home
}

/// A million audit rows and 10,000 tenants, and the tenants' keys.
pub async fn crowded() -> (Home, Vec<String>) {
    let home = with_defaults(Home::new().await);
    let filled = Command::new(python()).args(["-c", CROWD]).arg(home.path().join("mortise.db")).output().await.unwrap();
    assert!(filled.status.success(), "{}", String::from_utf8_lossy(&filled.stderr));
    (home, String::from_utf8(filled.stdout).unwrap().lines().map(str::to_owned).collect())
}

/// The template of `plugin new` in a language, built with the tools that `scripts/setup` installed.
pub async fn with_template(language: &str, (link, tools): (&str, &str)) -> Home {
    let home = with_defaults(Home::with_only(&[]).await);
    let built = root().join(format!("target/bench/greet-{language}.wasm"));
    if !built.exists() {
        home.run(&["plugin", "new", "greet", "--lang", language]).await;
        std::os::unix::fs::symlink(root().join(tools), home.workspace().join("greet").join(link)).unwrap();
        write(&built, std::fs::read(Path::new(&home.run(&["plugin", "build", "greet"]).await)).unwrap());
    }
    home.install_file("greet", &built);
    home
}

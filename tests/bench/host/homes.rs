//! The homes that are measured. Each has the default settings.

use std::path::Path;

use mortise_tests::fakes::{Account, Platforms, VENDOR_ORIGINS};
use mortise_tests::{Home, python, root, write};
use serde_json::json;
use tokio::process::Command;

use crate::load::Work;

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

pub fn unsynced(home: Home) -> Home {
    home.set("MORTISE_AUDIT_DURABILITY", "process");
    with_defaults(home)
}

/// A home that has a full waste report in its cache, the call for that, and its text.
pub async fn with_cached_report() -> (Home, Work, String) {
    let mut account = Account { generated_terms: 5000, ..Account::new("1111111111") };
    // Names as long as agencies make them bring its fifty rows to 10 KB.
    for campaign in &mut account.campaigns {
        campaign.name = format!("{} | United States | Exact and phrase | 2026 Q4", campaign.name).leak();
    }
    let (home, fakes) = (with_defaults(Home::new().await), Platforms::start([account.clone()]));
    home.rewrite(&VENDOR_ORIGINS, fakes.url());
    home.connect("default", "google", &account.connection("google")).await;
    let arguments = json!({ "platform": "google", "dateRange": "last_30_days" });
    let (work, mut stdio) = (Work::new("get_search_term_waste", arguments, r#""cache":"hit""#), home.stdio(&[]).await);
    stdio.call(&work.tool, work.arguments.clone()).await.value();
    let text = stdio.call(&work.tool, work.arguments.clone()).await.text().to_owned();
    (home, work, text)
}

/// A home with the demo's adapter, in which this report is never cached.
pub async fn uncached(tool: &str) -> Home {
    let home = with_defaults(Home::new().await);
    home.install_file("sample", &root().join("target/guests/wasm32-unknown-unknown/guest/sample.wasm"));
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

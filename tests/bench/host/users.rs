//! 10,000 users of one tenant, each with a key or with a token. Each call is made by one of them at random.

use mortise_tests::{Home, IdentityProvider, http, python, write};
use serde_json::json;
use tokio::process::Command;

use crate::cases::{CONNECTIONS, Running, take_turns};
use crate::figures::Figures;
use crate::homes;
use crate::load::Work;

pub const KEYS: &str = "10,000 users with keys";
pub const TOKENS: &str = "10,000 users with tokens";
const USERS: usize = 10_000;
const GROUPS: &str = "[groups.staff]\ntools = ['*']";

/// Adds a key for each user through the table, which is quicker than the command. Prints the keys.
const ADD_KEYS: &str = r#"
import hashlib, sqlite3, sys
keys = [f"mk_{n:012x}_{n:048x}" for n in range(int(sys.argv[2]))]
with sqlite3.connect(sys.argv[1]) as database:
    database.executemany(
        "INSERT INTO api_keys (id, tenant_id, hash, scope, created_at, user_id) VALUES (?, 'default', ?, '[\"*\"]', 0, ?)",
        ((key[3:15], hashlib.sha256(key.encode()).digest(), f"user{n}@example.com") for n, key in enumerate(keys)),
    )
print("\n".join(keys))
"#;

pub async fn measure(figures: &mut Figures) {
    let (provider, ping) = (IdentityProvider::start().await, Work::ping());
    let (with_keys, with_tokens) = (homes::with_defaults(Home::new().await), homes::with_defaults(Home::new().await));
    let mut add_keys = Command::new(python());
    add_keys.args(["-c", ADD_KEYS]).arg(with_keys.path().join("mortise.db")).arg(USERS.to_string());
    let added = add_keys.output().await.unwrap();
    assert!(added.status.success(), "{}", String::from_utf8_lossy(&added.stderr));
    let keys = Vec::from_iter(String::from_utf8(added.stdout).unwrap().lines().map(str::to_owned));

    write(with_tokens.path().join("mortise.toml"), format!("{}scopes = ['mcp']\n{GROUPS}", provider.settings()));
    let claims = |number| {
        let (sub, email) = (format!("{number:036}"), format!("user{number}@example.com"));
        json!({ "sub": sub, "email": email, "scope": "openid mcp", "groups": ["staff", "sales", "europe"] })
    };
    let tokens = provider.tokens((0..USERS).map(claims)).await;

    let mut cases = Vec::new();
    for (name, home, credentials) in [(KEYS, with_keys, keys), (TOKENS, with_tokens, tokens)] {
        let running = Running::with_keys(home, credentials.clone()).await;
        // Each has called once, as on a host that has been up for a while.
        let (client, url) = (http(), format!("{}/mcp", running.origin()));
        for credential in &credentials {
            let request =
                client.post(&url).bearer_auth(credential).json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
            request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
        }
        cases.push(running.case(name, &ping, CONNECTIONS));
    }
    take_turns(figures, &cases).await;
}

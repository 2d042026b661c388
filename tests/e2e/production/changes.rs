//! A change to a tenant, a key or a connection commits together with its audit row.

use mortise_tests::assert_contains;
use serde_json::json;

use super::Site;
use super::platform::connect;

on_both_databases!(a_change_whose_row_cannot_be_written_is_not_made);

async fn a_change_whose_row_cannot_be_written_is_not_made(site: Site) {
    let (home, key) = (&site.home, site.home.tenant("acme").await);
    connect(home, "acme").await;
    let (refuse, accept) = match site.postgres {
        Some(_) => (
            "ALTER TABLE audit ADD CONSTRAINT no_more_rows CHECK (false) NOT VALID",
            "ALTER TABLE audit DROP CONSTRAINT no_more_rows",
        ),
        None => (
            "CREATE TRIGGER refuse BEFORE INSERT ON audit BEGIN SELECT RAISE(FAIL, 'no_more_rows'); END",
            "DROP TRIGGER refuse",
        ),
    };
    let commands: [&[&str]; 8] = [
        &["tenant", "add", "globex"],
        &["tenant", "set", "acme", "--workspace", "."],
        &["key", "create", "acme"],
        &["key", "revoke", &key],
        &["connect", "default", "adapter"],
        &["connect", "acme", "adapter", "--yes", "--no-test"],
        &["connection", "remove", "acme", "adapter"],
        &["tenant", "remove", "acme"],
    ];
    let fields = json!({ "account": "other", "token": "token-of-other" }).to_string();
    let contents =
        || ["tenants", "api_keys", "connections", "logins"].map(|table| site.query(&format!("SELECT * FROM {table}")));

    let before = contents();
    site.sql(refuse);
    for command in commands {
        let output = home.pipe(command, &fields).await;
        assert!(output.code == 1 && output.stdout.is_empty(), "{command:?}: {output:?}");
    }
    assert_eq!(contents(), before);

    site.sql(accept);
    for command in commands {
        assert_eq!(home.pipe(command, &fields).await.code, 0, "{command:?}");
    }
    assert_contains!(home.run(&["audit", "verify"]).await, "is sound");
}

//! Callers who may use only some of a tenant's accounts, and folders with a part for each.

use mortise_tests::{guest, with_manifest};

use super::*;
use crate::connections::{fields, home_with_token};
use crate::scripted::{self, Service, tool, which_account};

async fn agency() -> (Home, Service) {
    let (home, service) = home_with_token().await;
    for (name, account) in [("default", "own"), ("acme", "acme"), ("globex", "globex")] {
        home.connect_with(&["default", "scripted", "--name", name], &fields(account, account)).await;
    }
    (home, service)
}

/// The account that the service opens, or else the error's code.
async fn opened(client: &Client, tool: &str, account: Option<&str>) -> Value {
    let mut arguments = which_account();
    arguments["account"] = json!(account);
    let reply = client.call(tool, arguments).await;
    if reply.is_error() { reply.error()["error"].take() } else { reply.value()["results"][0].take() }
}

#[tokio::test]
async fn other_accounts_are_not_listed_found_or_used_even_as_the_default() {
    let (home, _service) = agency().await;
    let server = home.serve().await;
    let analyst = client_with(&home, &server, &["--accounts", " ACME"]).await;
    assert_eq!(analyst.tool("look").await["inputSchema"]["properties"]["account"]["enum"], json!(["acme"]));
    assert_eq!(opened(&analyst, "look", Some("acme")).await, "acme");
    for account in [Some("globex"), Some("default"), None] {
        assert_eq!(opened(&analyst, "look", account).await, "invalid_arguments", "{account:?}");
    }
    let searcher = client_with(&home, &server, &["--accounts", "!globex", "--search"]).await;
    let found = searcher.call("search_tools", json!({ "query": "look" })).await.value().to_string();
    assert!(found.contains("acme") && !found.contains("globex"), "{found}");
    let mut local = home.stdio(&["--accounts", "acme"]).await;
    assert!(local.call("look", json!({ "account": "globex" })).await.is_error());
    local.call("look", json!({ "account": "acme" })).await.value();

    home.run(&["key", "set", &analyst.key, "--accounts", "initech", "--allow-unmatched"]).await;
    eventually("it has none", async || opened(&analyst, "look", Some("acme")).await == "not_connected").await;
    assert_eq!(opened(&analyst, "look", None).await, "not_connected");
}

#[tokio::test]
async fn two_groups_never_add_up_to_more_than_each_gives() {
    let (home, _service) = agency().await;
    let groups = "[groups]\nreaders = { tools = ['look'], accounts = ['*'] }\neditors = { tools = ['act'], accounts = ['acme'] }";
    write(home.path().join("mortise.toml"), groups);
    let server = home.serve().await;
    let ada = client_with(&home, &server, &["--user", "ada", "--groups", "readers,editors"]).await;
    assert_eq!(opened(&ada, "look", Some("globex")).await, "globex");
    assert_eq!(opened(&ada, "act", Some("acme")).await, "acme");
    assert_eq!(opened(&ada, "act", Some("globex")).await, "invalid_arguments");
}

#[tokio::test]
async fn a_folder_for_reading_shows_only_the_tenants_or_the_accounts_part() {
    let (home, _service) = agency().await;
    let other = home.tenant("other").await;
    home.connect_with(&["other", "scripted", "--name", "acme"], &fields("acme", "acme")).await;
    for part in ["default", "default/acme", "default/globex", "other"] {
        write(home.beside(&format!("briefs/{part}/brief")), format!("for {part}"));
    }
    let folders = json!({ "folders": { "tenants": "read", "clients": "read" } });
    let manifest = json!({ "tools": [tool("read")], "permissions": folders });
    write(home.plugins().join("reader.wasm"), with_manifest(&guest("probe"), &manifest));
    let folder = |name: &str, end: &str| format!("{name}={}/{end}", home.beside("briefs").display());
    for (end, cause) in [("{account}", "may only end in"), ("{tenant}:write", "only read")] {
        assert_contains!(home.fail(&["plugin", "grant", "reader", "--folder", &folder("clients", end)]).await, cause);
    }
    let (tenants, clients) = (folder("tenants", "{tenant}"), folder("clients", "{tenant}/{account}"));
    home.run(&["plugin", "grant", "reader", "--folder", &tenants, "--folder", &clients]).await;

    let server = home.serve().await;
    let (analyst, other) = (client_with(&home, &server, &["--accounts", "acme"]).await, server.client(&other));
    let everyone = client_with(&home, &server, &[]).await;
    assert_eq!(analyst.tool("read").await["inputSchema"]["properties"]["account"]["enum"], json!(["acme"]));
    for (client, account, path, expected) in [
        (&analyst, "acme", "clients/brief", Some("for default/acme")),
        (&everyone, "globex", "clients/brief", Some("for default/globex")),
        (&analyst, "globex", "clients/brief", None),
        (&analyst, "acme", "clients/../globex/brief", None),
        (&other, "acme", "clients/brief", None),
        (&other, "acme", "tenants/brief", Some("for other")),
        (&other, "acme", "tenants/../default/brief", None),
    ] {
        let reply = client.call("read", json!({ "account": account, "path": format!("/mnt/{path}") })).await;
        let text = (!reply.is_error()).then(|| reply.value());
        assert_eq!(text, expected.map(Value::from), "{account} {path}: {reply:?}");
    }
}

#[tokio::test]
async fn a_report_reads_the_part_of_its_adapters_account() {
    let home = Home::with_only(&[]).await;
    home.install("bare-adapter");
    let permissions = json!({ "datasets": ["frozen/*"], "folders": { "briefs": "read" } });
    let folder = format!("{{ path = '{}/{{tenant}}/{{account}}', access = 'read' }}", home.beside("briefs").display());
    let grant = format!("[allow]\ndatasets = ['frozen/*']\nfolders.briefs = {folder}");
    scripted::install(&home, &json!({ "tools": [scripted::report("brief")], "permissions": permissions }), &grant);
    for name in ["acme", "globex"] {
        write(home.beside(&format!("briefs/default/{name}/brief")), name);
        home.connect_with(&["default", "bare-adapter", "--name", name], &fields(name, name)).await;
    }
    for name in ["acme", "globex"] {
        let arguments =
            json!({ "platform": "bare-adapter", "account": name, "steps": [["read", "/mnt/briefs/brief"]] });
        let reply = home.call("brief", arguments, &[]).await;
        assert_eq!(reply["data"]["results"], json!([name]), "{reply}");
    }

    // A user's own connection is another account, whatever it is called.
    home.run(&["plugin", "grant", "bare-adapter", "--personal"]).await;
    home.connect_with(&["default", "bare-adapter", "--name", "acme", "--user", "ada"], &fields("own", "own")).await;
    let arguments = json!({ "platform": "bare-adapter", "account": "acme", "steps": [["read", "/mnt/briefs/brief"]] });
    let reply = home.call("brief", arguments, &["--user", "ada"]).await;
    assert_eq!(reply["data"]["results"], json!([null]), "{reply}");
}

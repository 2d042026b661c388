//! The pages of plugins and of users, and the commands that pages show.

use std::process::Stdio as Piped;

use mortise_tests::{Postgres, Terminal, binary, eventually, node, root, run_sqlite_script, write};

use super::browser::run;
use super::*;
use crate::install::pins::{replace_file, with_first};
use crate::openapi::Api;

const QUERIES: &str = "\
tools:
  names:
    description: All names.
    statement: select name from people where name <> '<b>'
  add:
    description: Adds a name.
    statement: insert into people values (?)
    writes: true
    parameters: [{ name: name, type: string }]
";

/// A thousand operations, and one that cannot become a tool.
fn large_paths() -> Value {
    let operation =
        |n| json!({ "get": { "operationId": format!("item{n:03}"), "summary": format!("Reads shelf {n}.") } });
    let mut paths = Value::from_iter((0..1000).map(|n| (format!("/items/{n}"), operation(n))));
    paths["/far"] = json!({ "get": { "operationId": "far", "parameters": [{ "$ref": "common.json#/page" }] } });
    paths
}

#[tokio::test]
async fn each_kind_of_plugin_and_each_user_is_shown_as_it_is() {
    let (home, api) = (with_first_and(&["openapi", "sql"]).await, Api::start().await);
    let petstore = std::fs::read(root().join("tests/openapi/node_modules/@readme/oas-examples/3.0/json/petstore.json"));
    let petstore = serde_json::from_slice(&petstore.unwrap()).unwrap();
    api.add(&home, "pets", &petstore, &["--only", "tag:pet", "--auth", "bearer"]).await;
    api.add(&home, "large", &api.document(large_paths()), &[]).await;

    run_sqlite_script(&home.workspace().join("people.db"), "create table people (name)");
    write(home.workspace().join("people.sql.yaml"), QUERIES);
    home.run(&["plugin", "add", "people.sql.yaml", "--yes"]).await;
    home.run(&["tenant", "add", "acme"]).await;
    home.connect("acme", "people", &json!({ "url": "sqlite:people.db" })).await;

    let servers = root().join("tests/servers");
    let mut scripted = tokio::process::Command::new(node());
    scripted.arg(servers.join("scripted.mjs")).arg("http").arg(home.workspace());
    scripted.stderr(Piped::piped()).kill_on_drop(true);
    let remote = Server::start(scripted).await;
    home.run(&["upstream", "add", "up", &format!("{}/mcp", remote.origin), "--yes"]).await;
    let child = [node(), servers.join("node_modules/@modelcontextprotocol/server-everything/dist/index.js")];
    home.run(
        &[&["upstream", "add", "all", "--yes", "--"][..], &child.each_ref().map(|path| path.to_str().unwrap())]
            .concat(),
    )
    .await;

    write(home.path().join("mortise.toml"), "groups.readers.tools = ['pets_*']");
    home.run(&["plugin", "grant", "pets", "--personal"]).await;
    let user_key = home.run(&["key", "create", "acme", "--user", "ada@example.com", "--groups", "readers"]).await;
    home.connect_with(&["acme", "pets", "--user", "ada@example.com"], &json!({ "token": "ada-made-this-up" })).await;
    home.run(&["key", "create", "default", "--user", "ada@example.com"]).await;
    home.run(&["key", "create", "acme", "--user", "https://id.example/#<img src=x>".replace(' ', "%20").as_str()])
        .await;
    let viewer = home.run(&["key", "create", "--admin", "--role", "viewer"]).await;

    let Console { home, server, origin, key, .. } = Console::over(home).await;
    let client = server.client(&home.key("default").await);
    let scene = json!({
        "link": format!("{origin}/sign-in#key={key}"),
        "viewerLink": format!("{origin}/sign-in#key={viewer}"),
        "mcp": client.url,
        "tenantKey": client.key,
        "userKey": user_key,
        "api": api.url,
        "mortise": binary(),
        "variables": home.variables(),
        "plugins": home.plugins(),
        "workspace": home.workspace(),
        "upstreamPid": remote.pid(),
    });
    run("catalog.test.mjs", scene).await;

    let rows = home.whole_audit().await;
    let removed = rows.iter().find(|row| row["event"] == "user.removed").unwrap();
    assert_eq!((removed["keyId"].as_str(), &removed["tenant"]), (key.split('_').nth(1), &json!("acme")));
}

/// The plugin `weather`, granted, and these stock plugins.
async fn with_first_and(stock: &[&str]) -> Home {
    let (home, whole) = (with_first().await, Home::with_only(stock).await);
    for name in stock {
        home.install_file(name, &whole.plugins().join(format!("{name}.wasm")));
    }
    home
}

#[tokio::test]
async fn a_command_copied_from_the_demo_acts_on_the_demos_home() {
    let (usual, folder) = (Home::with_only(&["google"]).await, "it's $(temporary)");
    std::fs::create_dir(usual.beside(folder)).unwrap();
    usual.set("TMPDIR", usual.beside(folder).to_str().unwrap());
    usual.set("MORTISE_PLUGINS_DIR", usual.plugins().to_str().unwrap());
    usual.run(&["plugin", "revoke", "google"]).await;
    let before = usual.whole_audit().await;
    let server = Server::start(usual.command(&["demo", "--listen", "127.0.0.1:0"])).await;
    server.wait_for_log("#key=").await;
    let log = server.log();
    let link = log.split_whitespace().find(|word| word.contains("#key="));
    run("commands.test.mjs", json!({ "link": link, "variables": usual.variables() })).await;
    assert!(server.stop().await.success());
    assert_eq!(usual.whole_audit().await, before);
    assert_eq!(usual.json(&["plugin", "list", "--json"]).await[0]["state"], "not granted");
}

#[tokio::test]
async fn users_are_filtered_and_paged_on_both_databases() {
    let (postgres, on_postgres) = (Postgres::new().await, Home::absent());
    on_postgres.set("MORTISE_DATABASE_URL", &postgres.url());
    on_postgres.run(&["init"]).await;
    on_postgres.keep_only(&["meta"]);
    for home in [Home::with_only(&["meta"]).await, on_postgres] {
        home.run(&["tenant", "add", "acme"]).await;
        home.run(&["plugin", "grant", "meta", "--personal"]).await;
        let login = json!({ "access_token": "a-made-up-token", "ad_account_id": "act_1" });
        home.connect_with(&["acme", "meta", "--user", "bo_100%"], &login).await;
        home.run(&["key", "create", "acme", "--user", "bo_100%", "--groups", "a,b", "--allow-unmatched"]).await;
        home.run(&["key", "create", "acme", "--user", "bo_100%", "--groups", "b", "--allow-unmatched"]).await;
        let gone = home.run(&["key", "create", "acme", "--user", "gone"]).await;
        home.run(&["key", "revoke", &gone]).await;
        let console = Console::over(home).await;
        for n in 0..60 {
            let created = console.submit("/tenants/default/keys", &[("user", &format!("user{n:02}"))]).await;
            assert_eq!(created.status(), 303);
        }

        let first = console.page("/users").await;
        assert_contains!(words(&first), "bo_100% acme a, b 2 1 user00 default None 1 0");
        let next = format!("/users?after={}", word_after(&first, "href=\"/users?after="));
        let second = console.page(&next).await;
        let both = words(&first) + &words(&second);
        assert!((0..60).all(|n| both.matches(&format!("user{n:02}")).count() == 1), "{both}");
        assert!(!words(&second).contains("Next") && !both.contains("gone"));
        for (path, found) in [
            ("/users?search=+USER5", 10),
            ("/users?search=%25", 1),
            ("/users?search=_", 1),
            ("/users?search=%00&after=%00+%00", 0),
            ("/users?tenant=+Acme", 1),
            ("/users/acme", 1),
            ("/users/acme?search=user", 0),
            ("/users/nobody", 0),
        ] {
            assert_eq!(console.page(path).await.matches("?user=").count(), found, "{path}");
        }
        assert_contains!(words(&console.page("/users/acme?user=BO_100%25").await), "not in the settings", "act_1");
        assert_contains!(words(&console.page("/plugins/meta").await), "acme 0 1");
        for path in ["/users/nobody?user=ada", "/users/acme?user=a+b"] {
            assert_eq!(console.get(path).send().await.unwrap().status(), 404, "{path}");
        }
    }
}

#[tokio::test]
async fn a_file_behind_its_pin_is_not_served_when_a_broken_one_takes_its_place() {
    let home = with_first().await;
    replace_file(&home);
    home.run(&["tenant", "set", "default", "--workspace", home.workspace().to_str().unwrap()]).await;
    let console = Console::over(home).await;
    let key = console.home.run(&["key", "create", "default"]).await;
    write(console.home.plugins().join("weather.wasm"), "no component");
    eventually("the host sees the file", async || console.page("/plugins/weather").await.contains(">failed<")).await;
    assert_contains!(console.page("/plugins/weather").await, "Nothing of it is served.");
    assert!(console.server.client(&key).tools().await.is_empty());
}

#[tokio::test]
async fn tenant_remove_asks_on_a_terminal() {
    let home = Home::with_only(&[]).await;
    home.run(&["tenant", "add", "acme"]).await;
    for (answer, is_removed) in [("", false), ("y", true)] {
        let mut terminal = Terminal::mortise(&home, 200, &["tenant", "remove", "acme"]);
        terminal.answer("[y/N]", answer).await;
        assert_eq!(terminal.end().await.0, is_removed);
        assert_eq!(home.run(&["tenant", "list"]).await.contains("acme"), !is_removed);
    }
    assert!(Terminal::mortise(&home, 200, &["tenant", "remove", "default", "--yes"]).end().await.0);
}

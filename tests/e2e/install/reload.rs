//! A running host follows its plugins directory.

use std::os::unix::fs::symlink;

use mortise_tests::{Client, Home, Server, Stdio, eventually, write};
use serde_json::json;

use super::{build, digest, empty_home, manifest, may_read, replace, serves, version};

fn pinned(component: &[u8], variables: &[&str]) -> String {
    format!("digest = {:?}\nallow.env = {variables:?}\n", digest(component))
}

/// A host that serves version 1, with this grant.
async fn serving(grant: &str) -> (Home, Server, Client) {
    let home = empty_home().await;
    write(home.plugins().join("probe.wasm"), version("1"));
    home.write_grant("probe", grant);
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    (home, server, client)
}

async fn told_of_change(stdio: &mut Stdio) -> Vec<String> {
    stdio.wait_for(|message| message["method"] == "notifications/tools/list_changed").await;
    stdio.tools().await
}

#[tokio::test]
async fn a_client_is_told_when_a_plugin_comes_changes_and_goes() {
    let home = empty_home().await;
    let (mut stdio, file) = (home.stdio(&[]).await, home.plugins().join("probe.wasm"));
    assert!(stdio.tools().await.is_empty());

    replace(&file, version("1"));
    assert_eq!(told_of_change(&mut stdio).await, ["env", "run"]);

    let mut smaller = manifest("2");
    smaller["tools"].as_array_mut().unwrap().pop();
    replace(&file, build(&smaller));
    assert_eq!(told_of_change(&mut stdio).await, ["env"]);

    home.write_grant("probe", "aliases.env = 'variable'");
    assert_eq!(told_of_change(&mut stdio).await, ["variable"]);

    std::fs::remove_file(&file).unwrap();
    assert!(told_of_change(&mut stdio).await.is_empty());
    assert!(stdio.call("variable", json!({})).await.is_error());

    // This one has to be run to learn what it offers.
    home.install("probe");
    assert!(told_of_change(&mut stdio).await.contains(&"count".to_owned()));
    assert_eq!(stdio.call("count", json!({})).await.value(), 1);
}

#[tokio::test]
async fn a_grant_follows_its_file_and_a_broken_one_stops_the_plugin() {
    let (home, server, client) = serving("").await;
    assert!(!may_read(&client, "SHOWN").await);
    home.run(&["plugin", "grant", "probe"]).await;
    eventually("the grant applies", async || may_read(&client, "SHOWN").await).await;

    home.write_grant("probe", "[alow]");
    server.wait_for_log("unknown field `alow`").await;
    eventually("the plugin stops", async || client.tools().await.is_empty()).await;

    std::fs::remove_file(home.plugins().join("probe.toml")).unwrap();
    serves(&client, "env", "1").await;
    assert!(!may_read(&client, "SHOWN").await);
}

#[tokio::test]
async fn a_call_in_flight_ends_on_the_version_that_it_began_on() {
    let home = empty_home().await;
    let file = home.plugins().join("probe.wasm");
    write(&file, version("1"));
    home.write_grant("probe", "allow = { commands = ['...'], workspace = 'write' }");
    let mut stdio = home.stdio(&[]).await;
    let script = "touch begun; until [ -e go ]; do sleep 0.1; done; printf ended";
    let call = json!({ "name": "run", "arguments": { "command": ["sh", "-c", script] } });
    let id = stdio.send("tools/call", call).await;
    eventually("the call begins", async || home.workspace().join("begun").exists()).await;

    replace(&file, version("2"));
    told_of_change(&mut stdio).await;
    stdio.call("env", json!({ "name": "SHOWN" })).await.value();
    std::fs::remove_file(&file).unwrap();
    assert!(told_of_change(&mut stdio).await.is_empty());

    write(home.workspace().join("go"), "");
    assert_eq!(stdio.reply_to(id).await["result"]["structuredContent"]["stdout"], "ended");
    let rows = home.audit().await.into_iter().filter(|row| row["event"] == "mcp.tool_called");
    let ended = Vec::from_iter(rows.map(|row| json!([row["tool"], row["pluginDigest"]])));
    assert_eq!(ended, [json!(["env", digest(&version("2"))]), json!(["run", digest(&version("1"))])]);
}

#[tokio::test]
async fn a_half_copied_or_broken_replacement_leaves_the_old_version_serving() {
    let (home, server, client) = serving("allow.env = ['SHOWN']").await;
    let (file, next) = (home.plugins().join("probe.wasm"), version("2"));
    // An export of a function that it does not have: whole, with a manifest, and yet it does not compile.
    let invalid = [&next[..], b"\x0b\x07\x01\0\x01x\x01\x7f\0"].concat();
    let broken: [(&[u8], &str); 6] = [
        (b"", "is empty"),
        (&next[..8], "export"),
        (&next[..next.len() / 2], "cut short"),
        (b"<html>", "not WebAssembly"),
        (&build(&json!({ "tols": [] })), "unknown field `tols`"),
        (&invalid, "does not compile"),
    ];
    for (bytes, cause) in broken {
        // In place, as `cp` does it.
        write(&file, bytes);
        server.wait_for_log(cause).await;
        assert_eq!(client.tool("env").await["description"], "1", "{cause}");
        assert!(may_read(&client, "SHOWN").await, "{cause}");
    }
    write(&file, next);
    serves(&client, "env", "2").await;
}

#[tokio::test]
async fn a_replacement_waits_for_its_pin_and_a_new_start_serves_none_of_it() {
    let (home, server, client) = serving(&pinned(&version("1"), &["SHOWN"])).await;
    replace(&home.plugins().join("probe.wasm"), version("2"));
    server.wait_for_log("mortise plugin grant probe").await;
    assert!(client.tool("env").await["description"] == "1" && may_read(&client, "SHOWN").await);
    assert_eq!(
        home.stdio(&[]).await.request("tools/list", json!({})).await["result"]["tools"].to_string().find("\"env\""),
        None
    );

    home.run(&["plugin", "grant", "probe", "--yes"]).await;
    serves(&client, "env", "2").await;
    assert!(may_read(&client, "SHOWN").await);
}

#[tokio::test]
async fn a_grant_for_the_next_version_takes_from_the_old_one_but_gives_it_nothing() {
    let (home, _server, client) = serving(&pinned(&version("1"), &["SHOWN"])).await;
    assert!(may_read(&client, "SHOWN").await);
    home.write_grant("probe", &pinned(&version("2"), &["OTHER"]));
    eventually("the old permission ends", async || !may_read(&client, "SHOWN").await).await;
    assert!(!may_read(&client, "OTHER").await);

    replace(&home.plugins().join("probe.wasm"), version("2"));
    eventually("the new one begins", async || may_read(&client, "OTHER").await).await;
}

/// Each file is a link through `..data`, which is a link to a dated folder and is swapped in one step.
#[tokio::test]
async fn a_kubernetes_volume_is_followed() {
    let home = empty_home().await;
    let volume = home.plugins();
    let publish = |number: &str| {
        let (folder, component) = (format!("..2026_{number}"), version(number));
        write(volume.join(&folder).join("probe.toml"), pinned(&component, &["SHOWN"]));
        write(volume.join(&folder).join("probe.wasm"), component);
        let before = volume.join("..data").canonicalize();
        symlink(folder, volume.join("..data_tmp")).unwrap();
        std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
        before.into_iter().for_each(|folder| std::fs::remove_dir_all(folder).unwrap());
    };
    publish("1");
    for name in ["probe.wasm", "probe.toml"] {
        symlink(format!("..data/{name}"), volume.join(name)).unwrap();
    }
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    for number in ["2", "3"] {
        publish(number);
        eventually(number, async || {
            assert!(may_read(&client, "SHOWN").await);
            client.tool("env").await["description"] == number
        })
        .await;
    }
}

#[tokio::test]
async fn a_plugins_directory_that_is_itself_a_swapped_link_is_followed() {
    let home = empty_home().await;
    let current = home.beside("current");
    let release = |number: &str| {
        write(home.beside(number).join("probe.wasm"), version(number));
        symlink(number, home.beside("next")).unwrap();
        std::fs::rename(home.beside("next"), &current).unwrap();
    };
    release("1");
    home.set("MORTISE_PLUGINS_DIR", current.to_str().unwrap());
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    serves(&client, "env", "1").await;
    release("2");
    serves(&client, "env", "2").await;
}

//! A cached report never reaches a caller who could not have computed it.

use serde_json::{Value, json};

use super::Site;
use super::platform::{Platform, connect};
use crate::scripted;

/// A site with the report `summary`, which has these lines in its grant beside its dataset.
async fn granting(lines: &str) -> (Site, Platform) {
    let site = Site::on_sqlite().await;
    let optional =
        json!({ "workspace": "read", "commands": ["echo ..."], "env": ["*"], "folders": { "notes": "read" } });
    let manifest = json!({
        "tools": [scripted::report("summary")], "permissions": { "datasets": ["frozen/*"] },
        "optionalPermissions": optional,
    });
    scripted::install(&site.home, &manifest, &format!("[allow]\ndatasets = ['frozen/*']\n{lines}"));
    connect(&site.home, "default").await;
    let platform = Platform::behind(&site.home).await;
    (site, platform)
}

fn arguments(step: &[&str]) -> Value {
    json!({ "platform": "adapter", "steps": [step] })
}

async fn cache(site: &Site, flags: &[&str]) -> Value {
    site.home.call("summary", arguments(&["fetch", "frozen/totals@1"]), flags).await["cache"].take()
}

#[tokio::test]
async fn each_workspace_has_its_own_if_the_report_may_use_it() {
    let (site, _platform) = granting("workspace = 'read'").await;
    for (name, cache) in [("one", "miss"), ("two", "miss"), ("one", "hit")] {
        let folder = site.home.beside(name);
        std::fs::create_dir_all(&folder).unwrap();
        let report =
            site.home.call("summary", arguments(&["workspace"]), &["--workspace", folder.to_str().unwrap()]).await;
        assert_eq!(report, json!({ "data": { "results": [folder] }, "cache": cache }));
    }
}

#[tokio::test]
async fn a_report_that_may_use_neither_workspace_nor_commands_is_shared_by_all_of_a_tenants_callers() {
    let (site, _platform) = granting("").await;
    std::fs::create_dir(site.home.beside("other")).unwrap();
    assert_eq!(cache(&site, &[]).await, "miss");
    assert_eq!(cache(&site, &["--workspace", site.home.beside("other").to_str().unwrap()]).await, "hit");
    let (_server, remote) = site.serve().await;
    assert_eq!(remote.call("summary", arguments(&["fetch", "frozen/totals@1"])).await.value()["cache"], "hit");
}

#[tokio::test]
async fn what_a_local_caller_computed_with_a_command_does_not_reach_a_remote_one() {
    let (site, _platform) = granting("workspace = 'read'\ncommands = ['echo ...']").await;
    site.home.run(&["tenant", "set", "default", "--workspace", "."]).await;
    let arguments = arguments(&["command", "echo", "local"]);
    for cache in ["miss", "hit"] {
        let report = site.home.call("summary", arguments.clone(), &[]).await;
        assert_eq!(report, json!({ "data": { "results": ["local"] }, "cache": cache }));
    }
    let (_server, remote) = site.serve().await;
    assert_eq!(remote.call("summary", arguments).await.error()["error"], "denied");
}

#[tokio::test]
async fn revoking_the_adapters_grant_withholds_what_it_fetched() {
    let (site, platform) = granting("").await;
    assert_eq!([cache(&site, &[]).await, cache(&site, &[]).await], ["miss", "hit"]);
    site.home.run(&["plugin", "revoke", "adapter"]).await;
    let reply = site.home.call("summary", arguments(&["fetch", "frozen/totals@1"]), &[]).await;
    assert_eq!((&reply["error"], platform.requests().len()), (&json!("denied"), 1), "{reply}");
}

#[tokio::test]
async fn another_value_of_a_granted_variable_or_another_folder_is_another_report() {
    let (site, _platform) = granting("env = ['REGION']").await;
    for (name, value, expected) in [("REGION", "north", "miss"), ("UNGRANTED", "x", "hit"), ("REGION", "south", "miss")]
    {
        site.home.set(name, value);
        assert_eq!(cache(&site, &[]).await, expected, "{name}={value}");
    }
    for name in ["one", "two"] {
        std::fs::create_dir(site.home.beside(name)).unwrap();
        let folder = format!("notes={}", site.home.beside(name).display());
        site.home.run(&["plugin", "grant", "scripted", "--folder", &folder]).await;
        assert_eq!([cache(&site, &[]).await, cache(&site, &[]).await], ["miss", "hit"], "{name}");
    }
}

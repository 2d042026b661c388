//! Commands that run at once lose no edit.

use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::json;

use super::{empty_home, grant_of, installed, saved};
use crate::scripted::{self, build, tool};

#[tokio::test]
async fn every_grant_and_revocation_that_succeeds_counts() {
    let home = empty_home().await;
    let names = |prefix: &str| Vec::from_iter((10..30).map(|n| format!("{prefix}_{n}")));
    let (revoked, granted) = (names("OLD"), names("NEW"));
    let manifest = json!({ "tools": [tool("act")], "optionalPermissions": { "env": ["*"] } });
    scripted::install(&home, &manifest, &format!("allow.env = {revoked:?}"));

    let edits = revoked.iter().zip(&granted).flat_map(|(old, new)| [("revoke", old), ("grant", new)]);
    let edit = async |(verb, name): (&str, &String)| drop(home.run(&["plugin", verb, "scripted", "--env", name]).await);
    stream::iter(edits).for_each_concurrent(8, edit).await;

    let mut left: Vec<String> =
        serde_json::from_value(grant_of(&home, "scripted").await["allow"]["env"].take()).unwrap();
    left.sort();
    assert_eq!(left, granted);
}

#[tokio::test]
async fn of_plugins_that_are_added_with_one_tool_name_exactly_one_is_installed() {
    let home = empty_home().await;
    let (file, names) =
        (saved(&home, "any.wasm", &build(&scripted::manifest())), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    let add = async |name| home.pipe(&["plugin", "add", &file, "--name", name, "--yes"], "").await;
    let outputs = join_all(names.map(add)).await;

    let (added, refused): (Vec<_>, Vec<_>) = names.iter().zip(&outputs).partition(|(_, output)| output.code == 0);
    let [(winner, _)] = added[..] else { panic!("{} were installed", added.len()) };
    assert!(refused.iter().all(|(_, output)| output.stderr.contains("already offers")), "{refused:#?}");
    assert_eq!(installed(&home), [format!("{winner}.toml"), format!("{winner}.wasm")]);
}

#[tokio::test]
async fn a_grant_beside_a_removal_leaves_no_grant_for_the_next_file_of_that_name() {
    let home = empty_home().await;
    for _ in 0..5 {
        scripted::install(&home, &scripted::manifest(), "");
        let grant = || home.pipe(&["plugin", "grant", "scripted", "--no-pin"], "");
        tokio::join!(grant(), home.run(&["plugin", "remove", "scripted"]), grant(), grant());
        assert_eq!(installed(&home), [""; 0]);
    }
}

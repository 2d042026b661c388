//! The operator's side of plugins: reloading, adding, removing, registries and signatures. And `doctor`.

mod adding;
mod approval_globs;
mod doctor;
mod other_registries;
pub mod pins;
mod races;
mod registry;
mod reload;
mod rollback;
pub mod services;
mod signatures;
#[cfg(target_os = "linux")]
mod swaps;

use std::path::Path;

use mortise_tests::{Client, Home, eventually, guest, with_manifest, write};
use serde_json::{Value, json};

/// The probe's tools `env` and `run`. The version is their description, so that a client can tell which one serves.
fn manifest(version: &str) -> Value {
    let tool = |name| json!({ "name": name, "description": version, "inputSchema": { "type": "object" } });
    json!({
        "version": version,
        "tools": [tool("env"), tool("run")],
        "permissions": { "env": ["SHOWN"] },
        "optionalPermissions": { "env": ["*"], "commands": ["..."], "workspace": "write" },
    })
}

fn build(manifest: &Value) -> Vec<u8> {
    with_manifest(&guest("probe"), manifest)
}

fn version(version: &str) -> Vec<u8> {
    build(&manifest(version))
}

fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref().iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

/// A home with no plugins, whose host has the variables `SHOWN` and `OTHER`.
async fn empty_home() -> Home {
    let home = Home::with_only(&[]).await;
    home.set("SHOWN", "yes");
    home.set("OTHER", "yes");
    home.set("DOCKER_CONFIG", home.beside("docker").to_str().unwrap());
    home
}

/// Saves a file outside the home, and gives its path.
fn saved(home: &Home, name: &str, bytes: &[u8]) -> String {
    write(home.beside(name), bytes);
    home.beside(name).to_str().unwrap().to_owned()
}

/// Replaces a file in one step.
fn replace(file: &Path, contents: impl AsRef<[u8]>) {
    write(file.with_file_name(".next"), contents);
    std::fs::rename(file.with_file_name(".next"), file).unwrap();
}

/// The names in the plugins directory, hidden ones too.
fn installed(home: &Home) -> Vec<String> {
    let names = home.plugins().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

async fn serves(client: &Client, tool: &str, version: &str) {
    eventually(&format!("{tool} is at {version}"), async || client.tool(tool).await["description"] == version).await;
}

async fn may_read(client: &Client, variable: &str) -> bool {
    client.call("env", json!({ "name": variable })).await.value()["value"] == "yes"
}

async fn grant_of(home: &Home, plugin: &str) -> Value {
    home.json(&["plugin", "inspect", plugin, "--json"]).await["grant"].take()
}

/// The metadata of the audit rows of one event.
async fn audited(home: &Home, event: &str) -> Vec<Value> {
    let rows = home.whole_audit().await.into_iter().filter(|row| row["event"] == event);
    rows.map(|mut row| row["metadata"].take()).collect()
}

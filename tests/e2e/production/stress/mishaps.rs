//! What goes wrong on the machine during the soak: the clock, the compile cache, a compilation and a registry.

use std::path::PathBuf;

use mortise_tests::{Client, Home, Server, assert_contains, eventually, write};
use serde_json::json;
use tokio::process::Command;

use super::machine::with_wrong_clock;
use super::mutations::with_manifest_text;
use super::plugins::{endless_registries, flip_a_bit, slow_to_compile};
use crate::production::frozen_home;

pub struct Mishaps<'a> {
    home: &'a Home,
    clock_is_ahead: PathBuf,
    registries: [(String, &'static str); 2],
    random: fastrand::Rng,
}

impl<'a> Mishaps<'a> {
    /// `serve` is the command that will start the host.
    pub async fn prepare(home: &'a Home, serve: &mut Command) -> Self {
        serve.env("MORTISE_CACHE_DIR", home.beside("cache")).env("MORTISE_SANDBOX_COMPILE_TIMEOUT", "5s");
        let (clock_is_ahead, registries) = (with_wrong_clock(home, serve).await, endless_registries().await);
        Self { home, clock_is_ahead, registries, random: fastrand::Rng::with_seed(18) }
    }

    /// Causes one of them, each in its turn.
    pub async fn cause(&mut self, round: usize, server: &Server, client: &Client) {
        match round % 4 {
            0 => {
                write(&self.clock_is_ahead, "");
                client.call("ping", json!({})).await.value();
                std::fs::remove_file(&self.clock_is_ahead).unwrap();
            }
            1 => {
                for file in self.home.beside("cache/compiled").read_dir().unwrap() {
                    flip_a_bit(&file.unwrap().path(), &mut self.random);
                }
                let found = || server.log().matches("is damaged").count();
                let (before, tool) = (found(), std::fs::read(frozen_home().join("plugins/tool.wasm")).unwrap());
                let name = self.drop_in("reloaded", &tool, round, client).await;
                assert_eq!(client.call(&name, json!({ "n": 7 })).await.value(), json!({ "n": 7 }));
                eventually("the damage is logged", async || found() > before).await;
            }
            2 => {
                let name = self.drop_in("endless", &slow_to_compile(), round, client).await;
                assert_eq!(client.call(&name, json!({})).await.error()["error"], "plugin_error");
            }
            _ => {
                for (place, refusal) in &self.registries {
                    assert_contains!(self.home.fail(&["plugin", "add", place, "--yes"]).await, refusal);
                }
            }
        }
    }

    /// Replaces a plugin with a version whose one tool has a new name, and gives that name once it is listed.
    async fn drop_in(&self, plugin: &str, component: &[u8], round: usize, client: &Client) -> String {
        let name = format!("{plugin}_{round}");
        let manifest = json!({ "tools": [{ "name": name, "inputSchema": { "type": "object" } }] }).to_string();
        write(self.home.plugins().join(format!("{plugin}.wasm")), with_manifest_text(component, manifest.as_bytes()));
        let is_listed = async || client.request("tools/list", json!({})).await.to_string().contains(&name);
        eventually("the new version is listed", is_listed).await;
        name
    }
}

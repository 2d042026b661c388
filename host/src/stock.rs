//! The stock plugins, as `scripts/build-stock` lays them out in one folder.
//!
//! A release build carries that folder inside the binary. A debug build reads `target/stock` when it runs, so that
//! checking or building the host builds no plugin, and a changed plugin needs no new host.

use std::borrow::Cow;

use admin::plugins::{Stock, StockPlugin};
use anyhow::Result;
use model::Manifest;

pub struct BuiltStock;

impl Stock for BuiltStock {
    fn build_id(&self) -> Result<String> {
        Ok(str::from_utf8(&read("build-id")?)?.trim().to_owned())
    }

    fn plugins(&self) -> Result<Vec<StockPlugin>> {
        let plugin = |line: &str| {
            let (name, mark) = line.split_once(' ').unwrap_or((line, ""));
            let (mut file, json) = (read(&format!("{name}.wasm"))?.into_owned(), read(&format!("{name}.json"))?);
            let mut manifest = Manifest::default();
            // A new plugin's manifest is empty until `make manifests` has run.
            if !json.is_empty() {
                let compact = serde_json::from_slice::<serde_json::Value>(&json)?.to_string();
                wasm::section::write(&mut file, compact.as_bytes());
                manifest = Manifest::parse(compact.as_bytes())?;
            }
            Ok(StockPlugin { name: name.parse()?, file, manifest, is_demo_only: mark == "demo-only" })
        };
        str::from_utf8(&read("index")?)?.lines().map(plugin).collect()
    }
}

#[cfg(embeds_stock)]
fn read(name: &str) -> Result<Cow<'static, [u8]>> {
    static FOLDER: include_dir::Dir = include_dir::include_dir!("$OUT_DIR/stock");
    let file = FOLDER.get_file(name).ok_or_else(|| anyhow::anyhow!("this build lacks the stock file {name}"))?;
    Ok(file.contents().into())
}

#[cfg(not(embeds_stock))]
fn read(name: &str) -> Result<Cow<'static, [u8]>> {
    let file = std::fs::read(format!("{}/../target/stock/{name}", env!("CARGO_MANIFEST_DIR")));
    file.map(Cow::from)
        .map_err(|_| anyhow::anyhow!("a debug build carries no stock plugins. Build them: scripts/build-stock"))
}

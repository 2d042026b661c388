//! The stock plugins, as `scripts/build-stock` lays them out in one folder.
//!
//! A release build carries that folder inside the binary, compressed. A debug build reads `target/stock` when it runs, so that
//! checking or building the host builds no plugin, and a changed plugin needs no new host.

use admin::plugins::{Stock, StockPlugin};
use anyhow::{Context, Result};
use model::Manifest;

pub struct BuiltStock;

impl Stock for BuiltStock {
    fn build_id(&self) -> Result<String> {
        Ok(str::from_utf8(&read("build-id")?)?.trim().to_owned())
    }

    fn plugins(&self) -> Result<Vec<StockPlugin>> {
        let plugin = |line: &str| {
            let (name, mark) = line.split_once(' ').unwrap_or((line, ""));
            let (mut file, json) = (read(&format!("{name}.wasm"))?, read(&format!("{name}.json"))?);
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
fn read(name: &str) -> Result<Vec<u8>> {
    use std::io::Read;

    static FOLDER: include_dir::Dir = include_dir::include_dir!("$OUT_DIR/stock");
    let file =
        FOLDER.get_file(format!("{name}.gz")).with_context(|| format!("this build lacks the stock file {name}"))?;
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file.contents()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(not(embeds_stock))]
fn read(name: &str) -> Result<Vec<u8>> {
    std::fs::read(format!("{}/../target/stock/{name}", env!("CARGO_MANIFEST_DIR")))
        .context("a debug build carries no stock plugins. Build them with scripts/build-stock")
}

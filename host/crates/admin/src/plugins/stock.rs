//! The plugins that the binary carries. They are only ever loaded from the plugins directory, as any other is.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use home::{Home, read_text, write_atomically};
use model::{Digest, GrantFile, Manifest, Name};
use runtime::Loader;
use serde::{Deserialize, Serialize};

use super::grant_file::{read_grant, stage_grant};

/// The file in a plugins directory that holds its [`StockRecord`].
pub const STOCK_RECORD: &str = ".stock.json";

/// The plugins that come with the binary.
pub trait Stock: Sync {
    /// Changes whenever any of the plugins does.
    fn build_id(&self) -> Result<String>;

    fn plugins(&self) -> Result<Vec<StockPlugin>>;
}

pub struct StockPlugin {
    pub name: Name,
    pub file: Vec<u8>,
    pub manifest: Manifest,
    pub is_demo_only: bool,
}

/// What was last put into a plugins directory, by which an upgrade knows what the operator has changed since.
#[derive(Default, Serialize, Deserialize)]
struct StockRecord {
    version: Vec<u32>,
    build: String,
    plugins: BTreeMap<Name, PlacedFiles>,
}

#[derive(Serialize, Deserialize)]
struct PlacedFiles {
    component: Digest,
    grant: Digest,
}

pub fn install_stock(home: &Home, stock: &dyn Stock, loader: &dyn Loader, with_demo: bool) -> Result<()> {
    let (version, build) = (own_version(), stock.build_id()?);
    let _one_at_a_time = home.lock_plugins()?;
    let mut record = read_record(home)?.unwrap_or_default();
    if !record.is_older_than(&build) {
        return Ok(());
    }
    for plugin in stock.plugins()?.into_iter().filter(|plugin| with_demo || !plugin.is_demo_only) {
        if let Some(placed) = place(home, loader, &plugin, record.plugins.get(&plugin.name))? {
            record.plugins.insert(plugin.name, placed);
        }
    }
    let record = StockRecord { version, build, ..record };
    write_atomically(&home.plugins.join(STOCK_RECORD), &serde_json::to_vec_pretty(&record)?, 0o644)
}

/// Does nothing to a directory that never had the stock plugins.
pub fn upgrade_stock(home: &Home, stock: &dyn Stock, loader: &dyn Loader) -> Result<()> {
    match read_record(home)? {
        Some(record) if record.is_older_than(&stock.build_id()?) => install_stock(home, stock, loader, false),
        _ => Ok(()),
    }
}

impl StockRecord {
    fn is_older_than(&self, build: &str) -> bool {
        self.build != build && self.version <= own_version()
    }
}

/// Gives none if the file is the operator's: changed, removed, or there before.
fn place(
    home: &Home,
    loader: &dyn Loader,
    plugin: &StockPlugin,
    before: Option<&PlacedFiles>,
) -> Result<Option<PlacedFiles>> {
    let (file, grant_file) = (home.plugin_file(&plugin.name), home.grant_file(&plugin.name));
    let (old_file, digest) = (std::fs::read(&file).ok(), Digest::of(&plugin.file));
    let found = old_file.as_deref().map(Digest::of);
    // It is this very file if an earlier attempt was cut short.
    if found.as_ref() != before.map(|before| &before.component) && found.as_ref() != Some(&digest) {
        return Ok(None);
    }
    let stock_grant =
        GrantFile { digest: Some(digest.clone()), ..GrantFile::default() }.with_all_asked(&plugin.manifest);
    let stock_grant = toml::to_string(&stock_grant)?;
    if digest_of(&grant_file).as_ref() == before.map(|before| &before.grant) {
        write_atomically(&grant_file, stock_grant.as_bytes(), 0o644)?;
    } else if grant_file.exists() {
        // The operator's choices stand, less what the plugin no longer asks for, and their pin follows the file.
        let mut grant = read_grant(&grant_file)?;
        if found.is_some_and(|found| grant.covers(&found)) {
            let old = old_file.and_then(|file| loader.read(&file).ok()?).map(|old| old.manifest);
            grant.allow = grant.allow.carried_over(old.as_ref(), &plugin.manifest);
            grant.digest = grant.digest.and(Some(digest.clone()));
            stage_grant(&grant_file, &grant)?.put_in_place()?;
        }
    }
    write_atomically(&file, &plugin.file, 0o644)?;
    Ok(Some(PlacedFiles { component: digest, grant: Digest::of(stock_grant.as_bytes()) }))
}

fn own_version() -> Vec<u32> {
    env!("CARGO_PKG_VERSION").split('.').filter_map(|part| part.parse().ok()).collect()
}

fn digest_of(file: &Path) -> Option<Digest> {
    std::fs::read(file).ok().map(|bytes| Digest::of(&bytes))
}

fn read_record(home: &Home) -> Result<Option<StockRecord>> {
    let file = home.plugins.join(STOCK_RECORD);
    read_text(&file)?
        .map(|text| serde_json::from_str(&text).with_context(|| format!("{} is damaged; remove it", file.display())))
        .transpose()
}

//! The plugins that the binary carries. They are only ever loaded from the plugins directory, as any other is.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::edit_grant;
use crate::config::{Digest, Home, Name, create_private_dir, read_text, write_atomically};
use crate::manifest::{GrantFile, Manifest, section};

struct Stock {
    name: &'static str,
    component: &'static [u8],
    /// Empty for a new plugin, until `make manifests` has run.
    manifest: &'static str,
    is_demo_only: bool,
}

// `STOCK`, and `BUILD`, a hash of all of it.
include!(concat!(env!("OUT_DIR"), "/stock.rs"));

/// What was last put into a plugins directory, by which an upgrade knows what the operator has changed since.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: Vec<u32>,
    build: String,
    plugins: BTreeMap<Name, Placed>,
}

#[derive(Serialize, Deserialize)]
struct Placed {
    component: Digest,
    grant: Digest,
}

pub fn install(home: &Home, with_demo: bool) -> Result<()> {
    create_private_dir(&home.plugins)?;
    place_all(home, read_record(home)?.unwrap_or_default(), with_demo)
}

/// Does nothing to a directory that never had the stock plugins.
pub fn upgrade(home: &Home) -> Result<()> {
    read_record(home)?.map_or(Ok(()), |record| place_all(home, record, false))
}

fn place_all(home: &Home, mut record: Record, with_demo: bool) -> Result<()> {
    let version = Vec::from_iter(env!("CARGO_PKG_VERSION").split('.').filter_map(|part| part.parse().ok()));
    if record.build == BUILD || record.version > version {
        return Ok(());
    }
    for stock in STOCK.iter().filter(|stock| with_demo || !stock.is_demo_only) {
        let name: Name = stock.name.parse()?;
        if let Some(placed) = stock.place(home, &name, record.plugins.get(&name))? {
            record.plugins.insert(name, placed);
        }
    }
    let record = Record { version, build: BUILD.to_owned(), ..record };
    write_atomically(&record_file(home), &serde_json::to_vec_pretty(&record)?, 0o644)
}

impl Stock {
    /// Gives none if the file is the operator's: changed, removed, or there before.
    fn place(&self, home: &Home, name: &Name, before: Option<&Placed>) -> Result<Option<Placed>> {
        let (file, grant_file) = (home.plugin_file(name), home.grant_file(name));
        let (component, manifest) = self.with_manifest()?;
        let (digest, found) = (Digest::of(&component), digest_of(&file));
        // It is this very file if an earlier attempt was cut short.
        if found.as_ref() != before.map(|before| &before.component) && found.as_ref() != Some(&digest) {
            return Ok(None);
        }
        let grant = toml::to_string(
            &GrantFile { digest: Some(digest.clone()), ..GrantFile::default() }.with_all_asked(&manifest),
        )?;
        if digest_of(&grant_file).as_ref() == before.map(|before| &before.grant) {
            write_atomically(&grant_file, grant.as_bytes(), 0o644)?;
        } else if grant_file.exists() {
            // The operator's choices stand, and their pin follows the file.
            edit_grant(&grant_file, |grant| {
                grant
                    .digest
                    .iter_mut()
                    .filter(|pin| Some(&**pin) == found.as_ref())
                    .for_each(|pin| *pin = digest.clone())
            })?;
        }
        write_atomically(&file, &component, 0o644)?;
        Ok(Some(Placed { component: digest, grant: Digest::of(grant.as_bytes()) }))
    }

    fn with_manifest(&self) -> Result<(Vec<u8>, Manifest)> {
        let mut component = self.component.to_vec();
        if self.manifest.is_empty() {
            return Ok((component, Manifest::default()));
        }
        let compact = serde_json::from_str::<serde_json::Value>(self.manifest)?.to_string();
        section::write(&mut component, compact.as_bytes());
        Ok((component, Manifest::parse(compact.as_bytes())?))
    }
}

fn digest_of(file: &Path) -> Option<Digest> {
    std::fs::read(file).ok().map(|bytes| Digest::of(&bytes))
}

fn record_file(home: &Home) -> PathBuf {
    home.plugins.join(".stock.json")
}

fn read_record(home: &Home) -> Result<Option<Record>> {
    let file = record_file(home);
    read_text(&file)?
        .map(|text| serde_json::from_str(&text).with_context(|| format!("{} is damaged; remove it", file.display())))
        .transpose()
}

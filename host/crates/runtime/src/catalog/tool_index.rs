//! Remembers which tools each plugin's files list, so that a command which calls one tool need not read them all.
//!
//! It only ever rules plugins out, and only while their files are as they were. The rest are read as usual.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use home::{Home, read_checked, write_checked};
use model::Digest;
use serde::{Deserialize, Serialize};

use super::directory::PluginFiles;
use super::entry::{Entry, Reader};

pub struct ToolIndex {
    tool: String,
    file: PathBuf,
    /// By the plugin's name, as the file had them, and as they are now.
    stored: BTreeMap<String, Record>,
    current: BTreeMap<String, Record>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    stamp: u64,
    tools: Vec<String>,
}

impl ToolIndex {
    pub fn read(home: &Home, tool: &str) -> Self {
        let directory = Digest::of(home.plugins.as_os_str().as_encoded_bytes());
        let file = home.cache.join(format!("tools/{}/{}", env!("CARGO_PKG_VERSION"), directory.hex()));
        let stored = read_checked(&file).and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Self { tool: tool.to_owned(), file, stored, current: BTreeMap::new() }
    }

    /// Whether these files are known to have no part in a call of the tool.
    pub fn rules_out(&mut self, stem: &str, files: &PluginFiles, reader: &Reader) -> bool {
        let known = self.stored.get(stem).filter(|record| record.stamp == stamp_of(files, reader));
        let Some(record) = known.filter(|record| !record.tools.contains(&self.tool)) else { return false };
        self.current.insert(stem.to_owned(), record.clone());
        true
    }

    /// Notes what a plugin that has just been read lists, and says whether a call of the tool may need it.
    pub fn needs(&mut self, stem: &str, entry: &Entry) -> bool {
        let Some(tools) = entry.tools_if_independent() else { return true };
        let is_needed = tools.contains(&self.tool);
        if entry.files.have_settled() && entry.files.are_unchanged() {
            self.current.insert(stem.to_owned(), Record { stamp: stamp_of(&entry.files, &entry.reader), tools });
        }
        is_needed
    }

    /// If this fails, the next command only reads more.
    pub fn save(self) {
        if self.current != self.stored
            && let Ok(json) = serde_json::to_vec(&self.current)
        {
            let _ = write_checked(&self.file, &json);
        }
    }
}

/// A document's tools also depend on its driver.
fn stamp_of(files: &PluginFiles, reader: &Reader) -> u64 {
    let driver = match reader {
        Reader::Driver(driver) => driver.as_ref().ok().map(|driver| &driver.digest),
        Reader::Loader(_) => None,
    };
    let mut hasher = DefaultHasher::new();
    (files, driver).hash(&mut hasher);
    hasher.finish()
}

//! Keeps what was last read of each file in the plugins directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use home::Home;
use tokio::sync::Notify;

use super::directory::{PluginFiles, scan};
use super::entry::Entry;
use super::{PluginState, Snapshot, Version};
use crate::Loader;

pub struct Scanner {
    home: Arc<Home>,
    loader: Arc<dyn Loader>,
    /// A file from outside the directory that a command tries.
    extra: Option<PathBuf>,
    entries: BTreeMap<String, Entry>,
    /// None before the first scan.
    last_scan: Option<BTreeMap<String, PluginFiles>>,
    has_changed: bool,
    is_complete: bool,
    /// Notified when a file has been described or compiled.
    prepared: Arc<Notify>,
}

impl Scanner {
    pub fn new(home: &Home, loader: Arc<dyn Loader>, extra: Option<&Path>) -> Self {
        Self {
            home: Arc::new(home.clone()),
            loader,
            extra: extra.map(Path::to_owned),
            entries: BTreeMap::new(),
            last_scan: None,
            has_changed: false,
            is_complete: false,
            prepared: Arc::default(),
        }
    }

    /// Reads the files that have changed and then held still, since one that is being written may look whole.
    pub async fn read_changes(&mut self) -> Result<()> {
        let (directory, loader) = (self.home.plugins.clone(), self.loader.clone());
        let mut found = tokio::task::spawn_blocking(move || scan(&directory, &*loader)).await??;
        found.extend(self.extra.iter().map(|file| (stem_of(file), PluginFiles::of(file))));
        let is_first = self.last_scan.is_none();
        let before = self.last_scan.replace(found.clone()).unwrap_or_else(|| found.clone());
        let count = self.entries.len();
        self.entries.retain(|stem, _| found.contains_key(stem) || before.contains_key(stem));
        self.has_changed |= self.entries.len() != count;

        let mut readings = Vec::new();
        for (stem, files) in found.into_iter().filter(|(stem, files)| before.get(stem) == Some(files)) {
            let old = self.entries.get(&stem);
            if old.is_none_or(|old| old.files != files) {
                let (home, loader, old) = (self.home.clone(), self.loader.clone(), old.cloned());
                let read = move || {
                    let entry = Entry::read(&home, &loader, &stem, files, old);
                    // A write that began since the scan may have been read in part. A later scan will see it whole.
                    (is_first || entry.files.are_unchanged()).then_some((stem, entry))
                };
                readings.push(async move { tokio::task::spawn_blocking(read).await }.boxed());
            }
        }
        let mut readings = futures::stream::iter(readings).buffer_unordered(4);
        while let Some(reading) = readings.next().await {
            let Some((stem, entry)) = reading? else { continue };
            if let Some(version) = entry.version().filter(|version| !is_first || version.known_offers().is_none()) {
                self.prepare(version.clone());
            }
            self.entries.insert(stem, entry);
            self.has_changed = true;
        }
        Ok(())
    }

    /// Ends when the next snapshot may differ though no file does.
    pub async fn prepared(&self) {
        self.prepared.notified().await;
    }

    /// Compiles in the background, one at a time, so that a call for another plugin need not wait its turn.
    pub fn compile_all(&self) {
        let versions: Vec<_> = self.entries.values().filter_map(Entry::version).map(Arc::downgrade).collect();
        tokio::spawn(async move {
            for version in versions {
                if let Some(version) = version.upgrade() {
                    version.precompile().await;
                }
            }
        });
    }

    pub fn is_outdated(&self) -> bool {
        self.has_changed || self.entries.values().any(Entry::is_outdated)
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.has_changed = false;
        let statuses = Vec::from_iter(self.entries.iter_mut().map(|(stem, entry)| {
            let is_installed = self.extra.as_ref() != Some(&entry.files.plugin.path);
            entry.update(stem, self.home.settings.limits, is_installed)
        }));
        self.is_complete |= statuses.iter().all(|status| status.state != PluginState::Loading);
        let split_folders = self.entries.values().flat_map(|entry| entry.split_folders.clone()).collect();
        Snapshot { split_folders, ..Snapshot::new(statuses, self.is_complete) }
    }

    /// Describes and compiles a version in the background.
    fn prepare(&self, version: Arc<Version>) {
        let prepared = self.prepared.clone();
        tokio::spawn(async move {
            // The version keeps both outcomes.
            let _ = (version.offers().await, version.executor().await);
            prepared.notify_one();
        });
    }
}

fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

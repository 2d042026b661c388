//! Keeps what was last read of each file in the plugins directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use home::Home;
use tokio::sync::Notify;

use super::directory::{PluginFiles, scan};
use super::entry::{Entry, Reader};
use super::spool::Spool;
use super::tool_index::ToolIndex;
use super::{Kind, Loaders, PluginState, Snapshot, Version};
use crate::drift::Records;

pub struct Scanner {
    home: Arc<Home>,
    loaders: Loaders,
    /// A file from outside the directory that a command tries.
    extra: Option<PathBuf>,
    /// With this, only the plugins that one tool needs are kept.
    pub index: Option<ToolIndex>,
    entries: BTreeMap<String, Entry>,
    /// None before the first scan.
    last_scan: Option<BTreeMap<String, PluginFiles>>,
    drifts: Records,
    has_changed: bool,
    is_complete: bool,
    /// Notified when a file has been described or compiled.
    prepared: Arc<Notify>,
}

impl Scanner {
    pub fn new(home: &Home, loaders: Loaders, extra: Option<&Path>) -> Self {
        Self {
            home: Arc::new(home.clone()),
            loaders,
            extra: extra.map(Path::to_owned),
            index: None,
            entries: BTreeMap::new(),
            last_scan: None,
            drifts: Records::default(),
            has_changed: false,
            is_complete: false,
            prepared: Arc::default(),
        }
    }

    /// Reads the files that have changed and then held still, since one that is being written may look whole.
    pub async fn read_changes(&mut self) -> Result<()> {
        let (home, loaders, mut drifts) = (self.home.clone(), self.loaders.clone(), std::mem::take(&mut self.drifts));
        let look = move || (scan(&home.plugins, &loaders), drifts.update(&home), drifts);
        let (found, has_drifted, drifts) = tokio::task::spawn_blocking(look).await?;
        (self.drifts, self.has_changed) = (drifts, self.has_changed || has_drifted);
        let mut found = found?;
        found.extend(
            self.extra.iter().map(|file| (self.loaders.identify_named(file).0, PluginFiles::of(file, &self.loaders))),
        );
        let is_first = self.last_scan.is_none();
        let before = self.last_scan.replace(found.clone()).unwrap_or_else(|| found.clone());
        let count = self.entries.len();
        self.entries.retain(|stem, _| found.contains_key(stem) || before.contains_key(stem));
        self.has_changed |= self.entries.len() != count;

        let settled = found.into_iter().filter(|(stem, files)| before.get(stem) == Some(files));
        let settled = settled.map(|(stem, files)| (stem, self.loaders.identify_named(&files.plugin.path).1, files));
        // Documents go second, since their drivers are among the others.
        let (documents, others) = settled.partition(|(_, kind, _)| matches!(kind, Kind::Document { .. }));
        self.read(others, is_first).await?;
        self.read(documents, is_first).await
    }

    /// Reads those of these plugins whose files or driver differ from the last reading's.
    async fn read(&mut self, plugins: Vec<(String, Kind, PluginFiles)>, is_first: bool) -> Result<()> {
        let mut readings = Vec::new();
        for (stem, kind, files) in plugins {
            let (old, reader) = (self.entries.get(&stem), self.reader_for(kind));
            if self.index.as_mut().is_some_and(|index| index.rules_out(&stem, &files, &reader)) {
                continue;
            }
            if old.is_none_or(|old| old.files != files || old.reader != reader) {
                let (home, old) = (self.home.clone(), old.cloned());
                let read = move || {
                    let entry = Entry::read(&home, &reader, &stem, files, old);
                    // A write that began since the scan may have been read in part. A later scan will see it whole.
                    (is_first || entry.files.are_unchanged()).then_some((stem, entry))
                };
                readings.push(async move { tokio::task::spawn_blocking(read).await }.boxed());
            }
        }
        let mut readings = futures::stream::iter(readings).buffer_unordered(4);
        while let Some(reading) = readings.next().await {
            let Some((stem, entry)) = reading? else { continue };
            if self.index.as_mut().is_some_and(|index| !index.needs(&stem, &entry)) {
                continue;
            }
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

    /// Moves the files out of memory, so that a plugin which is never called costs little. With `precompile` it also
    /// fills the compile cache, one at a time, so that a call for another plugin need not wait its turn.
    pub fn put_away_all(&self, precompile: bool) {
        let versions: Vec<_> = self.entries.values().filter_map(Entry::version).map(Arc::downgrade).collect();
        let (folder, to_spool) = (self.home.cache.clone(), versions.clone());
        let spool_all = move || {
            let Ok(mut spool) = Spool::create(&folder) else { return };
            to_spool.iter().filter_map(Weak::upgrade).for_each(|version| version.move_to(&mut spool));
        };
        tokio::spawn(async move {
            let _ = tokio::task::spawn_blocking(spool_all).await;
            for version in versions.iter().filter(|_| precompile).filter_map(Weak::upgrade) {
                version.precompile().await;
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
            entry.update(stem, &self.loaders, self.home.settings.limits, is_installed, &self.drifts.all)
        }));
        self.is_complete |= statuses.iter().all(|status| status.state != PluginState::Loading);
        let split_folders = self.entries.values().flat_map(|entry| entry.split_folders.clone()).collect();
        Snapshot { split_folders, ..Snapshot::new(statuses, self.is_complete) }
    }

    fn reader_for(&self, kind: Kind) -> Reader {
        match kind {
            Kind::Loaded(loader) => Reader::Loader(loader),
            Kind::Document { driver } => Reader::Driver(match self.entries.get(&*driver) {
                Some(entry) => entry.trusted_version().ok_or_else(|| {
                    format!("its driver {driver} does not serve. See why: mortise plugin check {driver}")
                }),
                None => Err(format!(
                    "its name says that it needs the driver {driver}, and there is no such plugin. Add one, or rename the file"
                )),
            }),
        }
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

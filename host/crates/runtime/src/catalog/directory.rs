//! Which files the plugins directory holds, and whether they changed.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Kind, Loaders};

/// A file as one scan saw it.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct SeenFile {
    pub path: PathBuf,
    /// The inode, size and times of what the path leads to. None for a broken link.
    stamp: Option<[i64; 6]>,
}

/// A plugin's two files.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct PluginFiles {
    pub plugin: SeenFile,
    pub grant: Option<SeenFile>,
}

impl SeenFile {
    fn at(path: PathBuf) -> Self {
        let stamp = path.metadata().ok().map(|facts| {
            [
                facts.ino() as i64,
                facts.size() as i64,
                facts.mtime(),
                facts.mtime_nsec(),
                facts.ctime(),
                facts.ctime_nsec(),
            ]
        });
        Self { path, stamp }
    }
}

impl PluginFiles {
    pub fn of(plugin: &Path, loaders: &Loaders) -> Self {
        let grant = Some(grant_file_of(plugin, loaders)).filter(|grant| grant.symlink_metadata().is_ok());
        Self { plugin: SeenFile::at(plugin.to_owned()), grant: grant.map(SeenFile::at) }
    }

    /// Whether both last changed over two seconds ago, which is the coarsest tick of any file system's clock. A later
    /// change is then sure to show in their stamps.
    pub fn have_settled(&self) -> bool {
        let now = jiff::Timestamp::now().as_second();
        self.grant.iter().chain([&self.plugin]).all(|seen| seen.stamp.is_some_and(|[.., changed, _]| changed + 2 < now))
    }

    /// Whether both are still as they were seen.
    pub fn are_unchanged(&self) -> bool {
        self.grant.iter().chain([&self.plugin]).all(|seen| *seen == SeenFile::at(seen.path.clone()))
    }
}

/// Where a plugin's grant file belongs: beside it, with `.toml` in place of all that follows the plugin's name.
pub fn grant_file_of(plugin: &Path, loaders: &Loaders) -> PathBuf {
    let name = plugin.file_name().unwrap_or_default().to_string_lossy();
    let parts = loaders.identify_named(plugin).0.split('.').count();
    plugin.with_file_name(format!("{}.toml", Vec::from_iter(name.split('.').take(parts)).join(".")))
}

/// The plugins by their files' stems, in lower case. A second file with the same stem goes under its whole name,
/// which is no valid name, so it is reported.
pub fn scan(directory: &Path, loaders: &Loaders) -> Result<BTreeMap<String, PluginFiles>> {
    let entries = match directory.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", directory.display()))?;
    // Lower case first, since that is what Mortise itself writes.
    paths.sort_by(|left, right| right.cmp(left));
    let (mut found, mut grants) = (Vec::new(), BTreeMap::new());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.starts_with('.') {
            continue;
        }
        if let Some(stem) = name.strip_suffix(".toml") {
            grants.entry(stem.trim().to_owned()).or_insert(path);
        } else if let Some((stem, kind)) = loaders.identify(&path) {
            found.push((kind, stem, name, path));
        }
    }
    found.sort_by_key(|(kind, ..)| matches!(kind, Kind::Document { .. }));
    let mut plugins = BTreeMap::new();
    for (kind, stem, name, path) in found {
        let is_taken = plugins.contains_key(&stem);
        // A file such as `weather.cdx.json` beside `weather.wasm` only looks like a document.
        if !(is_taken && matches!(kind, Kind::Document { driver } if !plugins.contains_key(&*driver))) {
            plugins.insert(if is_taken { name } else { stem }, PluginFiles { plugin: SeenFile::at(path), grant: None });
        }
    }
    plugins.iter_mut().for_each(|(stem, files)| files.grant = grants.remove(stem).map(SeenFile::at));
    Ok(plugins)
}

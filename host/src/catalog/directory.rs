//! Which files the plugins directory holds, and whether they changed.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Seen {
    pub path: PathBuf,
    /// Of what the path leads to. None for a broken link.
    stamp: Option<[i64; 6]>,
}

/// A plugin's two files.
#[derive(Debug, Clone, PartialEq)]
pub struct Files {
    pub component: Seen,
    pub grant: Option<Seen>,
}

impl Seen {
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

impl Files {
    pub fn of(component: &Path) -> Self {
        let grant = Some(component.with_extension("toml")).filter(|grant| grant.exists());
        Self { component: Seen::at(component.to_owned()), grant: grant.map(Seen::at) }
    }

    /// Whether both are still as they were seen.
    pub fn are_unchanged(&self) -> bool {
        self.grant.iter().chain([&self.component]).all(|seen| *seen == Seen::at(seen.path.clone()))
    }
}

/// The plugins by their files' stems, in lower case. A second file with the same stem goes under its whole name,
/// which is no valid name, so it is reported.
pub fn scan(directory: &Path) -> Result<BTreeMap<String, Files>> {
    let entries = match directory.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    let mut paths: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", directory.display()))?;
    // Lower case first, since that is what Mortise itself writes.
    paths.sort_by(|left, right| right.cmp(left));
    let (mut plugins, mut grants) = (BTreeMap::new(), BTreeMap::new());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit_once('.').map(|(stem, extension)| (stem.trim(), extension)) {
            _ if name.starts_with('.') => {}
            Some((stem, "wasm")) => {
                let key = if plugins.contains_key(stem) { name.clone() } else { stem.to_owned() };
                plugins.insert(key, Files { component: Seen::at(path), grant: None });
            }
            Some((stem, "toml")) => _ = grants.entry(stem.to_owned()).or_insert(path),
            _ => {}
        }
    }
    plugins.iter_mut().for_each(|(stem, files)| files.grant = grants.remove(stem).map(Seen::at));
    Ok(plugins)
}

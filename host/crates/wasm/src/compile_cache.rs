//! Keeps compiled components on the disk. Wasmtime's own cache would run a damaged file, so this one checks each.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use home::{create_private_dir, mark_as_used, read_checked, write_checked};
use model::Digest;
use wasmtime::Engine;

use crate::function_cache::digest_of_functions;

/// Past this size, the files that were used longest ago are removed.
const MAX_BYTES: u64 = 2 << 30;

pub struct CompileCache {
    folder: PathBuf,
    /// A hash of Wasmtime's version and of the settings that compiled code depends on.
    engine: u64,
}

impl CompileCache {
    /// The folder must be one that only this user can write to. It holds native code, so whoever can write to it can run
    /// code in the host.
    pub fn open(cache: &Path, engine: &Engine) -> Result<Self> {
        let folder = cache.join("compiled");
        create_private_dir(&folder)?;
        for folder in [cache, &folder] {
            let facts = folder.metadata()?;
            let is_private = facts.uid() == rustix::process::geteuid().as_raw() && facts.mode() & 0o022 == 0;
            ensure!(
                is_private,
                "others can write to {}. Make it yours alone, or set MORTISE_CACHE_DIR",
                folder.display()
            );
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self { folder, engine: hasher.finish() })
    }

    pub fn get(&self, code: &Digest) -> Option<Vec<u8>> {
        let file = self.file_of(code);
        mark_as_used(&file).ok()?;
        let compiled = read_checked(&file);
        if compiled.is_none() {
            tracing::warn!("{} is damaged, so its plugin is compiled again.", file.display());
        }
        compiled
    }

    /// If this fails, as on a full disk, the plugin is only compiled again at the next start.
    pub fn put(&self, code: &Digest, compiled: &[u8]) {
        trim(&self.folder, MAX_BYTES.saturating_sub(compiled.len() as u64));
        if let Err(cause) = write_checked(&self.file_of(code), compiled) {
            tracing::warn!("Compiled code could not be kept in {}: {cause:#}", self.folder.display());
        }
    }

    /// Where the [functions](crate::function_cache) of this component are kept, unless they are not worth keeping.
    pub fn file_for_functions(&self, component: &[u8]) -> Option<PathBuf> {
        let file = self.file_of(&digest_of_functions(component)?).with_extension("functions");
        let _ = mark_as_used(&file);
        Some(file)
    }

    fn file_of(&self, code: &Digest) -> PathBuf {
        self.folder.join(format!("{}-{:016x}", code.hex(), self.engine))
    }
}

fn trim(folder: &Path, most: u64) {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let files =
        entries.filter_map(|entry| Some((entry.metadata().ok().filter(|facts| facts.is_file())?, entry.path())));
    let (mut files, mut kept) = (Vec::from_iter(files), 0);
    files.sort_by_key(|(facts, _)| std::cmp::Reverse(facts.modified().ok()));
    for (facts, file) in files {
        kept += facts.len();
        if kept > most {
            let _ = std::fs::remove_file(file);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_files_that_were_used_last_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let files = [2, 0, 1].map(|used| {
            let path = folder.path().join(used.to_string());
            let file = File::create(&path).unwrap();
            file.set_len(10)
                .and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(used)))
                .unwrap();
            path
        });
        trim(folder.path(), 25);
        assert_eq!(files.map(|file| file.exists()), [true, false, true]);
    }
}

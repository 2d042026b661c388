//! The `storage` import: a file for each value, in a folder for each owner. All of it may be deleted at any time.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use home::{Home, create_private_dir, write_atomically};
use model::{Code, Digest, Failure, Limits, Owner, Size};
use parking_lot::Mutex;

use crate::imports::Storage;

/// The least that a value counts for, so that the quota bounds the number of files too.
const MIN_COUNTED_BYTES: u64 = 4096;

pub struct StorageImport {
    /// None for a file that is only tried. It must not see or change what the installed plugin of its name stored.
    folder: Option<PathBuf>,
    quota: Size,
    /// The largest value. The host holds a value whole, so it is bounded as the sandbox's own memory is.
    max_value: Size,
    /// The parts of the next value.
    staged: Mutex<Vec<u8>>,
}

impl StorageImport {
    pub fn new(home: &Home, owner: &Owner, limits: Limits, is_installed: bool) -> Self {
        let (Owner { tenant, plugin, connection: _ }, quota) = (owner, limits.storage);
        let folder = (is_installed && quota.0 > 0).then(|| home.storage_of(tenant).join(&**plugin));
        Self { folder, quota, max_value: Size(quota.0.min(limits.memory.0)), staged: Mutex::default() }
    }

    fn file(&self, key: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(Digest::of(key.as_bytes()).hex()))
    }
}

#[async_trait]
impl Storage for StorageImport {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        let Some(file) = self.file(key) else { return Ok(None) };
        on_disk(move || match fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read?)),
        })
        .await
    }

    fn stage(&self, part: Vec<u8>) -> Result<(), Failure> {
        let mut staged = self.staged.lock();
        if counted((staged.len() + part.len()) as u64) > self.max_value.0 {
            *staged = Vec::new();
            let message = format!(
                "A value in storage may be {}, the lesser of `limits.storage` and `limits.memory`.",
                self.max_value
            );
            return Err(Failure::new(Code::StorageLimit, message));
        }
        staged.extend_from_slice(&part);
        Ok(())
    }

    async fn set(&self, key: &str, last_part: Vec<u8>) -> Result<(), Failure> {
        self.stage(last_part)?;
        let (value, quota) = (std::mem::take(&mut *self.staged.lock()), self.quota.0);
        let Some(file) = self.file(key) else { return Ok(()) };
        on_disk(move || write_within(&file, &value, quota)).await
    }
}

/// Writes a value, and removes the oldest others in its folder until all fit in `quota`.
fn write_within(file: &Path, value: &[u8], quota: u64) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private_dir(folder)?;
    // Writers take turns, in other processes too, so that two cannot both take the last of the quota.
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    let describe =
        |entry: fs::DirEntry| entry.metadata().and_then(|it| Ok((it.modified()?, it.len(), entry.path()))).ok();
    let mut others =
        Vec::from_iter(fs::read_dir(folder)?.flatten().filter_map(describe).filter(|(.., path)| path != file));
    others.sort();
    let mut used = counted(value.len() as u64);
    for (_, size, path) in others.into_iter().rev() {
        used += counted(size);
        if used > quota {
            fs::remove_file(path)?;
        }
    }
    write_atomically(file, value, 0o600)
}

fn counted(bytes: u64) -> u64 {
    bytes.max(MIN_COUNTED_BYTES)
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T, Failure> {
    let done = tokio::task::spawn_blocking(work).await.map_err(Into::into).flatten();
    done.map_err(|cause| Failure::internal(Code::Unavailable, "The plugin's storage could not be reached", cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn storage(folder: &Path, quota: u64) -> StorageImport {
        StorageImport {
            folder: Some(folder.into()),
            quota: Size(quota),
            max_value: Size(quota),
            staged: Mutex::default(),
        }
    }

    #[tokio::test]
    async fn the_oldest_values_make_way_and_one_over_the_quota_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let storage = storage(folder.path(), 20_000);
        for (seconds, key) in [(1, "a"), (2, "../b"), (3, "c")] {
            storage.stage(vec![1; 4000]).unwrap();
            storage.set(key, vec![2; 4000]).await.unwrap();
            let written = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            fs::File::open(storage.file(key).unwrap()).unwrap().set_modified(written).unwrap();
        }
        let whole = Some([vec![1; 4000], vec![2; 4000]].concat());
        assert_eq!(storage.get("a").await.unwrap(), None);
        assert_eq!(storage.get("../b").await.unwrap(), whole);

        storage.stage(vec![0; 20_000]).unwrap();
        assert_eq!(storage.set("c", vec![0]).await.unwrap_err().code, Code::StorageLimit);
        assert_eq!(storage.get("c").await.unwrap(), whole);
        storage.set("c", vec![3]).await.unwrap();
        assert_eq!(storage.get("c").await.unwrap(), Some(vec![3]));
    }

    #[test]
    fn a_value_is_bounded_by_the_sandboxs_memory_too() {
        let home =
            Home { root: "/".into(), plugins: "/".into(), cache: "/".into(), settings: model::Settings::default() };
        let owner = crate::testing::principal(true, None).owner(&"probe".parse().unwrap());
        let limits = Limits { storage: Size::mib(1), memory: Size(5000), ..Limits::default() };
        let storage = StorageImport::new(&home, &owner, limits, false);
        assert_eq!([storage.stage(vec![0; 5000]).is_ok(), storage.stage(vec![0]).is_ok()], [true, false]);
    }

    #[tokio::test]
    async fn without_a_quota_not_even_an_empty_value_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(storage(folder.path(), 0).set("a", Vec::new()).await.unwrap_err().code, Code::StorageLimit);
    }
}

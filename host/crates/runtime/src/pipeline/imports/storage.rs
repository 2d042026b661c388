//! The `storage` import: a file for each value, in a folder for each owner. All of it may be deleted at any time.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use home::{Home, create_private_dir, remove_folder, write_atomically};
use model::{Code, Digest, Failure, Limits, Owner, Size};
use parking_lot::Mutex;
use store::{Connections, Tenants};
use tokio_util::task::TaskTracker;

use crate::imports::Storage;

/// The least that a value counts for, so that the quota bounds the number of files too.
const MIN_COUNTED_BYTES: u64 = 4096;

pub struct StorageImport {
    /// None for a file that is only tried. It must not see or change what the installed plugin of its name stored.
    folder: Option<StorageFolder>,
    quota: Size,
    /// The largest value. The host holds a value whole, so it is bounded as the sandbox's own memory is.
    max_value: Size,
    /// The parts of the next value.
    staged: Mutex<Vec<u8>>,
}

/// Where one plugin keeps its values for one tenant.
#[derive(Clone)]
pub struct StorageFolder {
    path: PathBuf,
    /// The tenant's folder, which holds this one.
    tenants_path: PathBuf,
    owner: Owner,
    tenants: Tenants,
    connections: Connections,
    work: TaskTracker,
}

impl StorageImport {
    pub fn new(folder: Option<StorageFolder>, limits: Limits) -> Self {
        let quota = limits.storage;
        Self { folder, quota, max_value: Size(quota.0.min(limits.memory.0)), staged: Mutex::default() }
    }
}

impl StorageFolder {
    pub fn new(home: &Home, owner: &Owner, (tenants, connections): (Tenants, Connections), work: TaskTracker) -> Self {
        let tenants_path = home.storage_of(&owner.tenant);
        Self {
            path: tenants_path.join(owner.folder_name()),
            tenants_path,
            owner: owner.clone(),
            tenants,
            connections,
            work,
        }
    }

    /// Writes a value, and deletes the folder of a tenant or a user who is gone by then. A removal commits before it
    /// deletes that folder. So either this sees the removal, or the removal sees what this wrote.
    async fn write(self, file: PathBuf, value: Vec<u8>, quota: u64) -> Result<()> {
        let written = on_disk(move || write_within(&file, &value, quota)).await;
        if let Some(user) = &self.owner.user
            && !self.connections.has_user(&self.owner.tenant, user).await?
        {
            let path = self.path.clone();
            on_disk(move || remove_folder(&path)).await?;
        }
        if self.tenants.exists(&self.owner.tenant).await? {
            return written;
        }
        on_disk(move || remove_folder(&self.tenants_path)).await
    }
}

#[async_trait]
impl Storage for StorageImport {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        let Some(file) = self.folder.as_ref().map(|folder| file_of(&folder.path, key)) else { return Ok(None) };
        let read = move || match fs::read(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read?)),
        };
        on_disk(read).await.map_err(unreachable_storage)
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
        let Some(folder) = &self.folder else { return Ok(()) };
        // It is a task of its own, so that a call which is cancelled cannot leave the write without its check.
        let write = folder.work.spawn(folder.clone().write(file_of(&folder.path, key), value, quota));
        write.await.map_err(Into::into).flatten().map_err(unreachable_storage)
    }
}

fn file_of(folder: &Path, key: &str) -> PathBuf {
    folder.join(Digest::of(key.as_bytes()).hex())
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

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn unreachable_storage(cause: anyhow::Error) -> Failure {
    Failure::internal(Code::Unavailable, "The plugin's storage could not be reached", cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_values_make_way() {
        let folder = tempfile::tempdir().unwrap();
        let file = |key| file_of(folder.path(), key);
        for (seconds, key) in [(1, "a"), (2, "../b"), (3, "c")] {
            write_within(&file(key), &[1; 8000], 20_000).unwrap();
            let written = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            fs::File::open(file(key)).unwrap().set_modified(written).unwrap();
        }
        write_within(&file("c"), &[3], 20_000).unwrap();
        assert_eq!(["a", "../b", "c"].map(|key| fs::read(file(key)).ok()), [None, Some(vec![1; 8000]), Some(vec![3])]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }

    #[tokio::test]
    async fn a_value_is_bounded_by_the_quota_and_by_the_sandboxs_memory() {
        for (storage, memory) in [(Size(5000), Size::mib(1)), (Size::mib(1), Size(5000))] {
            let storage = StorageImport::new(None, Limits { storage, memory, ..Limits::default() });
            storage.stage(vec![0; 5000]).unwrap();
            assert_eq!(storage.set("a", vec![0]).await.unwrap_err().code, Code::StorageLimit);
            // The refusal has dropped the parts.
            storage.set("a", vec![0; 5000]).await.unwrap();
        }
    }

    #[tokio::test]
    async fn without_a_quota_not_even_an_empty_value_is_kept() {
        let storage = StorageImport::new(None, Limits { storage: Size(0), ..Limits::default() });
        assert_eq!(storage.set("a", Vec::new()).await.unwrap_err().code, Code::StorageLimit);
    }
}

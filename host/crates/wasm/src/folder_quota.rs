//! Keeps a plugin from filling the disk through the folders that it may write to.
//!
//! WASI has no quota, so its functions that take room are replaced with ones that count it first. The count only rises.
//! The folders are measured anew before a write is refused, which is when removed and overwritten files are noticed.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use model::{Access, Code, Failure, Size};
use parking_lot::Mutex;
use runtime::{Mount, off_serving_threads};
use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Descriptor, DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, OutputStream, Pollable, StreamError, StreamResult};

use crate::state::State;

/// The exact name under which Wasmtime links it. A test fails if that changes.
const INTERFACE: &str = "wasi:filesystem/types@0.2.12";
/// The least that a file, a folder or a write at a new place takes of a disk.
const BLOCK: u64 = 4096;
/// How long a measurement is trusted, since other processes may write there too.
const TRUSTED_FOR: Duration = Duration::from_secs(60);

type File = Resource<Descriptor>;
type Store<'a> = StoreContextMut<'a, State>;

pub struct FolderQuota {
    limit: Size,
    /// For each tenant's folders of one plugin: the most that they can hold now, and when they were measured.
    sizes: Mutex<HashMap<Vec<PathBuf>, (u64, Instant)>>,
}

/// What one sandbox has written.
pub struct Writes {
    /// The writable folders that are the tenant's and the plugin's own, as a workspace is not.
    folders: Vec<PathBuf>,
    bytes: AtomicU64,
}

/// Counts one sandbox's writes against the quota.
struct Counter(Arc<FolderQuota>, Option<Arc<Writes>>);

struct CountedStream {
    inner: DynOutputStream,
    counter: Counter,
}

impl Writes {
    /// None if none of the mounts can be written to.
    pub fn to(mounts: &[Mount]) -> Option<Arc<Self>> {
        let writable = || mounts.iter().filter(|mount| mount.access == Access::Write);
        let folders = writable().filter(|mount| !mount.is_workspace).map(|mount| mount.folder.clone()).collect();
        writable().next().map(|_| Arc::new(Self { folders, bytes: AtomicU64::new(0) }))
    }
}

impl FolderQuota {
    pub fn link(linker: &mut Linker<State>, limit: Size) -> Result<()> {
        let quota = Arc::new(Self { limit, sizes: Mutex::default() });
        let counter = move |store: &Store<'_>| Counter(quota.clone(), store.data().writes.clone());
        let mut types = linker.allow_shadowing(true).instance(INTERFACE)?;

        let of = counter.clone();
        types.func_wrap("[method]descriptor.write-via-stream", move |mut store, (file, offset): (File, u64)| {
            let stream = store.data_mut().filesystem().write_via_stream(file, offset);
            of(&store).wrap(store.data_mut(), stream)
        })?;
        let of = counter.clone();
        types.func_wrap("[method]descriptor.append-via-stream", move |mut store, (file,): (File,)| {
            let stream = store.data_mut().filesystem().append_via_stream(file);
            of(&store).wrap(store.data_mut(), stream)
        })?;

        /// Replaces a function with one that first counts so many bytes.
        macro_rules! counted {
            ($name:literal, $method:ident($($argument:ident: $type:ty),*), $bytes:expr) => {
                let of = counter.clone();
                types.func_wrap_async(concat!("[method]descriptor.", $name), move |mut store, ($($argument,)*): ($($type,)*)| {
                    let counted = of(&store).count($bytes);
                    Box::new(async move {
                        counted?;
                        for_guest(store.data_mut().filesystem().$method($($argument),*).await)
                    })
                })?;
            };
        }
        counted!("write", write(file: File, bytes: Vec<u8>, offset: u64), BLOCK.max(bytes.len() as u64));
        counted!("create-directory-at", create_directory_at(folder: File, path: String), BLOCK);
        counted!("symlink-at", symlink_at(folder: File, target: String, path: String), BLOCK);
        counted!("link-at", link_at(folder: File, flags: PathFlags, old: String, new_folder: File, new: String), BLOCK);

        type Opening = (File, PathFlags, String, OpenFlags, DescriptorFlags);
        types.func_wrap_async(
            "[method]descriptor.open-at",
            move |mut store, (folder, links, path, how, access): Opening| {
                let counter = counter(&store);
                Box::new(async move {
                    let opened = store.data_mut().filesystem().open_at(folder, links, path, how, access).await;
                    // It is counted afterwards, so that a file in a full folder can still be replaced with a shorter one.
                    if opened.is_ok() && how.contains(OpenFlags::CREATE) {
                        counter.count(BLOCK)?;
                    }
                    for_guest(opened)
                })
            },
        )?;
        linker.allow_shadowing(false);
        Ok(())
    }

    fn count(&self, writes: &Writes, bytes: u64) -> Result<(), Failure> {
        let over = |what: &str| {
            Failure::new(Code::StorageLimit, format!("{what} {}. The operator can raise `tenant.folder`.", self.limit))
        };
        // This also bounds a workspace, and files that are removed but still open.
        if writes.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > self.limit.0 {
            return Err(over("In one call, the plugin wrote over"));
        }
        let fits = |size: u64| size.saturating_add(bytes) <= self.limit.0;
        match self.sizes.lock().get_mut(&writes.folders) {
            Some((size, measured)) if fits(*size) && measured.elapsed() < TRUSTED_FOR => {
                *size += bytes;
                return Ok(());
            }
            _ if writes.folders.is_empty() => return Ok(()),
            _ => {}
        }
        let size = off_serving_threads(true, || measure(writes.folders.clone()));
        self.sizes.lock().insert(writes.folders.clone(), (size.saturating_add(bytes), Instant::now()));
        if fits(size) { Ok(()) } else { Err(over("The plugin's folder for this tenant would hold over")) }
    }
}

impl Counter {
    /// The error stops the plugin, since WASI's own code for it would not tell its caller which limit to raise.
    fn count(&self, bytes: u64) -> Result<()> {
        Ok(self.1.iter().try_for_each(|writes| self.0.count(writes, bytes))?)
    }

    fn wrap(
        self,
        state: &mut State,
        stream: FsResult<Resource<DynOutputStream>>,
    ) -> Result<(Result<Resource<DynOutputStream>, ErrorCode>,)> {
        let stream = match stream {
            Ok(stream) => stream,
            refused => return for_guest(refused),
        };
        self.count(BLOCK)?;
        let counted: DynOutputStream = Box::new(CountedStream { inner: state.table.delete(stream)?, counter: self });
        Ok((Ok(state.table.push(counted)?),))
    }
}

#[async_trait]
impl OutputStream for CountedStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.counter.count(bytes.len() as u64).map_err(StreamError::Trap)?;
        self.inner.write(bytes)
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.counter.count(bytes.len() as u64).map_err(StreamError::Trap)?;
        self.inner.blocking_write_and_flush(bytes).await
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.inner.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.inner.check_write()
    }

    async fn cancel(&mut self) {
        self.inner.cancel().await;
    }
}

#[async_trait]
impl Pollable for CountedStream {
    async fn ready(&mut self) {
        self.inner.ready().await;
    }
}

fn for_guest<T>(result: FsResult<T>) -> Result<(Result<T, ErrorCode>,)> {
    Ok((match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}

/// The room that everything within these folders takes. Links are not followed.
fn measure(mut folders: Vec<PathBuf>) -> u64 {
    let mut size = 0;
    while let Some(folder) = folders.pop() {
        let entries = match folder.read_dir() {
            // Folders that are nested too deeply to be measured could hold anything.
            Err(error) if error.kind() == ErrorKind::InvalidFilename => return u64::MAX,
            entries => entries.into_iter().flatten().flatten(),
        };
        for (facts, entry) in entries.filter_map(|entry| Some((entry.metadata().ok()?, entry))) {
            size += BLOCK.max(facts.blocks() * 512);
            folders.extend(facts.is_dir().then(|| entry.path()));
        }
    }
    size
}

//! The `files` interface: many reads of the mounted folders in one trip to a blocking thread.
//!
//! Paths are opened with `cap-primitives`, as WASI's are, so neither `..` nor a link leads out of a mount.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_primitives::fs::{self, DirEntry, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use runtime::Mount;
use rustix::fs::OFlags;

use crate::bindings::files::{self, Entry, Kind, Problem};
use crate::state::State;

/// A batch ends once it has this many bytes or paths. That bounds the host's memory, and the work that goes on after a
/// call was cancelled.
const MAX_BATCH_BYTES: usize = 16 << 20;
const MAX_BATCH_PATHS: usize = 1024;
/// How many entries one folder may have.
const MAX_ENTRIES: usize = 500_000;
/// How long ago a file must have changed to get a stamp. It is the coarsest tick of any file system's clock.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// A sandbox's mounts, each with the path at which the plugin sees it.
#[derive(Clone, Default)]
pub struct OpenMounts(Option<Arc<[(PathBuf, File)]>>);

impl OpenMounts {
    pub fn open(mounts: &[Mount]) -> io::Result<Self> {
        let open = |mount: &Mount| Ok((PathBuf::from(&mount.seen_as), File::open(&mount.folder)?));
        mounts.iter().map(open).collect::<io::Result<_>>().map(Some).map(Self)
    }

    /// The deepest mount that holds `path`, and the path within it.
    fn locate<'p>(&self, path: &'p str) -> io::Result<(&File, &'p Path)> {
        let mounts = self.0.as_deref().unwrap_or_default().iter();
        let holders =
            mounts.filter_map(|(seen_as, folder)| Some((folder, Path::new(path).strip_prefix(seen_as).ok()?)));
        let (folder, inner) =
            holders.min_by_key(|(_, inner)| inner.as_os_str().len()).ok_or(ErrorKind::PermissionDenied)?;
        Ok((folder, if inner.as_os_str().is_empty() { Path::new(".") } else { inner }))
    }

    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        let ((folder, inner), mut entries) = (self.locate(path)?, Vec::new());
        // The clock is read before any file is looked at, so that no change can fall between the two.
        let settled_before =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(SETTLING_TIME);
        for entry in fs::read_dir(folder, inner)? {
            entries.push(describe(&entry?, settled_before));
            if entries.len() > MAX_ENTRIES {
                return Err(ErrorKind::FileTooLarge.into());
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        let (folder, inner) = self.locate(path)?;
        // Opening a pipe would otherwise wait for a writer.
        let file = fs::open(folder, inner, OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32))?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(ErrorKind::IsADirectory.into());
        } else if metadata.len() > limit {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }
}

impl files::Host for State {
    async fn list_folders(&mut self, folders: Vec<String>) -> wasmtime::Result<Vec<Result<Vec<Entry>, Problem>>> {
        let mounts = self.mounts.clone();
        in_one_batch(folders, move |folder| mounts.list(folder)).await
    }

    async fn read_files(&mut self, paths: Vec<String>, limit: u64) -> wasmtime::Result<Vec<Result<Vec<u8>, Problem>>> {
        let (mounts, limit) = (self.mounts.clone(), limit.min(self.outside.limits.memory.0));
        in_one_batch(paths, move |path| mounts.read(path, limit)).await
    }
}

/// The answers for the first of `paths`, and for as many more as fit in a batch.
async fn in_one_batch<T: Send + 'static>(
    paths: Vec<String>,
    answer: impl Fn(&str) -> io::Result<Vec<T>> + Send + 'static,
) -> wasmtime::Result<Vec<Result<Vec<T>, Problem>>> {
    let work = move || {
        let mut bytes = 0;
        let next = |path: &String| {
            let answer = (bytes < MAX_BATCH_BYTES).then(|| answer(path))?;
            bytes += answer.as_deref().map_or(0, size_of_val);
            Some(answer.map_err(problem))
        };
        paths.iter().take(MAX_BATCH_PATHS).map_while(next).collect()
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// A file that cannot be looked at is listed without a stamp.
fn describe(entry: &DirEntry, settled_before: Duration) -> Entry {
    let listed = entry.file_type().ok();
    // Some file systems do not give the kind with the name.
    let metadata = listed.is_none_or(|it| !it.is_dir() && !it.is_symlink()).then(|| entry.metadata().ok()).flatten();
    let kind = match metadata.as_ref().map(Metadata::file_type).or(listed) {
        Some(it) if it.is_file() => Kind::File,
        Some(it) if it.is_dir() => Kind::Folder,
        Some(it) if it.is_symlink() => Kind::Link,
        _ => Kind::Other,
    };
    let file = metadata.as_ref().filter(|_| kind == Kind::File);
    Entry {
        name: entry.file_name().to_string_lossy().into_owned(),
        kind,
        size: file.map_or(0, Metadata::len),
        is_executable: file.is_some_and(|it| it.mode() & 0o100 != 0),
        stamp: file.and_then(|it| stamp(it, settled_before)),
    }
}

/// A program can set a file's modification time back, but not the time of its last change of status.
fn stamp(file: &Metadata, settled_before: Duration) -> Option<u64> {
    let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    let mut hasher = DefaultHasher::new();
    (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec(), changed).hash(&mut hasher);
    (!changed.is_zero() && changed < settled_before).then(|| hasher.finish())
}

fn problem(error: io::Error) -> Problem {
    match error.kind() {
        ErrorKind::NotFound => Problem::NotFound,
        ErrorKind::PermissionDenied => Problem::Denied,
        ErrorKind::FileTooLarge => Problem::TooLarge,
        ErrorKind::IsADirectory | ErrorKind::NotADirectory => Problem::WrongKind,
        _ => Problem::Other,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use model::Access;

    use super::*;

    /// A folder `inside` that is mounted at `/ws`, beside a file `secret`.
    fn mounted() -> (tempfile::TempDir, OpenMounts) {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("inside");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(root.path().join("secret"), "secret").unwrap();
        std::fs::write(folder.join("a"), "four").unwrap();
        (
            root,
            OpenMounts::open(&[Mount { folder, seen_as: "/ws".into(), access: Access::Read, is_workspace: true }])
                .unwrap(),
        )
    }

    #[test]
    fn only_regular_files_inside_a_mount_are_read() {
        let (root, mounts) = mounted();
        for (link, target) in [("near", "a".into()), ("up", "..".into()), ("far", root.path().join("secret"))] {
            symlink::<PathBuf, _>(target, root.path().join("inside").join(link)).unwrap();
        }
        assert!(std::process::Command::new("mkfifo").arg(root.path().join("inside/pipe")).status().unwrap().success());
        for (path, limit, expected) in [
            ("/ws/a", 4, Ok(4)),
            ("/ws/near", 4, Ok(4)),
            ("/ws/a", 3, Err(Problem::TooLarge)),
            ("/ws/gone", 9, Err(Problem::NotFound)),
            ("/ws/pipe", 9, Err(Problem::WrongKind)),
            ("/ws/../secret", 9, Err(Problem::Denied)),
            ("/ws/up/secret", 9, Err(Problem::Denied)),
            ("/ws/far", 9, Err(Problem::Denied)),
            (root.path().join("secret").to_str().unwrap(), 9, Err(Problem::Denied)),
        ] {
            assert_eq!(mounts.read(path, limit).map(|bytes| bytes.len()).map_err(problem), expected, "{path}");
        }
        assert_eq!(mounts.list("/ws").unwrap().len(), 5);
        for (mounts, path) in [(&mounts, "/ws/up"), (&mounts, "/ws/.."), (&OpenMounts::default(), "/ws")] {
            assert_eq!(mounts.list(path).err().map(problem), Some(Problem::Denied), "{path}");
        }
    }

    #[test]
    fn a_file_that_has_just_changed_has_no_stamp() {
        let (root, mounts) = mounted();
        let metadata = Metadata::from_file(&File::open(root.path().join("inside/a")).unwrap()).unwrap();
        let changed = Duration::from_secs(metadata.ctime() as u64);
        assert!(stamp(&metadata, changed).is_none() && stamp(&metadata, changed + Duration::from_secs(1)).is_some());
        assert_eq!(mounts.list("/ws").unwrap()[0].size, 4);
    }
}

//! The workspace as a tree of names: what exists, what is ignored, and where an import leads.

mod packages;
mod resolver;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::AnalysisError;
pub(crate) use resolver::Resolver;
pub(crate) use walk::{FileWalk, MAX_ENTRIES};

/// The largest file that is read. A larger file is generated code, and a syntax tree takes ten times a file's size.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// How many symbolic links one path may pass through. Linux allows as many.
const MAX_LINKS: u32 = 40;

/// Read access to the workspace. Every path is absolute.
pub trait FileSystem: Send + Sync + 'static {
    /// The workspace's folder. The analysis asks for no path outside it.
    fn root(&self) -> &Path;
    /// A file's bytes, or `FileTooLarge` if it has more than `limit`.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;
    /// The entries of a folder, without pipes, sockets and devices.
    fn list(&self, folder: &Path) -> io::Result<Vec<(String, EntryKind)>>;
    /// Where a symbolic link points.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;
}

/// What a folder's entry is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
}

type FolderListing = Arc<BTreeMap<String, EntryKind>>;

/// The workspace's files and folders. Each folder is listed once, and every test for a file's existence reads that
/// listing. Resolving one import makes a dozen such tests, and each would otherwise be a call to the host.
pub(crate) struct FileTree {
    files: Box<dyn FileSystem>,
    listings: Mutex<FxHashMap<OsString, FolderListing>>,
    walk: OnceLock<FileWalk>,
}

impl FileTree {
    pub fn new(files: impl FileSystem) -> Self {
        Self { files: Box::new(files), listings: Mutex::default(), walk: OnceLock::new() }
    }

    pub fn root(&self) -> &Path {
        self.files.root()
    }

    /// Every file of the project.
    pub fn walk(&self) -> &FileWalk {
        self.walk.get_or_init(|| FileWalk::new(self))
    }

    /// The real path of the file that a caller named.
    pub fn locate(&self, given: &str) -> Result<PathBuf, AnalysisError> {
        let root = self.root().display();
        let Some(path) = self.real_path(&self.root().join(given.trim())) else {
            let message = format!(
                "{given} leads outside the workspace {root}, or through an absolute link. Name a file inside it."
            );
            return Err(AnalysisError::new("outside_workspace", message));
        };
        match self.kind(&path) {
            Some(EntryKind::File) => Ok(path),
            Some(_) => Err(AnalysisError::new("not_a_file", format!("{given} is a folder. Name a file in it."))),
            None => {
                let message = format!("File not found: {given}. A path is absolute, or relative to {root}.");
                Err(AnalysisError::new("file_not_found", message))
            }
        }
    }

    /// A file's text, without its byte order mark.
    pub fn text(&self, path: &Path) -> Result<String, AnalysisError> {
        let refuse = |code, cause: String| AnalysisError::new(code, format!("{} {cause}", path.display()));
        let bytes = self.files.read(path, MAX_FILE_BYTES).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                let cause = format!("is over the limit of {} MiB. Split it, or name its source.", MAX_FILE_BYTES >> 20);
                refuse("file_too_large", cause)
            }
            _ => refuse("unreadable_file", format!("cannot be read: {error}")),
        })?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // Source code may hold a NUL in a string, so only a first line that has one marks a file as binary.
        if text.lines().next().is_some_and(|line| line.contains('\0')) || text.contains("\0\0") {
            return Err(refuse("binary_file", "is a binary file. Name a source file.".into()));
        }
        Ok(text.into_owned())
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.kind(path) == Some(EntryKind::File)
    }

    /// The closest `name` in a folder above `path`, within the workspace.
    pub fn nearest(&self, path: &Path, name: &str) -> Option<PathBuf> {
        path.ancestors().skip(1).map(|folder| folder.join(name)).find(|candidate| self.kind(candidate).is_some())
    }

    /// The kind of entry at `path`, once links are followed.
    fn kind(&self, path: &Path) -> Option<EntryKind> {
        match self.entry(path)? {
            EntryKind::Link => self.entry(&self.real_path(path)?),
            kind => Some(kind),
        }
    }

    /// The kind of entry at `path`, without following a link at its end. Folders above the workspace count as existing.
    fn entry(&self, path: &Path) -> Option<EntryKind> {
        if self.root().starts_with(path) {
            return Some(EntryKind::Folder);
        }
        self.listing(path.parent()?).get(path.file_name()?.to_str()?).copied()
    }

    fn listing(&self, folder: &Path) -> FolderListing {
        if let Some(listing) = self.listings().get(folder.as_os_str()) {
            return listing.clone();
        }
        let exists = folder.starts_with(self.root()) && self.kind(folder) == Some(EntryKind::Folder);
        let entries = if exists { self.files.list(folder).unwrap_or_default() } else { Vec::new() };
        let listing = Arc::new(BTreeMap::from_iter(entries));
        self.listings().insert(folder.into(), listing.clone());
        listing
    }

    fn listings(&self) -> MutexGuard<'_, FxHashMap<OsString, FolderListing>> {
        self.listings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `path` without links, `.` and `..`, if that is inside the workspace.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.follow(PathBuf::new(), path, &mut 0).filter(|real| real.starts_with(self.root()))
    }

    /// Appends `rest` to `real`, and replaces each link on the way with its target. `links` counts the links passed.
    fn follow(&self, mut real: PathBuf, rest: &Path, links: &mut u32) -> Option<PathBuf> {
        for component in rest.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = real.pop(),
                _ => real.push(component),
            }
            if self.entry(&real) == Some(EntryKind::Link) {
                *links += 1;
                let target = self.files.read_link(&real).ok().filter(|_| *links <= MAX_LINKS)?;
                real.pop();
                real = self.follow(real, &target, links)?;
            }
        }
        Some(real)
    }
}

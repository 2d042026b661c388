//! Granted files, by absolute path. `std::fs` does not work on `wasm32-unknown-unknown`; these do, and natively too.
//!
//! A path that leaves its mount, by `..` or by a link, gives `PermissionDenied`. So does any link with an absolute target.

use std::{
    io::Result,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::sys::files;

/// What a path names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A pipe, a socket or a device.
    Other,
}

/// Facts about a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The kind of file.
    pub kind: Kind,
    /// Its size in bytes.
    pub len: u64,
    /// When it was last modified, since the Unix epoch.
    pub modified: Duration,
}

/// One name in a folder.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name, without the folder's path.
    pub name: String,
    /// The kind of file. A link is not followed.
    pub kind: Kind,
}

/// One name in a folder, as [`list_folders`] gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StampedEntry {
    /// The name, without the folder's path.
    pub name: String,
    /// The kind of file. A link is not followed.
    pub kind: Kind,
    /// A regular file's size in bytes.
    pub len: u64,
    /// Whether a regular file's owner may run it.
    pub is_executable: bool,
    /// A number that changes whenever a regular file's contents do, even if its size and modification time are kept. A
    /// file that changed in the last two seconds has none, and in a native test no file has one.
    pub stamp: Option<u64>,
}

/// Each folder's entries, in no order. This takes one call to the host, where [`read_dir`] takes one for each entry.
pub fn list_folders(folders: &[&Path]) -> Vec<Result<Vec<StampedEntry>>> {
    files::list_folders(folders)
}

/// Each regular file's bytes, or `FileTooLarge` for one that has more than `limit`. This takes one call to the host for
/// many files.
pub fn read_files(paths: &[&Path], limit: u64) -> Vec<Result<Vec<u8>>> {
    files::read_files(paths, limit)
}

/// A file's bytes.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    files::read(path.as_ref())
}

/// A regular file's bytes, or `FileTooLarge` if it has more than `limit`. On many small files this takes half the
/// calls to the host that [`metadata`] and [`read`] do.
pub fn read_up_to(path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
    files::read_up_to(path.as_ref(), limit)
}

/// Creates or replaces a file.
pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    files::write(path.as_ref(), bytes.as_ref())
}

/// Creates one folder.
pub fn create_dir(path: impl AsRef<Path>) -> Result<()> {
    files::create_dir(path.as_ref())
}

/// Removes a file.
pub fn remove_file(path: impl AsRef<Path>) -> Result<()> {
    files::remove_file(path.as_ref())
}

/// A folder's entries, sorted by name.
pub fn read_dir(path: impl AsRef<Path>) -> Result<Vec<Entry>> {
    let mut entries = files::read_dir(path.as_ref())?;
    entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    Ok(entries)
}

/// Facts about what a path leads to.
pub fn metadata(path: impl AsRef<Path>) -> Result<Metadata> {
    files::metadata(path.as_ref(), true)
}

/// Facts about a path, without following a link at its end.
pub fn symlink_metadata(path: impl AsRef<Path>) -> Result<Metadata> {
    files::metadata(path.as_ref(), false)
}

/// A link's target, as written.
pub fn read_link(path: impl AsRef<Path>) -> Result<PathBuf> {
    files::read_link(path.as_ref())
}

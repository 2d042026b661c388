//! [`crate::fs`] over the real file system, for native tests.

pub use std::fs::{create_dir, read, read_link, remove_file, write};
use std::{
    fs,
    io::{ErrorKind, Result},
    path::Path,
};

use crate::fs::{Entry, Kind, Metadata, StampedEntry};

pub fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    if fs::metadata(path)?.len() > limit { Err(ErrorKind::FileTooLarge.into()) } else { read(path) }
}

pub fn read_files(paths: &[&Path], limit: u64) -> Vec<Result<Vec<u8>>> {
    paths.iter().map(|path| read_up_to(path, limit)).collect()
}

pub fn list_folders(folders: &[&Path]) -> Vec<Result<Vec<StampedEntry>>> {
    let describe = |folder: &Path, Entry { name, kind }| {
        let metadata = fs::symlink_metadata(folder.join(&name))?;
        #[cfg(unix)]
        let is_executable = kind == Kind::File && std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
        #[cfg(not(unix))]
        let is_executable = false;
        Ok(StampedEntry { name, kind, len: metadata.len(), is_executable, stamp: None })
    };
    folders.iter().map(|folder| read_dir(folder)?.into_iter().map(|entry| describe(folder, entry)).collect()).collect()
}

pub fn read_dir(path: &Path) -> Result<Vec<Entry>> {
    let describe = |entry: fs::DirEntry| {
        Ok(Entry { name: entry.file_name().to_string_lossy().into_owned(), kind: kind(entry.file_type()?) })
    };
    fs::read_dir(path)?.map(|entry| describe(entry?)).collect()
}

pub fn metadata(path: &Path, follow: bool) -> Result<Metadata> {
    let metadata = if follow { fs::metadata(path) } else { fs::symlink_metadata(path) }?;
    let modified = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Ok(Metadata { kind: kind(metadata.file_type()), len: metadata.len(), modified })
}

fn kind(kind: fs::FileType) -> Kind {
    match kind {
        _ if kind.is_file() => Kind::File,
        _ if kind.is_dir() => Kind::Directory,
        _ if kind.is_symlink() => Kind::Symlink,
        _ => Kind::Other,
    }
}

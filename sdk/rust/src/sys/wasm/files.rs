//! [`crate::fs`] over WASI's file system.

use std::{
    io::{Error, ErrorKind, Result},
    path::{Path, PathBuf},
    time::Duration,
};

use wasip2::filesystem::{
    preopens::get_directories,
    types::{Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags},
};

use crate::fs::{Entry, Kind, Metadata, StampedEntry};
use crate::sys::bindings::mortise::plugin::files as batch;

/// The size of one read or write. Most source files fit in one.
const CHUNK_BYTES: u64 = 64 * 1024;

thread_local! {
    static MOUNTS: Vec<(Descriptor, String)> = get_directories();
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_rest(&open(path, OpenFlags::empty(), DescriptorFlags::READ)?, Vec::new())
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = open(path, OpenFlags::empty(), DescriptorFlags::READ)?;
    let (start, _) = file.read(CHUNK_BYTES, 0).map_err(io_error)?;
    // A regular file gives less than was asked for only at its end.
    let is_whole = (start.len() as u64) < CHUNK_BYTES;
    match if is_whole { start.len() as u64 } else { file.stat().map_err(io_error)?.size } {
        size if size > limit => Err(ErrorKind::FileTooLarge.into()),
        _ if is_whole => Ok(start),
        _ => read_rest(&file, start),
    }
}

pub fn read_files(paths: &[&Path], limit: u64) -> Vec<Result<Vec<u8>>> {
    in_batches(paths, |paths| batch::read_files(paths, limit))
}

pub fn list_folders(folders: &[&Path]) -> Vec<Result<Vec<StampedEntry>>> {
    let describe = |entry: batch::Entry| {
        let kind = match entry.kind {
            batch::Kind::File => Kind::File,
            batch::Kind::Folder => Kind::Directory,
            batch::Kind::Link => Kind::Symlink,
            batch::Kind::Other => Kind::Other,
        };
        StampedEntry { name: entry.name, kind, len: entry.size, is_executable: entry.is_executable, stamp: entry.stamp }
    };
    let listings = in_batches(folders, batch::list_folders).into_iter();
    listings.map(|listing| Ok(listing?.into_iter().map(describe).collect())).collect()
}

/// Asks the host until every path has its answer. The host answers for at least one at a time.
fn in_batches<T>(
    paths: &[&Path],
    ask: impl Fn(&[String]) -> Vec<std::result::Result<T, batch::Problem>>,
) -> Vec<Result<T>> {
    const MAX_PATHS: usize = 1024;
    let paths = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy().into_owned()));
    let error = |problem| match problem {
        batch::Problem::NotFound => ErrorKind::NotFound.into(),
        batch::Problem::Denied => ErrorKind::PermissionDenied.into(),
        batch::Problem::TooLarge => ErrorKind::FileTooLarge.into(),
        batch::Problem::WrongKind => Error::other("it is another kind of file"),
        batch::Problem::Other => Error::other("the file system failed"),
    };
    let mut answers = Vec::with_capacity(paths.len());
    while answers.len() < paths.len() {
        let next = &paths[answers.len()..paths.len().min(answers.len() + MAX_PATHS)];
        answers.extend(ask(next).into_iter().map(|answer| answer.map_err(error)));
    }
    answers
}

fn read_rest(file: &Descriptor, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    loop {
        let (chunk, ended) = file.read(CHUNK_BYTES, bytes.len() as u64).map_err(io_error)?;
        if bytes.is_empty() {
            bytes = chunk;
        } else {
            bytes.extend(chunk);
        }
        if ended {
            return Ok(bytes);
        }
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = open(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
    let mut written = 0;
    while written < bytes.len() {
        let end = bytes.len().min(written + CHUNK_BYTES as usize);
        written += file.write(&bytes[written..end], written as u64).map_err(io_error)? as usize;
    }
    Ok(())
}

pub fn create_dir(path: &Path) -> Result<()> {
    in_mount(path, |mount, inside| mount.create_directory_at(inside))
}

pub fn remove_file(path: &Path) -> Result<()> {
    in_mount(path, |mount, inside| mount.unlink_file_at(inside))
}

pub fn read_dir(path: &Path) -> Result<Vec<Entry>> {
    let directory = open(path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
    let stream = directory.read_directory().map_err(io_error)?;
    let mut entries = Vec::new();
    loop {
        match stream.read_directory_entry() {
            Ok(Some(entry)) => entries.push(Entry { name: entry.name, kind: kind(entry.type_) }),
            Ok(None) => return Ok(entries),
            // WASI cannot name a file whose name is not UTF-8; the other entries are still listed.
            Err(ErrorCode::IllegalByteSequence) => {}
            Err(code) => return Err(io_error(code)),
        }
    }
}

pub fn metadata(path: &Path, follow: bool) -> Result<Metadata> {
    let flags = if follow { PathFlags::SYMLINK_FOLLOW } else { PathFlags::empty() };
    let stat = in_mount(path, |mount, inside| mount.stat_at(flags, inside))?;
    let modified =
        stat.data_modification_timestamp.map_or(Duration::ZERO, |it| Duration::new(it.seconds, it.nanoseconds));
    Ok(Metadata { kind: kind(stat.type_), len: stat.size, modified })
}

pub fn read_link(path: &Path) -> Result<PathBuf> {
    in_mount(path, |mount, inside| mount.readlink_at(inside)).map(PathBuf::from)
}

fn open(path: &Path, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor> {
    in_mount(path, |mount, inside| mount.open_at(PathFlags::SYMLINK_FOLLOW, inside, how, access))
}

/// Acts on `path` through the deepest mount that holds it.
fn in_mount<T>(path: &Path, act: impl FnOnce(&Descriptor, &str) -> std::result::Result<T, ErrorCode>) -> Result<T> {
    MOUNTS.with(|mounts| {
        let holders = mounts.iter().filter_map(|(mount, root)| Some((mount, path.strip_prefix(root).ok()?.to_str()?)));
        let (mount, inside) = holders
            .min_by_key(|(_, inside)| inside.len())
            .ok_or_else(|| Error::new(ErrorKind::PermissionDenied, "the path is outside every granted folder"))?;
        act(mount, if inside.is_empty() { "." } else { inside }).map_err(io_error)
    })
}

fn kind(kind: DescriptorType) -> Kind {
    match kind {
        DescriptorType::RegularFile => Kind::File,
        DescriptorType::Directory => Kind::Directory,
        DescriptorType::SymbolicLink => Kind::Symlink,
        _ => Kind::Other,
    }
}

fn io_error(code: ErrorCode) -> Error {
    match code {
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        ErrorCode::Access | ErrorCode::NotPermitted | ErrorCode::ReadOnly => ErrorKind::PermissionDenied.into(),
        ErrorCode::Exist => ErrorKind::AlreadyExists.into(),
        ErrorCode::IsDirectory => ErrorKind::IsADirectory.into(),
        ErrorCode::NotDirectory => ErrorKind::NotADirectory.into(),
        other => Error::other(other.name()),
    }
}

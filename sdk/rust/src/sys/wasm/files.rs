//! [`crate::fs`] over WASI's file system.

use std::{
    io::{Error, ErrorKind, Result},
    path::{Path, PathBuf},
};

use wasip2::filesystem::{
    preopens::get_directories,
    types::{Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags},
};

use crate::fs::{Entry, Kind, Metadata};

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
    Ok(Metadata { kind: kind(stat.type_), len: stat.size })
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

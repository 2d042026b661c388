//! The files that git tracks, read from `.git/index`. Git cannot be run from the sandbox, and only the names are needed.

use std::path::{Path, PathBuf};

use super::{FileTree, join_lexically};

/// Enough for half a million files.
const MAX_INDEX_BYTES: u64 = 64 << 20;
/// The times, ids, mode and size with which each entry starts.
const STAT_BYTES: usize = 40;
/// In an entry's flags: two more bytes of flags follow.
const EXTENDED_FLAG: u16 = 0x4000;

/// Paths relative to the repository, sorted.
#[derive(Default)]
pub(super) struct TrackedFiles(Vec<Vec<u8>>);

impl TrackedFiles {
    /// The files of the repository at `folder`. There are none if its index is outside the workspace, or is damaged.
    pub fn read(tree: &FileTree, folder: &Path) -> Self {
        let Some(git) = git_folder(tree, folder) else { return Self::default() };
        let config = tree.text(&git.join("config")).unwrap_or_default().to_lowercase();
        let id_bytes = if config.contains("objectformat = sha256") { 32 } else { 20 };
        // A split index keeps most of its entries in a second file.
        let listing = tree.listing(&git).unwrap_or_default();
        let names = listing.iter().map(|it| &it.name).filter(|it| *it == "index" || it.starts_with("sharedindex."));
        let paths = Vec::from_iter(names.map(|name| git.join(name)));
        let indexes = tree.files.read(&Vec::from_iter(paths.iter().map(PathBuf::as_path)), MAX_INDEX_BYTES);
        let mut all = Vec::from_iter(indexes.iter().flatten().filter_map(|it| parse_index(it, id_bytes)).flatten());
        all.sort_unstable();
        Self(all)
    }

    /// Whether `path` is a tracked file, or a folder that holds one.
    pub fn contains(&self, path: &str) -> bool {
        let first_from = |start: &[u8]| self.0.get(self.0.partition_point(|it| it.as_slice() < start));
        let folder = format!("{path}/");
        first_from(path.as_bytes()).is_some_and(|it| it == path.as_bytes())
            || first_from(folder.as_bytes()).is_some_and(|it| it.starts_with(folder.as_bytes()))
    }
}

/// The `.git` folder. In a submodule or a linked work tree, `.git` is a file that names it.
fn git_folder(tree: &FileTree, folder: &Path) -> Option<PathBuf> {
    let mut git = folder.join(".git");
    if tree.is_file(&git) {
        git = join_lexically(folder, tree.text(&git).ok()?.strip_prefix("gitdir:")?.trim());
    }
    tree.real_path(&git).filter(|git| tree.is_folder(git))
}

/// The paths in an index of version 2, 3 or 4, as `gitformat-index` describes it.
pub(super) fn parse_index(index: &[u8], id_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let is_compressed = u32::from_be_bytes(*version) == 4;
    let (mut paths, mut path) = (Vec::new(), Vec::new());
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + id_bytes..)?.first_chunk()?);
        let mut start = STAT_BYTES + id_bytes + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        // Version 4 gives how much of the previous path to drop, and then only the new ending.
        let dropped = if is_compressed { read_offset(rest, &mut start)? } else { path.len() };
        let end = start + memchr::memchr(0, rest.get(start..)?)?;
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(&rest[start..end]);
        paths.push(path.clone());
        rest = rest.get(if is_compressed { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    Some(paths)
}

/// Reads a number in git's variable-length form, and moves `position` past it.
fn read_offset(bytes: &[u8], position: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*position)?;
        *position += 1;
        value = value.checked_mul(0x80)? | usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

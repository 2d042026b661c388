//! Gives the analysis library the tenant's workspace. This is all the I/O of the tools that read source code.

use std::io;
use std::path::{Path, PathBuf};

use code_analysis::{AnalysisError, EntryKind, FileSystem, FolderEntry};
use code_paging::PageRequest;
use mortise_sdk::{Error, Limits, Result, context, fs, storage};

/// About what a search of a few hundred files takes.
const FIRST_GROWTH_BYTES: usize = 6 << 20;

/// The tenant's workspace, as the sandbox mounts it.
pub struct Workspace(PathBuf);

/// Runs one of the analysis library's functions on the tenant's workspace, and converts its error for the caller.
pub fn analyze<T>(analysis: impl FnOnce(Workspace) -> Result<T, AnalysisError>) -> Result<T> {
    // The allocator grows the memory by 64 KiB at a time, with a system call each. This grows it once, and pages that
    // are never touched cost nothing.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(FIRST_GROWTH_BYTES)));
    analysis(Workspace(context::workspace()?)).map_err(|error| Error::new(error.code, error.message))
}

/// The page that a caller's `cursor` asks for, at the size that the caller takes.
pub fn page_request(cursor: Option<&str>) -> PageRequest<'_> {
    PageRequest { budget: context::result_budget(), cursor }
}

/// The limits of a tool that searches the whole workspace. The memory holds as much text and as many syntax trees as
/// the analysis library's own limits allow. The storage holds the indexes of several large workspaces.
pub fn search_limits() -> Limits {
    Limits::default().timeout("2m").memory("1 GiB").storage("256 MiB")
}

impl Workspace {
    /// A tenant can have many workspaces, since a local caller names its own.
    fn index_key(&self) -> String {
        format!("index of {}", self.0.display())
    }
}

impl FileSystem for Workspace {
    fn root(&self) -> &Path {
        &self.0
    }

    fn read(&self, paths: &[&Path], limit: u64) -> Vec<io::Result<Vec<u8>>> {
        fs::read_files(paths, limit)
    }

    fn list(&self, folders: &[&Path]) -> Vec<io::Result<Vec<FolderEntry>>> {
        let describe = |entry: fs::StampedEntry| {
            let kind = match entry.kind {
                fs::Kind::File => EntryKind::File,
                fs::Kind::Directory => EntryKind::Folder,
                fs::Kind::Symlink => EntryKind::Link,
                _ => return None,
            };
            Some(FolderEntry { name: entry.name, kind, size: entry.len, stamp: entry.stamp })
        };
        fs::list_folders(folders).into_iter().map(|it| Ok(it?.into_iter().filter_map(describe).collect())).collect()
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn load_index(&self) -> Option<Vec<u8>> {
        storage::get(&self.index_key()).ok()?
    }

    fn save_index(&self, index: &[u8]) {
        if let Err(error) = storage::set(&self.index_key(), index) {
            context::log(context::Level::Debug, format!("The index was not kept, so the next call is slower: {error}"));
        }
    }
}

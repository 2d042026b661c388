//! Gives the analysis library the tenant's workspace. This is all the I/O of the tools that read source code.

use std::io;
use std::path::{Path, PathBuf};

use code_analysis::{AnalysisError, EntryKind, FileSystem};
use mortise_sdk::{Error, Result, context, fs};

/// The tenant's workspace, as the sandbox mounts it.
pub struct Workspace(PathBuf);

/// Runs one of the analysis library's functions on the tenant's workspace, and converts its error for the caller.
pub fn analyze<T>(analysis: impl FnOnce(Workspace) -> Result<T, AnalysisError>) -> Result<T> {
    analysis(Workspace(context::workspace()?)).map_err(|error| Error::new(error.code, error.message))
}

impl FileSystem for Workspace {
    fn root(&self) -> &Path {
        &self.0
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        fs::read_up_to(path, limit)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, EntryKind)>> {
        let describe = |entry: fs::Entry| match entry.kind {
            fs::Kind::File => Some((entry.name, EntryKind::File)),
            fs::Kind::Directory => Some((entry.name, EntryKind::Folder)),
            fs::Kind::Symlink => Some((entry.name, EntryKind::Link)),
            _ => None,
        };
        Ok(fs::read_dir(folder)?.into_iter().filter_map(describe).collect())
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }
}

//! Reads text files, and changes files so that a crash or a power cut leaves the old or the new.

use std::fs::{DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use model::without_bom;
use tempfile::NamedTempFile;

/// A UTF-8 file's text, or none if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = str::from_utf8(without_bom(&bytes)).ok();
    Ok(Some(text.with_context(|| format!("{} is not UTF-8 text. Save it as UTF-8", path.display()))?.to_owned()))
}

/// A file's new contents, on the disk but not yet under its name. Dropping this leaves the old file as it is.
pub struct StagedFile {
    staged: NamedTempFile,
    path: PathBuf,
}

impl StagedFile {
    pub fn new(path: &Path, contents: &[u8], mode: u32) -> Result<Self> {
        let stage = || -> io::Result<_> {
            let folder = path.parent().unwrap_or(Path::new("."));
            let mut staged = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
            staged.write_all(contents)?;
            staged.as_file().sync_all()?;
            Ok(Self { staged, path: path.to_owned() })
        };
        stage().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Renames the file into place, so that a reader sees all of the old file or all of the new.
    pub fn put_in_place(self) -> Result<()> {
        let Self { staged, path } = self;
        let renamed = staged.persist(&path).map_err(io::Error::from).and_then(|_| sync_parent(&path));
        renamed.with_context(|| format!("cannot write {}", path.display()))
    }
}

pub fn write_atomically(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    StagedFile::new(path, contents, mode)?.put_in_place()
}

/// Removes a file, if it is there, so that a power cut cannot bring it back.
pub fn remove_durably(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => {
            removed.and_then(|()| sync_parent(path)).with_context(|| format!("cannot remove {}", path.display()))
        }
    }
}

/// Removes a folder and all that is in it, if it is there.
pub fn remove_folder(path: &Path) -> Result<()> {
    let mut tries_left = 16;
    loop {
        match std::fs::remove_dir_all(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            // Another process has put a file there meanwhile.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && tries_left > 0 => tries_left -= 1,
            removed => return removed.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}

/// Puts a file's name on the disk. A rename or a removal is part of the folder, not of the file.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    std::fs::File::open(folder.unwrap_or(Path::new(".")))?.sync_all()
}

/// Makes a folder, and those that lead to it, that only this user can enter.
pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot make {}", path.display()))
}

/// Dates a cache's file now, so that it is removed last. Fails only if the file cannot be opened, since a cache on a
/// read-only disk still serves.
pub fn mark_as_used(path: &Path) -> io::Result<()> {
    std::fs::File::open(path).map(|opened| _ = opened.set_modified(std::time::SystemTime::now()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_loses_its_byte_order_mark_and_another_encoding_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}é").unwrap();
        assert_eq!(read_text(file.path()).unwrap().unwrap(), "é");
        std::fs::write(&file, b"\xff\xfea\0").unwrap();
        assert!(read_text(file.path()).unwrap_err().to_string().contains("Save it as UTF-8"));
    }
}

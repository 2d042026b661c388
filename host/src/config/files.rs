use std::fs::{DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

/// A UTF-8 file's text, or none if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = str::from_utf8(without_bom(&bytes)).ok();
    Ok(Some(text.with_context(|| format!("{} is not UTF-8 text. Save it as UTF-8", path.display()))?.to_owned()))
}

/// Windows programs start UTF-8 with a byte-order mark, which most parsers refuse.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Replaces a file so that a reader sees all of the old or all of the new.
pub fn write_atomically(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("cannot make {}", path.display()))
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

//! Files of the cache folder. Each ends in a digest of its name and contents, so that a damaged one is never used.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use model::Digest;

use crate::create_private_dir;

/// The length of a digest in hexadecimal.
const SEAL: usize = 64;

/// What [`write_checked`] wrote. None if the file is not there, or is not exactly that.
pub fn read_checked(path: &Path) -> Option<Vec<u8>> {
    let mut contents = std::fs::read(path).ok()?;
    let seal = contents.split_off(contents.len().checked_sub(SEAL)?);
    (seal == seal_of(path, &contents).hex().as_bytes()).then_some(contents)
}

/// Replaces the file whole. It is not synced, since what a power cut leaves of it fails its check.
pub fn write_checked(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().context("it is not a file's path")?;
    create_private_dir(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(contents)?;
    staged.write_all(seal_of(path, contents).hex().as_bytes())?;
    staged.persist(path)?;
    Ok(())
}

fn seal_of(path: &Path, contents: &[u8]) -> Digest {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Digest::of(format!("{name} {}", Digest::of(contents)).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_any_cut_and_another_name_are_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let (file, other) = (folder.path().join("a/file"), folder.path().join("a/other"));
        write_checked(&file, b"code").unwrap();
        assert_eq!(read_checked(&file).unwrap(), b"code");
        let whole = std::fs::read(&file).unwrap();
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&flipped[..], &whole[..bit / 8]] {
                std::fs::write(&file, damaged).unwrap();
                assert_eq!(read_checked(&file), None, "bit {bit}");
            }
        }
        std::fs::write(&other, whole).unwrap();
        assert_eq!(read_checked(&other), None);
    }
}

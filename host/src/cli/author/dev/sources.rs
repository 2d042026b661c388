//! Which files a project has, and whether they changed. Polling needs nothing of the platform, and a project is small.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// The most that is read of a project into memory.
const MAX_BYTES: u64 = 64 << 20;
/// What toolchains write, at any depth.
const GENERATED: [&str; 3] = ["node_modules", "__pycache__", "target"];

/// A file's inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

#[derive(Debug, Clone, PartialEq)]
pub struct Sources {
    /// By their paths within the project.
    files: BTreeMap<String, Stamp>,
    /// The folders that change when a package is installed, and any other file that is watched.
    others: Vec<Option<Stamp>>,
}

impl Sources {
    pub fn scan(project: &Path, other_file: Option<&Path>) -> Result<Self> {
        let mut files = BTreeMap::new();
        add_folder(project, "", &mut files)?;
        let others = [site_packages(project), Some(project.join("node_modules")), other_file.map(Path::to_owned)];
        Ok(Self { files, others: others.iter().map(|path| stamp(path.as_ref()?)).collect() })
    }

    /// The contents of the files whose paths `wanted` takes.
    pub fn read(&self, project: &Path, wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, Vec<u8>>> {
        let files = || self.files.iter().filter(|(path, _)| wanted(path));
        ensure!(
            files().map(|(_, (_, size, ..))| size).sum::<u64>() <= MAX_BYTES,
            "the project's files are over 64 MiB. Move large data to a folder that the plugin is granted"
        );
        let read = |path: &String| std::fs::read(project.join(path)).with_context(|| format!("cannot read {path}"));
        files().map(|(path, _)| Ok((path.clone(), read(path)?))).collect()
    }
}

/// Where a Python project's packages are installed.
pub fn site_packages(project: &Path) -> Option<PathBuf> {
    let environment = Some(project.join(".venv")).filter(|own| own.is_dir());
    let environment = environment.or_else(|| std::env::var_os("VIRTUAL_ENV").map(PathBuf::from))?;
    let versions = environment.join("lib").read_dir().ok()?.flatten();
    versions.map(|version| version.path().join("site-packages")).find(|folder| folder.is_dir())
}

fn add_folder(project: &Path, prefix: &str, files: &mut BTreeMap<String, Stamp>) -> Result<()> {
    ensure!(prefix.matches('/').count() <= MAX_DEPTH, "{prefix} is over {MAX_DEPTH} folders deep. Does a link loop?");
    // A folder may go while it is read. The next scan then differs.
    for entry in project.join(prefix).read_dir().into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        if is_ignored(&name) || path.join("pyvenv.cfg").exists() {
            continue;
        }
        if path.is_dir() {
            // Only C's toolchain writes to a folder of this name.
            if !(prefix.is_empty() && name == "build" && project.join("app.c").exists()) {
                add_folder(project, &format!("{prefix}{name}/"), files)?;
            }
        } else if let Some(stamp) = stamp(&path).filter(|_| path.is_file()) {
            files.insert(format!("{prefix}{name}"), stamp);
            ensure!(
                files.len() <= MAX_FILES,
                "the project has over {MAX_FILES} files. Move what is not its source away"
            );
        }
    }
    Ok(())
}

fn is_ignored(name: &str) -> bool {
    name.starts_with(['.', '#']) || name.ends_with('~') || name.ends_with(".wasm") || GENERATED.contains(&name)
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|facts| (facts.ino(), facts.size(), facts.ctime(), facts.ctime_nsec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_authors_own_files_count() {
        let project = tempfile::tempdir().unwrap();
        let own = ["app.py", "build/notes.txt", "data/a.csv"];
        let others = [".env", "app.py~", "a.wasm", "data/__pycache__/a.pyc", "env/pyvenv.cfg", "env/a.py", "target/a"];
        for path in own.iter().chain(&others).map(|path| project.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let before = Sources::scan(project.path(), None).unwrap();
        assert_eq!(Vec::from_iter(before.files.keys()), own);
        assert_eq!(before, Sources::scan(project.path(), None).unwrap());
        std::fs::write(project.path().join("data/a.csv"), "more").unwrap();
        assert_ne!(before, Sources::scan(project.path(), None).unwrap());
    }
}

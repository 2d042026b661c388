//! Keeps the components that run Python and TypeScript projects. Each holds an interpreter and what a project needs of
//! it, but none of the project's own code, so one serves edit after edit and is compiled once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use home::{create_private_dir, mark_as_used, write_atomically};
use model::Digest;

use super::sources::site_packages;

/// Each is some tens of megabytes. Those used longest ago make way.
const MAX_KEPT: usize = 8;

pub struct Engines {
    folder: PathBuf,
}

impl Engines {
    pub fn in_cache(cache: &Path) -> Self {
        Self { folder: cache.join("engines") }
    }

    pub fn get(&self, key: &Digest) -> Option<Vec<u8>> {
        let file = self.file(key);
        mark_as_used(&file).ok()?;
        std::fs::read(file).ok()
    }

    pub fn put(&self, key: &Digest, component: &[u8]) -> Result<()> {
        create_private_dir(&self.folder)?;
        write_atomically(&self.file(key), component, 0o600)?;
        let mut kept = Vec::from_iter(self.folder.read_dir()?.flatten());
        kept.sort_by_cached_key(|entry| entry.metadata().and_then(|facts| facts.modified()).ok());
        kept.iter().rev().skip(MAX_KEPT).for_each(|old| _ = std::fs::remove_file(old.path()));
        Ok(())
    }

    fn file(&self, key: &Digest) -> PathBuf {
        self.folder.join(format!("{}.wasm", key.hex()))
    }
}

/// Covers the SDK, the installed packages, and which of those the project imports or requires.
pub fn python_key(project: &Path, sdk: &Digest, files: &BTreeMap<String, Vec<u8>>) -> Digest {
    let installed = site_packages(project).and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let mut installed = BTreeSet::from_iter(installed.map(|entry| entry.file_name().to_string_lossy().into_owned()));
    installed.remove("__pycache__");
    let sources = files.iter().filter(|(path, _)| path.ends_with(".py"));
    let mut imported = BTreeSet::from_iter(sources.flat_map(|(_, text)| imports_in(&String::from_utf8_lossy(text))));
    imported.retain(|name| installed.contains(name) || installed.contains(&format!("{name}.py")));
    let requirements = files.get("requirements.txt").map(|text| String::from_utf8_lossy(text));
    Digest::of(format!("python {sdk} {installed:?} {imported:?} {requirements:?}").as_bytes())
}

/// Covers the SDK, the polyfills that the script needs, and the versions of what supplies those and the engine.
pub fn typescript_key(project: &Path, sdk: &Digest, needs: &str) -> Digest {
    let scopes = ["@bytecodealliance", "@formatjs"].map(|scope| project.join("node_modules").join(scope));
    let packages = scopes.iter().flat_map(|scope| scope.read_dir().into_iter().flatten().flatten());
    let described = packages.filter_map(|package| std::fs::read_to_string(package.path().join("package.json")).ok());
    Digest::of(format!("typescript {sdk} {needs} {:?}", BTreeSet::from_iter(described)).as_bytes())
}

/// The top-level modules that Python source imports. A line in a string may count too, which costs only a build.
fn imports_in(source: &str) -> Vec<String> {
    let modules = source.lines().flat_map(|line| match line.trim().split_once(' ') {
        Some(("import", modules)) => modules.split(',').collect(),
        Some(("from", module)) => vec![module],
        _ => Vec::new(),
    });
    let tops = modules.filter_map(|module| module.trim().split([' ', '.', ';', '#']).next());
    tops.filter(|top| !top.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_import_gives_its_top_level_module() {
        let source = "import a.b as c, d\r\n    from e.f import g, h\nfrom . import i\nimport j  # why\nx = 'import k'";
        assert_eq!(imports_in(source), ["a", "d", "e", "j"]);
    }

    #[test]
    fn only_so_many_are_kept() {
        let cache = tempfile::tempdir().unwrap();
        let (engines, key) = (Engines::in_cache(cache.path()), |number: u8| Digest::of(&[number]));
        for number in 0..10 {
            engines.put(&key(number), &[number]).unwrap();
            let used_at = std::time::UNIX_EPOCH + std::time::Duration::from_secs(number.into());
            std::fs::File::open(engines.file(&key(number))).unwrap().set_modified(used_at).unwrap();
        }
        assert_eq!([1, 2, 9].map(|number| engines.get(&key(number))), [None, Some(vec![2]), Some(vec![9])]);
    }
}

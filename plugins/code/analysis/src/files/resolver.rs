//! Where an import leads, as the TypeScript compiler sees it.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{FileMetadata, ResolveError, ResolveOptions, ResolverGeneric, TsConfig, TsconfigDiscovery};
use rustc_hash::FxHashMap;

use super::packages::MonorepoPackages;
use super::{EntryKind, FileTree};

pub(crate) struct Resolver {
    tree: Arc<FileTree>,
    modules: ResolverGeneric<ResolverFiles>,
    configs: ResolverGeneric<ResolverFiles>,
    packages: OnceCell<MonorepoPackages>,
    /// Earlier results, by importing folder and then by specifier.
    answers: RefCell<FxHashMap<OsString, FxHashMap<String, Option<PathBuf>>>>,
}

impl Resolver {
    pub fn new(tree: Arc<FileTree>) -> Self {
        let resolver = |tsconfig| {
            let condition_names = vec!["import".into(), "require".into(), "node".into()];
            let options = ResolveOptions { tsconfig, condition_names, symlinks: false, ..ResolveOptions::default() };
            ResolverGeneric::new_with_file_system(ResolverFiles(Some(tree.clone())), options)
        };
        // The resolver finds no tsconfig by itself in WebAssembly, where `Path::is_absolute` is always false. So one
        // resolver only loads the configs that `aliases` finds, and the other uses no config.
        let (modules, configs) = (resolver(None), resolver(Some(TsconfigDiscovery::Auto)));
        Self { tree, modules, configs, packages: OnceCell::new(), answers: RefCell::default() }
    }

    pub fn resolve(&self, importer: &Path, specifier: &str) -> Option<PathBuf> {
        let folder = importer.parent()?.as_os_str();
        if let Some(answer) = self.answers.borrow().get(folder).and_then(|answers| answers.get(specifier)) {
            return answer.clone();
        }
        let answer = self.search(importer, specifier);
        self.answers.borrow_mut().entry(folder.into()).or_default().insert(specifier.into(), answer.clone());
        answer
    }

    fn search(&self, importer: &Path, specifier: &str) -> Option<PathBuf> {
        let resolve = |specifier: &str| self.tree.real_path(self.modules.resolve_dts(importer, specifier).ok()?.path());
        let first = |candidates: Vec<PathBuf>| candidates.iter().find_map(|path| resolve(path.to_str()?));
        if specifier.starts_with(['.', '/']) {
            return resolve(specifier);
        }
        let packages = || self.packages.get_or_init(|| MonorepoPackages::new(&self.tree));
        first(self.aliases(importer, specifier))
            .or_else(|| first(packages().entries(importer, specifier)))
            .or_else(|| resolve(specifier))
    }

    /// What `paths` and `baseUrl` make of a specifier, under the nearest config and the projects that it references.
    fn aliases(&self, importer: &Path, specifier: &str) -> Vec<PathBuf> {
        let candidates = ["tsconfig.json", "jsconfig.json", "tsconfig.base.json"];
        let nearest = candidates.iter().rev().filter_map(|name| self.tree.nearest(importer, name));
        let Some(config) = nearest.max_by_key(|path| path.components().count()) else { return Vec::new() };
        let Ok(config) = self.configs.resolve_tsconfig(config) else { return Vec::new() };
        let mut configs: Vec<&Arc<TsConfig>> = [&config].into_iter().chain(&config.references_resolved).collect();
        configs.sort_by_key(|config| !importer.starts_with(config.directory()));
        configs.iter().flat_map(|config| config.resolve_path_alias_or_base_url(specifier)).collect()
    }
}

/// Adapts a [`FileTree`] to the file system trait of `oxc_resolver`. That trait demands a constructor with no
/// arguments, which gives `None`: a file system with no files.
struct ResolverFiles(Option<Arc<FileTree>>);

impl ResolverFiles {
    fn with_tree<T>(&self, read: impl FnOnce(&FileTree) -> Option<T>) -> io::Result<T> {
        self.0.as_deref().and_then(read).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl oxc_resolver::FileSystem for ResolverFiles {
    fn new() -> Self {
        Self(None)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        self.with_tree(|tree| tree.is_file(path).then(|| tree.text(path).ok())?)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let kind = self.with_tree(|tree| tree.kind(path))?;
        Ok(FileMetadata::new(kind == EntryKind::File, kind == EntryKind::Folder, false))
    }

    /// Reports a link as its target, because [`FileTree`] follows links itself.
    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        Ok(self.canonicalize(path)?)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.with_tree(|tree| tree.real_path(path))
    }
}

//! Where an import leads, as the TypeScript compiler sees it.
//!
//! There are two deliberate differences, because a missed use is the worst answer. An import that the compiler rejects
//! is tried again by a bundler's looser rules. And a package of the monorepo leads to its sources, not to its build.

mod config;
mod files;
mod monorepo;
mod packages;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::files::{FileTree, join_lexically};
use config::{Algorithm, Configs, TsConfig};
use files::FileKinds;
pub(crate) use monorepo::{MonorepoPackage, MonorepoPackages, sources_of, strings_in};

/// How an import is written. A package's `exports` can give each way another file.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum ImportSyntax {
    /// An `import` or `export` statement, which a CommonJS file compiles to `require`.
    Statement,
    /// `import()`.
    Dynamic,
    Require,
}

/// The importing folder, its configuration's address, whether the import loads as CommonJS, and the specifier.
type ImportKey = (OsString, usize, bool, String);

pub(crate) struct Resolver<'t> {
    tree: &'t FileTree,
    configs: Configs,
    manifests: RefCell<FxHashMap<OsString, Option<Rc<Value>>>>,
    packages: OnceCell<MonorepoPackages>,
    answers: RefCell<FxHashMap<ImportKey, Option<PathBuf>>>,
}

/// One attempt to resolve an import.
#[derive(Clone, Copy)]
struct Lookup<'r> {
    resolver: &'r Resolver<'r>,
    config: &'r TsConfig,
    /// The importing file's folder.
    folder: &'r Path,
    algorithm: Algorithm,
    is_require: bool,
    kinds: FileKinds,
}

impl<'t> Resolver<'t> {
    pub fn new(tree: &'t FileTree) -> Self {
        let (configs, manifests, packages, answers) = Default::default();
        Self { tree, configs, manifests, packages, answers }
    }

    pub fn packages(&self) -> &MonorepoPackages {
        self.packages.get_or_init(|| MonorepoPackages::new(self.tree))
    }

    pub fn resolve(&self, importer: &Path, specifier: &str, syntax: ImportSyntax) -> Option<PathBuf> {
        let (folder, config) = (importer.parent()?, self.configs.of_file(self, importer));
        let is_require = match syntax {
            _ if is_relative(specifier) => false,
            ImportSyntax::Statement => self.is_commonjs(importer, &config),
            _ => syntax == ImportSyntax::Require,
        };
        let key = (folder.into(), Rc::as_ptr(&config).addr(), is_require, specifier.into());
        if let Some(answer) = self.answers.borrow().get(&key) {
            return answer.clone();
        }
        let (algorithm, kinds) = (config.algorithm(), FileKinds::All);
        let answer = Lookup { resolver: self, config: &config, folder, algorithm, is_require, kinds }.run(specifier);
        self.answers.borrow_mut().insert(key, answer.clone());
        answer
    }

    /// The file at `path`, which may lack its extension, name a folder, or name the output of `importer`'s build.
    pub fn source_at(&self, importer: &Path, path: &Path) -> Option<PathBuf> {
        let (folder, config) = (importer.parent()?, self.configs.of_file(self, importer));
        let (algorithm, kinds) = (Algorithm::Bundler, FileKinds::All);
        let lookup = Lookup { resolver: self, config: &config, folder, algorithm, is_require: false, kinds };
        self.tree.real_path(&lookup.input_of(path).or_else(|| lookup.file_or_folder(path))?)
    }

    /// Whether the relative imports of `importer` can lead into another of its project's `rootDirs`.
    pub fn has_root_dirs(&self, importer: &Path) -> bool {
        !self.configs.of_file(self, importer).options["rootDirs"].is_null()
    }

    /// Whether a file's `import` statements are compiled to `require`.
    fn is_commonjs(&self, file: &Path, config: &TsConfig) -> bool {
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("cts" | "cjs") => true,
            Some("mts" | "mjs") => false,
            _ if config.algorithm() == Algorithm::Node16 => {
                self.package_around(file).is_none_or(|(_, manifest)| manifest["type"] != "module")
            }
            _ => config.word("module").as_deref() == Some("commonjs"),
        }
    }

    /// The `package.json` in `folder`.
    fn manifest(&self, folder: &Path) -> Option<Rc<Value>> {
        let read = || self.tree.json(&folder.join("package.json")).map(Rc::new);
        self.manifests.borrow_mut().entry(folder.into()).or_insert_with(read).clone()
    }

    /// The nearest folder at or above `path` that has a `package.json`, and that file.
    fn package_around<'p>(&self, path: &'p Path) -> Option<(&'p Path, Rc<Value>)> {
        path.ancestors().find_map(|folder| Some((folder, self.manifest(folder)?)))
    }
}

impl Lookup<'_> {
    fn run(self, specifier: &str) -> Option<PathBuf> {
        let tree = self.resolver.tree;
        let real = |path: PathBuf| {
            let is_kept = self.config.options["preserveSymlinks"] == true && tree.is_dependency(&path);
            if is_kept { Some(path) } else { tree.real_path(&path) }
        };
        let exact = self.in_passes(|lookup| lookup.module(specifier)).and_then(real);
        let is_published = |path: &PathBuf| {
            let inner = self.resolver.package_around(path).and_then(|(folder, _)| path.strip_prefix(folder).ok());
            tree.is_dependency(path) || inner.is_some_and(monorepo::is_built)
        };
        if exact.as_ref().is_some_and(|path| is_relative(specifier) || !is_published(path)) {
            return exact;
        }
        // A bundler takes `./a.vue?raw` too.
        let bare = specifier.split('?').next().unwrap_or_default();
        let loose = [Algorithm::Bundler, Algorithm::Node10].map(|algorithm| Self { algorithm, ..self });
        let in_monorepo = loose[0].monorepo_source(bare).and_then(real);
        in_monorepo.or(exact).or_else(|| loose.iter().find_map(|lookup| lookup.module(bare)).and_then(real))
    }

    /// The older algorithms look everywhere for TypeScript before they look anywhere for JavaScript.
    fn in_passes(self, find: impl Fn(Self) -> Option<PathBuf>) -> Option<PathBuf> {
        match self.algorithm {
            Algorithm::Classic | Algorithm::Node10 => self.typescript_first(find),
            Algorithm::Node16 | Algorithm::Bundler => find(self),
        }
    }

    fn typescript_first(self, find: impl Fn(Self) -> Option<PathBuf>) -> Option<PathBuf> {
        let passes = [FileKinds::TypeScript, FileKinds::JavaScript].into_iter();
        passes.filter(|&kinds| self.kinds.includes(kinds)).find_map(|kinds| find(Self { kinds, ..self }))
    }

    fn module(self, specifier: &str) -> Option<PathBuf> {
        if is_relative(specifier) {
            let path = join_lexically(self.folder, specifier);
            let is_folder = matches!(specifier.rsplit('/').next(), Some("" | "." | ".."));
            let load = |path: &Path| if is_folder { self.folder_entry(path) } else { self.file_or_folder(path) };
            return load(&path).or_else(|| self.config.in_other_roots(&path).iter().find_map(|it| load(it)));
        }
        if let Some(aliased) = self.config.aliases(specifier).iter().find_map(|path| self.file_or_folder(path)) {
            return Some(aliased);
        }
        let package = match self.algorithm {
            Algorithm::Classic => self.folder.ancestors().find_map(|it| self.file(&join_lexically(it, specifier))),
            _ if specifier.starts_with('#') => self.subpath_import(specifier),
            _ => self.own_package(specifier).or_else(|| self.installed_package(specifier)),
        };
        let roots = self.config.paths_in("typeRoots");
        package.or_else(|| roots.iter().find_map(|root| self.file_or_folder(&join_lexically(root, specifier))))
    }

    /// The source of what the monorepo's package of this name publishes.
    fn monorepo_source(self, specifier: &str) -> Option<PathBuf> {
        if is_relative(specifier) {
            return None;
        }
        let (name, subpath) = packages::split_name(specifier);
        let package = self.resolver.packages().named(name, self.folder)?;
        let is_source = |path: &PathBuf| !path.strip_prefix(&package.folder).is_ok_and(monorepo::is_built);
        let published = self.package_entry(&package.folder, subpath).filter(is_source);
        published.or_else(|| package.entries(subpath).iter().find_map(|path| self.file_or_folder(path)))
    }
}

/// The name of the package in a specifier that is not relative.
pub(crate) fn package_name(specifier: &str) -> &str {
    packages::split_name(specifier).0
}

pub(crate) fn is_relative(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("" | "." | ".."))
}

/// Whether a specifier names a module of the runtime, which no file of the workspace can be.
pub(crate) fn is_built_in(specifier: &str) -> bool {
    ["node:", "bun:"].iter().any(|scheme| specifier.starts_with(scheme))
        || nodejs_built_in_modules::is_nodejs_builtin_module(specifier)
}

/// The value of the key that matches `text`, and what its `*` stands for. An exact key wins, and then the pattern with
/// the longest start. This is the rule of `paths`, `typesVersions`, `exports` and `imports`.
fn best_match<'v, 't>(patterns: &'v Value, text: &'t str) -> Option<(&'v Value, &'t str)> {
    let matching = patterns.as_object()?.iter().rev().filter_map(|(pattern, value)| {
        let (start, end) = pattern.split_once('*')?;
        Some(((start.len(), end.len()), (value, text.strip_prefix(start)?.strip_suffix(end)?)))
    });
    let exact = patterns.get(text).map(|value| (value, ""));
    exact.or_else(|| matching.max_by_key(|&(lengths, _)| lengths).map(|(_, found)| found))
}

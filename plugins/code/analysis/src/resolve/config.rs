//! Which `tsconfig.json` a file belongs to, and what that says once its `extends` are applied.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::packages::split_name;
use super::{Resolver, best_match, is_relative, strings_in};
use crate::files::{join_lexically, matches_glob};

/// The names of a folder's own configuration, in order of preference.
const CONFIG_NAMES: [&str; 3] = ["tsconfig.json", "jsconfig.json", "tsconfig.base.json"];
/// The options that hold paths, which are relative to the file that sets them.
const PATH_OPTIONS: [&str; 6] = ["baseUrl", "rootDir", "rootDirs", "outDir", "declarationDir", "typeRoots"];
/// The top-level fields that say which files belong to a project. They are inherited as options are.
const FILE_LISTS: [&str; 3] = ["files", "include", "exclude"];
/// In a path, the folder of the configuration that is being loaded, even where one that it extends writes it.
const CONFIG_DIR: &str = "${configDir}";
/// How many files one configuration may be made of. `extends` can lead in a circle.
const MAX_EXTENDED: usize = 64;

/// A value of `moduleResolution`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Algorithm {
    Classic,
    Node10,
    Node16,
    Bundler,
}

#[derive(Default)]
pub(super) struct TsConfig {
    pub folder: PathBuf,
    /// The compiler options and the [`FILE_LISTS`], with every path made absolute except those of `paths`.
    pub options: Value,
    /// The folder of the file that sets `paths`.
    paths_folder: PathBuf,
    references: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Configs {
    /// By folder, the configurations that may include its files: the nearest, what it references, and so on upward.
    candidates: RefCell<FxHashMap<OsString, Rc<[Rc<TsConfig>]>>>,
    none: Rc<TsConfig>,
}

impl Configs {
    /// The first candidate that includes `file`, as an editor chooses. A file that none includes gets the nearest one
    /// that has aliases, since a bundler may still use them.
    pub fn of_file(&self, resolver: &Resolver, file: &Path) -> Rc<TsConfig> {
        let candidates = self.candidates(resolver, file.parent().unwrap_or(file));
        let including = || candidates.iter().find(|it| candidates.len() == 1 || it.includes(file));
        let with_aliases = || candidates.iter().find(|it| it.has("paths") || it.has("baseUrl"));
        including().or_else(with_aliases).or(candidates.first()).unwrap_or(&self.none).clone()
    }

    fn candidates(&self, resolver: &Resolver, folder: &Path) -> Rc<[Rc<TsConfig>]> {
        if let Some(known) = self.candidates.borrow().get(folder.as_os_str()) {
            return known.clone();
        }
        let tree = resolver.tree;
        let own = CONFIG_NAMES.iter().map(|name| folder.join(name)).find(|path| tree.is_file(path));
        let (mut paths, mut all) = (Vec::from_iter(own.filter(|path| !tree.is_dependency(path))), Vec::new());
        while let Some(path) = paths.get(all.len()) {
            let config = TsConfig::load(resolver, path);
            paths.extend(Vec::from_iter(config.references.iter().filter(|it| !paths.contains(it)).cloned()));
            all.push(Rc::new(config));
        }
        // A referenced project compiles its files itself, so it goes before the one that refers to it.
        all.rotate_left(usize::from(!paths.is_empty()));
        all.sort_by_key(|config| !folder.starts_with(&config.folder));
        if let Some(parent) = folder.parent().filter(|it| it.starts_with(tree.root())) {
            all.extend(self.candidates(resolver, parent).iter().cloned());
        }
        self.candidates.borrow_mut().entry(folder.into()).or_insert(all.into()).clone()
    }
}

impl TsConfig {
    fn load(resolver: &Resolver, path: &Path) -> Self {
        let mut config = Self { folder: path.parent().unwrap_or(path).into(), ..Self::default() };
        let Some(written) = config.apply(resolver, path, &mut 0) else { return config };
        for reference in written["references"].as_array().into_iter().flatten().filter_map(|it| it["path"].as_str()) {
            let path = join_lexically(&config.folder, reference);
            config.references.push(if resolver.tree.is_folder(&path) { path.join("tsconfig.json") } else { path });
        }
        config
    }

    /// Applies the files that `path` extends, and then `path` itself. Returns what `path` holds.
    fn apply(&mut self, resolver: &Resolver, path: &Path, applied: &mut usize) -> Option<Value> {
        *applied += 1;
        let path = resolver.tree.real_path(path).filter(|_| *applied <= MAX_EXTENDED)?;
        let (written, folder) = (resolver.tree.json(&path)?, path.parent()?);
        for base in strings_in(&written["extends"]).iter().filter_map(|it| find_extended(resolver, folder, it)) {
            self.apply(resolver, &base, applied);
        }
        let options = written["compilerOptions"].as_object().into_iter().flatten().map(|(it, value)| (&**it, value));
        let lists = Vec::from_iter(FILE_LISTS.into_iter().filter_map(|it| Some((it, written.get(it)?))));
        for (name, value) in Vec::from_iter(options.chain(lists)) {
            let holds_paths = !value.is_null() && (PATH_OPTIONS.contains(&name) || FILE_LISTS.contains(&name));
            let absolute = |path: &String| self.absolute(folder, path).to_string_lossy().into_owned();
            let value = if holds_paths { strings_in(value).iter().map(absolute).collect() } else { value.clone() };
            self.options[name] = value;
            if name == "paths" {
                self.paths_folder = folder.into();
            }
        }
        Some(written)
    }

    fn absolute(&self, folder: &Path, path: &str) -> PathBuf {
        let path = path.replace('\\', "/");
        match path.strip_prefix(CONFIG_DIR) {
            Some(rest) => join_lexically(&self.folder, format!("./{rest}")),
            None => join_lexically(folder, &path),
        }
    }

    fn has(&self, option: &str) -> bool {
        !self.options[option].is_null()
    }

    /// An option whose value is one of a few words, which the compiler takes in any case.
    pub fn word(&self, option: &str) -> Option<String> {
        self.options[option].as_str().map(str::to_lowercase)
    }

    /// The paths in one of the [`PATH_OPTIONS`].
    pub fn paths_in(&self, option: &str) -> Vec<PathBuf> {
        strings_in(&self.options[option]).into_iter().map(PathBuf::from).collect()
    }

    pub fn algorithm(&self) -> Algorithm {
        match (self.word("moduleResolution").as_deref(), self.word("module").as_deref()) {
            (Some("classic"), _) | (None, Some("amd" | "umd" | "system" | "none")) => Algorithm::Classic,
            (Some("node" | "node10"), _) => Algorithm::Node10,
            (Some(word), _) | (None, Some(word)) if word.starts_with("node") => Algorithm::Node16,
            _ => Algorithm::Bundler,
        }
    }

    /// What `paths` makes of a specifier, or else what `baseUrl` does.
    pub fn aliases(&self, specifier: &str) -> Vec<PathBuf> {
        let base = self.paths_in("baseUrl").pop();
        let Some((targets, star)) = best_match(&self.options["paths"], specifier) else {
            return Vec::from_iter(base.map(|base| join_lexically(&base, specifier)));
        };
        let folder = base.as_ref().unwrap_or(&self.paths_folder);
        strings_in(targets).iter().map(|target| self.absolute(folder, &target.replacen('*', star, 1))).collect()
    }

    /// The same place as `path` in each of the other `rootDirs`, which together form one folder.
    pub fn in_other_roots(&self, path: &Path) -> Vec<PathBuf> {
        let roots = self.paths_in("rootDirs");
        let inner = roots.iter().filter_map(|root| path.strip_prefix(root).ok()).min_by_key(|it| it.as_os_str().len());
        inner.into_iter().flat_map(|inner| roots.iter().map(move |root| root.join(inner))).collect()
    }

    fn includes(&self, file: &Path) -> bool {
        let text = file.to_string_lossy();
        let is_in = |list: &str| {
            strings_in(&self.options[list]).iter().any(|pattern| {
                file.starts_with(pattern)
                    || matches_glob(pattern, &text)
                    || matches_glob(&format!("{pattern}/**"), &text)
            })
        };
        let by_default = !self.has("files") && !self.has("include") && file.starts_with(&self.folder);
        is_in("files") || (by_default || is_in("include")) && !is_in("exclude")
    }
}

/// The file that an `extends` names: a path, or something in a package.
fn find_extended(resolver: &Resolver, folder: &Path, written: &str) -> Option<PathBuf> {
    let existing = |path: PathBuf| {
        let candidates = [path.clone(), format!("{}.json", path.display()).into(), path.join("tsconfig.json")];
        candidates.into_iter().find(|it| resolver.tree.is_file(it))
    };
    if is_relative(written) {
        return existing(join_lexically(folder, written));
    }
    let (name, subpath) = split_name(written);
    let installed =
        folder.ancestors().map(|it| it.join("node_modules").join(name)).find(|it| resolver.tree.is_folder(it));
    let package = installed.or_else(|| Some(resolver.packages().named(name, folder)?.folder.clone()))?;
    let (manifest, inner) = (resolver.manifest(&package).unwrap_or_default(), format!(".{subpath}"));
    let exported = best_match(&manifest["exports"], &inner).into_iter();
    let exported = exported.flat_map(|(targets, star)| strings_in(targets).into_iter().map(|it| it.replace('*', star)));
    let named = manifest["tsconfig"].as_str().filter(|_| subpath.is_empty()).map(String::from);
    let mut paths = exported.filter(|path| path.ends_with(".json")).chain(named).chain([inner.clone()]);
    paths.find_map(|path| existing(join_lexically(&package, path)))
}

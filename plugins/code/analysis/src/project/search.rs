//! Finds the files that may use a name, and keeps count of those that a search passes over.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use super::{Project, SkipReason};
use crate::AnalysisError;
use crate::files::{MAX_ENTRIES, is_test};
use crate::index::{FileIndex, FileSummary, IndexedFile, ProjectGraph, Reach, WordKey, contains_word};
use crate::resolve::{ImportSyntax, is_built_in};
use crate::syntax::{Module, SourceFile};

/// Which files one search covers, and those that name its target but were left out.
#[derive(Default)]
pub(crate) struct SearchScope<'a> {
    reach: Option<Reach>,
    pub passed_over: BTreeSet<(SkipReason, &'a Path)>,
}

pub(super) struct SearchState<'a> {
    index: FileIndex<'a>,
    /// The file that the caller named. It is searched whatever it is.
    start: Option<&'a Module<'a>>,
    includes_tests: bool,
    graph: OnceCell<Option<ProjectGraph<'a>>>,
    /// Positions in the index of the files that may declare globals or ambient modules.
    ambient: Vec<usize>,
}

impl<'a> Project<'a> {
    /// Brings the index up to date, so that the project can be searched.
    pub fn prepare_search(&self, start: Option<&'a Module<'a>>, includes_tests: bool) {
        let tree = self.tree;
        let index = FileIndex::new(tree, |bytes| self.arena.bytes.alloc(bytes));
        let walk = tree.walk();
        if walk.is_truncated() {
            self.reach_limit(format!("{MAX_ENTRIES} files and folders"));
        }
        index.unreadable.iter().for_each(|(path, error)| self.skip(path, error));
        let may_hold_source = |link: &Path| {
            // What a link outside leads to cannot be seen, and a folder may have a dot in its name, as `shared.v2` has.
            let has_extension =
                link.extension().is_some_and(|it| it.as_encoded_bytes().iter().all(u8::is_ascii_alphabetic));
            !has_extension || SourceFile::is_source(link)
        };
        let outward = walk.links.iter().filter(|link| may_hold_source(link) && tree.real_path(link).is_none());
        let links = outward.map(|link| format!("{} is a link that leads outside the workspace.", link.display()));
        self.omissions.borrow_mut().skipped.extend(links.chain(walk.closed_folders.iter().cloned()));
        let ambient = index.files.iter().enumerate().filter(|(_, it)| it.summary.may_declare_globals());
        let ambient = ambient.map(|(position, _)| position).collect();
        self.search.get_or_init(|| SearchState { index, start, includes_tests, graph: OnceCell::new(), ambient });
    }

    /// A scope for what `files` declare: the projects whose imports lead there. See [`ProjectGraph::reach`].
    pub fn scope_around(&self, files: &[&'a Module<'a>], with_imported: bool) -> SearchScope<'a> {
        let reach = self.search.get().and_then(|state| {
            let graph =
                state.graph.get_or_init(|| ProjectGraph::new(self.tree, &state.index, self.resolver())).as_ref()?;
            let paths = || files.iter().map(|module| module.source.path.as_path());
            // Any project can use a global or an installed package without importing another project.
            let is_shared = files.iter().any(|it| self.is_library(it.root()) || it.may_declare_globals())
                || paths().any(|path| self.tree.is_dependency(path));
            (!is_shared).then(|| graph.reach(paths(), with_imported))
        });
        SearchScope { reach, passed_over: BTreeSet::new() }
    }

    /// The files in `scope` whose text holds `name`.
    pub fn modules_with(&self, name: &str, scope: &mut SearchScope<'a>) -> Vec<&'a Module<'a>> {
        let key = WordKey::new(name);
        let mut modules = self.modules_where(scope, Some(name), |file| file.summary.may_hold(&key));
        modules.extend(self.search.get().and_then(|state| state.start).filter(|it| !is_among(it, &modules)));
        modules
    }

    /// Every source file of the project.
    pub fn all_modules(&self, scope: &mut SearchScope<'a>) -> Vec<&'a Module<'a>> {
        self.modules_where(scope, None, |_| true)
    }

    /// The files that import `module`, and those with an import that does not resolve but ends in its file's name. A
    /// search by name can miss them, because an importer gives a default export a name of its own.
    pub fn importers(&self, module: &'a Module<'a>, scope: &mut SearchScope<'a>) -> Vec<&'a Module<'a>> {
        let path = &module.source.path;
        let stem = file_stem(path.to_str().unwrap_or_default());
        self.modules_where(scope, None, |file| {
            let may_lead_here = |it: &&str| stem == "index" || !it.starts_with('.') || it.contains(stem);
            file.summary.specifiers().filter(may_lead_here).any(|specifier| {
                let resolve = |syntax| self.resolver().resolve(file.path, specifier, syntax);
                match [ImportSyntax::Dynamic, ImportSyntax::Require].map(resolve) {
                    [None, None] => may_name_file(specifier, path),
                    found => found.iter().flatten().any(|it| it == path),
                }
            })
        })
    }

    /// What the index knows of the files that `scope` passed over for one of `reasons`.
    pub fn passed_over_summaries(&self, scope: &SearchScope<'a>, reasons: &[SkipReason]) -> Vec<FileSummary<'a>> {
        let files = self.search.get().into_iter().flat_map(|state| &state.index.files);
        let passed =
            files.filter(|file| reasons.iter().any(|&reason| scope.passed_over.contains(&(reason, file.path))));
        passed.map(|file| file.summary).collect()
    }

    /// Whether a search leaves out `path` because it is a test.
    pub fn is_unwanted_test(&self, path: &Path) -> bool {
        self.search.get().is_some_and(|state| !state.includes_tests)
            && is_test(&self.tree.relative(path).to_string_lossy())
    }

    /// The files that hold `name` and may declare something global. Ignored files count if they are declarations, since
    /// frameworks generate those.
    pub(super) fn ambient_modules_with(&self, name: &str) -> Vec<&'a Module<'a>> {
        let Some(state) = self.search.get() else { return Vec::new() };
        let key = WordKey::new(name);
        let files = state.ambient.iter().map(|&position| &state.index.files[position]);
        let wanted = files.filter(|file| {
            let is_generated = || file.path.to_string_lossy().ends_with(".d.ts");
            file.summary.may_hold(&key)
                && (file.is_source && !file.summary.is_minified() && (!file.is_ignored || is_generated()))
                && !self.is_unwanted_test(file.path)
        });
        let mut modules =
            Vec::from_iter(self.load(wanted.map(|file| file.path).collect(), Some(name)).filter_map(|(_, it)| it.ok()));
        modules.extend(state.start.filter(|it| it.may_declare_globals() && !is_among(it, &modules)));
        modules
    }

    /// Parses the files that pass `test` and hold `name`. Those that cannot be searched are noted in `scope`.
    fn modules_where(
        &self,
        scope: &mut SearchScope<'a>,
        name: Option<&str>,
        test: impl Fn(&IndexedFile<'a>) -> bool,
    ) -> Vec<&'a Module<'a>> {
        let Some(state) = self.search.get() else { return Vec::new() };
        let mut paths = Vec::new();
        for (position, file) in state.index.files.iter().enumerate().filter(|(_, file)| test(file)) {
            match self.reason_to_skip(state, position, scope) {
                Some(reason) => _ = scope.passed_over.insert((reason, file.path)),
                None => paths.push(file.path),
            }
        }
        let parsed = self.load(paths, name).filter_map(|(path, module)| {
            module.inspect_err(|_| _ = scope.passed_over.insert((SkipReason::Unreadable, path))).ok()
        });
        parsed.collect()
    }

    fn reason_to_skip(&self, state: &SearchState<'a>, position: usize, scope: &SearchScope) -> Option<SkipReason> {
        let file = &state.index.files[position];
        let graph = state.graph.get().and_then(Option::as_ref).zip(scope.reach.as_ref());
        Some(match file {
            _ if state.start.is_some_and(|start| start.source.path.as_os_str() == file.path.as_os_str()) => {
                return None;
            }
            IndexedFile { is_ignored: true, .. } => SkipReason::Ignored,
            IndexedFile { is_source: false, .. } => SkipReason::OtherLanguage,
            _ if graph.is_some_and(|(graph, reach)| !graph.covers(reach, position)) => SkipReason::UnrelatedProject,
            _ if self.is_unwanted_test(file.path) => SkipReason::Test,
            _ if file.summary.is_minified() => {
                let message = format!("{} is minified, so it was not parsed.", file.path.display());
                self.omissions.borrow_mut().skipped.insert(message);
                SkipReason::Minified
            }
            _ => return None,
        })
    }

    /// Reads files together, and parses those whose text holds `name`.
    fn load(
        &self,
        paths: Vec<&'a Path>,
        name: Option<&str>,
    ) -> impl Iterator<Item = (&'a Path, Result<&'a Module<'a>, AnalysisError>)> {
        const FILES_PER_CALL: usize = 32;
        let mut loaded = Vec::new();
        for batch in paths.chunks(FILES_PER_CALL) {
            self.read_together(batch);
            let holds_name =
                |path: &&&Path| name.zip(self.source(path).ok()).is_none_or(|(name, it)| contains_word(&it.text, name));
            loaded.extend(batch.iter().filter(holds_name).map(|&path| (path, self.module(path))));
        }
        loaded.into_iter()
    }
}

/// Whether an import that does not resolve ends in the name of the file at `path`, or of the folder that it is the
/// index of.
pub(crate) fn may_name_file(specifier: &str, path: &Path) -> bool {
    let names = path.iter().rev().filter_map(|part| part.to_str()).map(file_stem);
    !is_built_in(specifier) && names.take(2).find(|&name| name != "index") == Some(file_stem(specifier))
}

/// The last name in a path, up to its first dot.
pub(crate) fn file_stem(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

fn is_among<'a>(module: &Module<'a>, modules: &[&'a Module<'a>]) -> bool {
    modules.iter().any(|it| std::ptr::eq(*it, module))
}

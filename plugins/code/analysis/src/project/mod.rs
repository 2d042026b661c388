//! Many files: loads each when it is first needed, and follows names from one to another.

mod auto_imports;
mod coverage;
mod exports;
mod memo;
mod names;
mod search;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use oxc_allocator::Allocator;
use oxc_span::SourceType;
use rustc_hash::FxHashMap;

use crate::files::FileTree;
use crate::resolve::Resolver;
use crate::syntax::{Diagnostic, Module, Node, SourceFile};
use crate::{AnalysisError, FileSystem};
pub(crate) use coverage::{Coverage, SkipReason};
pub(crate) use exports::{DEFAULT, EXPORT_EQUALS, commonjs_export};
pub(crate) use memo::{MemoTable, RecursionGuard};
use search::SearchState;
pub(crate) use search::{SearchScope, file_stem, may_name_file};

/// How many bytes of source one call reads for parsing.
const MAX_READ_BYTES: usize = 128 << 20;
/// How many syntax nodes one call makes, which is about 30 MiB of ordinary code. They must fit in the sandbox's memory,
/// and the size of the text is a poor guide: minified code has five times as many for each byte.
const MAX_NODES: usize = 4_000_000;

/// Owns all that one call allocates, so that nodes and types can be plain references.
#[derive(Default)]
pub(crate) struct Arena<'a> {
    allocator: Allocator,
    sources: typed_arena::Arena<SourceFile>,
    modules: typed_arena::Arena<Module<'a>>,
    bytes: typed_arena::Arena<Vec<u8>>,
    tree: OnceCell<FileTree>,
}

/// What a result leaves out: files that could not be read, code with syntax errors, and all beyond a limit.
#[derive(Default)]
pub(crate) struct Omissions {
    pub skipped: BTreeSet<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub limit: Option<String>,
}

type FileCache<T> = RefCell<FxHashMap<OsString, Result<T, AnalysisError>>>;

/// The workspace's source files for one call, with every result that was computed from them so far.
pub(crate) struct Project<'a> {
    pub tree: &'a FileTree,
    pub guard: RecursionGuard,
    pub omissions: RefCell<Omissions>,
    arena: &'a Arena<'a>,
    resolver: OnceCell<Resolver<'a>>,
    sources: FileCache<&'a SourceFile>,
    modules: FileCache<&'a Module<'a>>,
    read_bytes: Cell<usize>,
    nodes: Cell<usize>,
    search: OnceCell<SearchState<'a>>,
    /// The declarations of the built-in types. Set only when a type checker is made.
    library_text: OnceCell<&'static str>,
    /// The same, parsed when a global is first looked up.
    library: OnceCell<&'a Module<'a>>,
    exports: exports::ExportCache<'a>,
    entities: MemoTable<Node<'a>, Option<Node<'a>>>,
    augmented: MemoTable<Node<'a>, bool>,
    globals: MemoTable<&'a str, Option<Node<'a>>>,
    ambient_modules: MemoTable<&'a str, Option<Node<'a>>>,
}

impl<'a> Project<'a> {
    pub fn new(arena: &'a Arena<'a>, files: impl FileSystem) -> Self {
        Self {
            tree: arena.tree.get_or_init(|| FileTree::new(files)),
            guard: RecursionGuard::default(),
            omissions: RefCell::default(),
            arena,
            resolver: OnceCell::new(),
            sources: FileCache::default(),
            modules: FileCache::default(),
            read_bytes: Cell::new(0),
            nodes: Cell::new(0),
            search: OnceCell::new(),
            library_text: OnceCell::new(),
            library: OnceCell::new(),
            exports: exports::ExportCache::default(),
            entities: MemoTable::default(),
            augmented: MemoTable::default(),
            globals: MemoTable::default(),
            ambient_modules: MemoTable::default(),
        }
    }

    pub fn allocator(&self) -> &'a Allocator {
        &self.arena.allocator
    }

    /// Parses the file that a caller named.
    pub fn open(&self, given: &str) -> Result<&'a Module<'a>, AnalysisError> {
        self.module(&self.tree.locate(given)?)
    }

    /// Adds the declarations of built-in globals. They take precedence over the project's own globals.
    pub fn add_library(&self, declarations: &'static str) {
        self.library_text.get_or_init(|| declarations);
    }

    fn library(&self) -> Option<&'a Module<'a>> {
        let &text = self.library_text.get()?;
        Some(self.library.get_or_init(|| {
            let source = self.arena.sources.alloc(SourceFile::new("lib.d.ts".into(), text.into(), SourceType::d_ts()));
            let module = Module::parse(self.allocator(), source).expect("the library is not nested deeply");
            self.arena.modules.alloc(module)
        }))
    }

    pub fn is_library(&self, node: Node<'a>) -> bool {
        self.library.get().is_some_and(|library| library.root() == node.module.root())
    }

    pub fn module(&self, path: &Path) -> Result<&'a Module<'a>, AnalysisError> {
        cached(&self.modules, path, || {
            let source = self.source(path)?;
            if self.nodes.get() + source.text.len() / 2 > MAX_NODES {
                let error = self.reach_limit(format!("parsing {MAX_NODES} syntax nodes"));
                self.omissions.borrow_mut().skipped.insert(format!("{} is past the limit on parsing.", path.display()));
                return Err(error);
            }
            let module = Module::parse(self.allocator(), source).inspect_err(|error| self.skip(path, error))?;
            self.nodes.update(|nodes| nodes + module.semantic.nodes().len());
            if !self.tree.is_dependency(path) {
                self.omissions.borrow_mut().diagnostics.extend(module.diagnostics.iter().cloned());
            }
            Ok(&*self.arena.modules.alloc(module))
        })
    }

    fn source(&self, path: &Path) -> Result<&'a SourceFile, AnalysisError> {
        self.read_together(&[path]);
        self.sources.borrow()[path.as_os_str()].clone()
    }

    /// Reads those of `paths` that are not read yet, in one call to the host.
    fn read_together(&self, paths: &[&Path]) {
        let mut sources = self.sources.borrow_mut();
        let mut new = Vec::new();
        for &path in paths {
            if sources.contains_key(path.as_os_str()) {
                continue;
            }
            if !SourceFile::is_source(path) {
                sources.insert(path.into(), Err(SourceFile::unsupported(path)));
            } else if self.read_bytes.get() > MAX_READ_BYTES {
                sources.insert(path.into(), Err(self.reach_limit(format!("reading {} MiB", MAX_READ_BYTES >> 20))));
            } else {
                new.push(path);
            }
        }
        if new.is_empty() {
            return;
        }
        for (&path, text) in new.iter().zip(self.tree.texts(&new)) {
            let source = text.inspect_err(|error| self.skip(path, error)).map(|text| {
                self.read_bytes.update(|bytes| bytes + text.len());
                &*self.arena.sources.alloc(SourceFile::of_file(path, text))
            });
            sources.insert(path.into(), source);
        }
    }

    pub fn resolver(&self) -> &Resolver<'a> {
        self.resolver.get_or_init(|| Resolver::new(self.tree))
    }

    /// Records that one of the project's own files could not be read.
    fn skip(&self, path: &Path, error: &AnalysisError) {
        if !self.tree.is_dependency(path) {
            self.omissions.borrow_mut().skipped.insert(error.message.clone());
        }
    }

    /// Records that a size limit ended the search, and returns the same message as an error.
    fn reach_limit(&self, limit: String) -> AnalysisError {
        let message =
            format!("The search stopped after {limit}. Use a smaller workspace, or have git ignore generated code.");
        self.omissions.borrow_mut().limit = Some(message.clone());
        AnalysisError::new("project_too_large", message)
    }
}

fn cached<T: Copy>(
    cache: &FileCache<T>,
    path: &Path,
    load: impl FnOnce() -> Result<T, AnalysisError>,
) -> Result<T, AnalysisError> {
    if let Some(known) = cache.borrow().get(path.as_os_str()) {
        return known.clone();
    }
    let loaded = load();
    cache.borrow_mut().insert(path.into(), loaded.clone());
    loaded
}

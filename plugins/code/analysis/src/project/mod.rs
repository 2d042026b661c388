//! Many files: loads each when it is first needed, and follows names from one to another.

mod exports;
mod index;
mod memo;
mod names;
#[cfg(test)]
mod tests;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use oxc_allocator::Allocator;
use oxc_span::SourceType;
use rustc_hash::FxHashMap;

use crate::files::{FileTree, Resolver};
use crate::syntax::{Diagnostic, Module, Node, SourceFile};
use crate::{AnalysisError, FileSystem};
pub(crate) use exports::{DEFAULT, EXPORT_EQUALS, commonjs_export};
use index::WordIndex;
pub(crate) use memo::{MemoTable, RecursionGuard};

/// How many bytes of source one call parses. The syntax trees must fit in the sandbox's memory.
const MAX_PARSED_BYTES: usize = 48 << 20;

/// Owns all that one call allocates, so that nodes and types can be plain references.
#[derive(Default)]
pub(crate) struct Arena<'a> {
    allocator: Allocator,
    sources: typed_arena::Arena<SourceFile>,
    modules: typed_arena::Arena<Module<'a>>,
}

/// What a result leaves out: files that could not be read, code with syntax errors, and all beyond a limit.
#[derive(Default)]
pub(crate) struct Omissions {
    pub skipped: Vec<AnalysisError>,
    pub diagnostics: Vec<Diagnostic>,
    pub limit: Option<String>,
}

type FileCache<T> = RefCell<FxHashMap<OsString, Result<T, AnalysisError>>>;

/// The workspace's source files for one call, with every result that was computed from them so far.
pub(crate) struct Project<'a> {
    pub tree: Arc<FileTree>,
    pub guard: RecursionGuard,
    pub omissions: RefCell<Omissions>,
    arena: &'a Arena<'a>,
    resolver: OnceCell<Resolver>,
    sources: FileCache<&'a SourceFile>,
    modules: FileCache<&'a Module<'a>>,
    parsed_bytes: Cell<usize>,
    index: OnceCell<WordIndex<'a>>,
    /// The declarations of the built-in types. Set only when a type checker is made.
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
            tree: Arc::new(FileTree::new(files)),
            guard: RecursionGuard::default(),
            omissions: RefCell::default(),
            arena,
            resolver: OnceCell::new(),
            sources: FileCache::default(),
            modules: FileCache::default(),
            parsed_bytes: Cell::new(0),
            index: OnceCell::new(),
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
    pub fn add_library(&self, declarations: &str) -> Result<(), AnalysisError> {
        let source =
            self.arena.sources.alloc(SourceFile::new("lib.d.ts".into(), declarations.into(), SourceType::d_ts()));
        let module = self.arena.modules.alloc(Module::parse(self.allocator(), source)?);
        self.library.get_or_init(|| module);
        Ok(())
    }

    pub fn is_library(&self, node: Node<'a>) -> bool {
        self.library.get().is_some_and(|library| library.root() == node.module.root())
    }

    pub fn module(&self, path: &Path) -> Result<&'a Module<'a>, AnalysisError> {
        cached(&self.modules, path, || {
            let source = self.source(path)?;
            self.parsed_bytes.set(self.parsed_bytes.get().saturating_add(source.text.len()));
            if self.parsed_bytes.get() > MAX_PARSED_BYTES {
                return Err(self.reach_limit(format!("parsing {} MiB of source", MAX_PARSED_BYTES >> 20)));
            }
            let module = Module::parse(self.allocator(), source).inspect_err(|error| self.skip(path, error))?;
            if !is_dependency(&self.tree, path) {
                self.omissions.borrow_mut().diagnostics.extend(module.diagnostics.iter().cloned());
            }
            Ok(&*self.arena.modules.alloc(module))
        })
    }

    fn source(&self, path: &Path) -> Result<&'a SourceFile, AnalysisError> {
        cached(&self.sources, path, || {
            let source = SourceFile::read(&self.tree, path).inspect_err(|error| self.skip(path, error))?;
            Ok(&*self.arena.sources.alloc(source))
        })
    }

    fn resolver(&self) -> &Resolver {
        self.resolver.get_or_init(|| Resolver::new(self.tree.clone()))
    }

    /// Records that one of the project's own source files could not be read.
    fn skip(&self, path: &Path, error: &AnalysisError) {
        if SourceFile::dialect(path).is_some() && !is_dependency(&self.tree, path) {
            self.omissions.borrow_mut().skipped.push(error.clone());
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

fn is_dependency(tree: &FileTree, path: &Path) -> bool {
    path.strip_prefix(tree.root()).is_ok_and(|inner| inner.iter().any(|part| part == "node_modules"))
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

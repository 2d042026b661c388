//! Many files: loads each when it is first needed, and follows names from one to another.

mod exports;
mod index;
mod memo;
mod names;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use oxc_allocator::Allocator;
use oxc_span::SourceType;
use rustc_hash::FxHashMap;

use crate::files::{Resolver, Tree};
use crate::syntax::{Diagnostic, Module, Node, Source};
use crate::{Error, FileSystem};
pub(crate) use exports::{DEFAULT, WHOLE, commonjs_export};
use index::Index;
pub(crate) use memo::{Guard, Memo};

/// Source bytes that one call parses. Their trees must fit in the sandbox's memory.
const MAX_PARSED_BYTES: usize = 48 << 20;

/// Owns all that one call allocates, so that nodes and types can be plain references.
#[derive(Default)]
pub(crate) struct Arena<'a> {
    allocator: Allocator,
    sources: typed_arena::Arena<Source>,
    modules: typed_arena::Arena<Module<'a>>,
}

/// Something that kept an answer from being whole.
#[derive(Default)]
pub(crate) struct Gaps {
    pub skipped: Vec<Error>,
    pub diagnostics: Vec<Diagnostic>,
    pub limit: Option<String>,
}

type Cache<T> = RefCell<FxHashMap<OsString, Result<T, Error>>>;

pub(crate) struct Project<'a> {
    pub tree: Arc<Tree>,
    pub guard: Guard,
    pub gaps: RefCell<Gaps>,
    arena: &'a Arena<'a>,
    resolver: OnceCell<Resolver>,
    sources: Cache<&'a Source>,
    modules: Cache<&'a Module<'a>>,
    parsed_bytes: Cell<usize>,
    index: OnceCell<Index<'a>>,
    /// The built-in types, once a question needs them.
    library: OnceCell<&'a Module<'a>>,
    exports: exports::Tables<'a>,
    entities: Memo<Node<'a>, Option<Node<'a>>>,
    augmented: Memo<Node<'a>, bool>,
    globals: Memo<&'a str, Option<Node<'a>>>,
    ambient_modules: Memo<&'a str, Option<Node<'a>>>,
}

impl<'a> Project<'a> {
    pub fn new(arena: &'a Arena<'a>, files: impl FileSystem) -> Self {
        Self {
            tree: Arc::new(Tree::new(files)),
            guard: Guard::default(),
            gaps: RefCell::default(),
            arena,
            resolver: OnceCell::new(),
            sources: Cache::default(),
            modules: Cache::default(),
            parsed_bytes: Cell::new(0),
            index: OnceCell::new(),
            library: OnceCell::new(),
            exports: exports::Tables::default(),
            entities: Memo::default(),
            augmented: Memo::default(),
            globals: Memo::default(),
            ambient_modules: Memo::default(),
        }
    }

    pub fn allocator(&self) -> &'a Allocator {
        &self.arena.allocator
    }

    /// The file that a caller named.
    pub fn open(&self, given: &str) -> Result<&'a Module<'a>, Error> {
        self.module(&self.tree.locate(given)?)
    }

    /// Declares globals that the project does not, ahead of the project's own.
    pub fn add_library(&self, declarations: &str) -> Result<(), Error> {
        let source = self.arena.sources.alloc(Source::new("lib.d.ts".into(), declarations.into(), SourceType::d_ts()));
        let module = self.arena.modules.alloc(Module::parse(self.allocator(), source)?);
        self.library.get_or_init(|| module);
        Ok(())
    }

    pub fn is_library(&self, node: Node<'a>) -> bool {
        self.library.get().is_some_and(|library| library.root() == node.module.root())
    }

    pub fn module(&self, path: &Path) -> Result<&'a Module<'a>, Error> {
        cached(&self.modules, path, || {
            let source = self.source(path)?;
            self.parsed_bytes.set(self.parsed_bytes.get().saturating_add(source.text.len()));
            if self.parsed_bytes.get() > MAX_PARSED_BYTES {
                return Err(self.reach_limit(format!("parsing {} MiB of source", MAX_PARSED_BYTES >> 20)));
            }
            let module = Module::parse(self.allocator(), source).inspect_err(|error| self.skip(path, error))?;
            if !is_dependency(&self.tree, path) {
                self.gaps.borrow_mut().diagnostics.extend(module.diagnostics.iter().cloned());
            }
            Ok(&*self.arena.modules.alloc(module))
        })
    }

    fn source(&self, path: &Path) -> Result<&'a Source, Error> {
        cached(&self.sources, path, || {
            let source = Source::read(&self.tree, path).inspect_err(|error| self.skip(path, error))?;
            Ok(&*self.arena.sources.alloc(source))
        })
    }

    fn resolver(&self) -> &Resolver {
        self.resolver.get_or_init(|| Resolver::new(self.tree.clone()))
    }

    fn skip(&self, path: &Path, error: &Error) {
        if Source::dialect(path).is_some() && !is_dependency(&self.tree, path) {
            self.gaps.borrow_mut().skipped.push(error.clone());
        }
    }

    fn reach_limit(&self, limit: String) -> Error {
        let message =
            format!("The search stopped after {limit}. Use a smaller workspace, or have git ignore generated code.");
        self.gaps.borrow_mut().limit = Some(message.clone());
        Error::new("project_too_large", message)
    }
}

fn is_dependency(tree: &Tree, path: &Path) -> bool {
    path.strip_prefix(tree.root()).is_ok_and(|inner| inner.iter().any(|part| part == "node_modules"))
}

fn cached<T: Copy>(cache: &Cache<T>, path: &Path, load: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    if let Some(known) = cache.borrow().get(path.as_os_str()) {
        return known.clone();
    }
    let loaded = load();
    cache.borrow_mut().insert(path.into(), loaded.clone());
    loaded
}

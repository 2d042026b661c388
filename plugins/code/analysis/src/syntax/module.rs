//! A parsed file, with its scopes and symbols.

use std::cell::{Cell, OnceCell};
use std::fmt;

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{Program, Statement};
use oxc_semantic::{NodeId, Semantic, SemanticBuilder, Stats};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Node, SourceFile, nesting, recovery};
use crate::AnalysisError;
use crate::components::Origin;

/// How many syntax errors are reported for one file.
const MAX_DIAGNOSTICS: usize = 20;
/// Up to this many bytes of code, the sizes of a file's tables are estimated. A wrong guess then wastes little memory.
const MAX_ESTIMATED_BYTES: u32 = 32 << 10;

/// A syntax error.
#[derive(Clone, Debug, JsonSchema, Serialize)]
pub struct Diagnostic {
    file_path: String,
    line: usize,
    column: usize,
    message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}: {}", self.file_path, self.line, self.column, self.message)
    }
}

pub(crate) struct Module<'a> {
    pub source: &'a SourceFile,
    pub semantic: Semantic<'a>,
    pub diagnostics: Vec<Diagnostic>,
    /// The nodes that spell each name. Built on the second search.
    names: OnceCell<FxHashMap<&'a str, Vec<NodeId>>>,
    was_searched: Cell<bool>,
    dynamic_imports: OnceCell<Vec<(NodeId, NodeId)>>,
}

impl<'a> Module<'a> {
    pub fn parse(allocator: &'a Allocator, source: &'a SourceFile) -> Result<Self, AnalysisError> {
        if let Some(offset) = nesting::find_too_deep(&source.text, source.dialect.is_jsx()) {
            let message = format!(
                "{} is nested too deeply at line {}. The limit is {} levels of brackets, or a chain of a thousand \
                 operators or more. Split the expression.",
                source.path.display(),
                source.line(offset as u32),
                nesting::MAX_LEVELS,
            );
            return Err(AnalysisError::new("file_too_deep", message));
        }
        let mut parsed = recovery::parse(allocator, &source.text, source.dialect);
        let mut errors: Vec<_> = parsed.diagnostics.errors().map(recovery::syntax_error).collect();
        if parsed.panicked {
            let (repaired_text, found) = recovery::repair_file(&source.text, source.dialect);
            parsed = recovery::parse(allocator, allocator.alloc_str(&repaired_text), source.dialect);
            if !found.is_empty() {
                errors = found.into_iter().chain(parsed.diagnostics.errors().map(recovery::syntax_error)).collect();
            }
        }
        // A template's pieces were parsed one by one. What is wrong only in their translation is not the user's error.
        errors.retain(|&(offset, _)| parsed.panicked || source.origin(offset as u32) != Origin::Template);
        errors.sort();
        let diagnostic = |(offset, message): recovery::SyntaxError| {
            let (line, column) = (source.line(offset as u32), source.column(offset as u32));
            Diagnostic { file_path: source.display_path(), line, column, message }
        };
        let diagnostics = errors.into_iter().take(MAX_DIAGNOSTICS).map(diagnostic).collect();
        let semantic = semantic_builder(&parsed.program).build(allocator.alloc(parsed.program)).semantic;
        Ok(Self {
            source,
            semantic,
            diagnostics,
            names: OnceCell::new(),
            was_searched: Cell::new(false),
            dynamic_imports: OnceCell::new(),
        })
    }

    pub fn root(&'a self) -> Node<'a> {
        Node::new(self, NodeId::ROOT)
    }

    /// Whether the file has no import and no export, which makes its names global.
    pub fn is_script(&'a self) -> bool {
        !self.root().statements().iter().any(Statement::is_module_declaration)
    }

    /// Whether other files can use something of this file without importing it.
    pub fn may_declare_globals(&'a self) -> bool {
        let is_ambient = |it: &Statement| {
            matches!(it, Statement::TSGlobalDeclaration(_) | Statement::TSExternalModuleDeclaration(_))
        };
        self.is_script() || self.root().statements().iter().any(is_ambient)
    }

    /// Whether `name` stands in a part of the file that a syntax error kept from being parsed.
    pub fn has_lost(&'a self, name: &str) -> bool {
        let parsed = self.semantic.source_text();
        let is_blanked = |(at, _): (usize, &str)| parsed.get(at..at + name.len()) != Some(name);
        !self.diagnostics.is_empty() && self.source.text.match_indices(name).any(is_blanked)
    }

    /// Each `import()` and `require()`, with its argument.
    pub fn dynamic_imports(&'a self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        let calls = self.dynamic_imports.get_or_init(|| {
            let with_argument = |node: Node| match node.kind() {
                AstKind::ImportExpression(it) => Some((node.id, it.source.node_id())),
                AstKind::CallExpression(it) if it.callee.is_specific_id("require") => {
                    Some((node.id, it.arguments.first()?.node_id()))
                }
                _ => None,
            };
            self.nodes().filter_map(with_argument).collect()
        });
        calls.iter().map(|&(call, argument)| (Node::new(self, call), Node::new(self, argument)))
    }

    /// Every identifier and string that spells `name`, in the order of the text.
    pub fn occurrences(&'a self, name: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        // Most files are asked for one name only, and looking at each node once costs less than making the table.
        let ids = if self.was_searched.replace(true) {
            self.names.get_or_init(|| self.list_names()).get(name).cloned().unwrap_or_default()
        } else {
            self.nodes().filter(|node| node.spelling() == Some(name)).map(|node| node.id).collect()
        };
        ids.into_iter().map(move |id| Node::new(self, id))
    }

    fn list_names(&'a self) -> FxHashMap<&'a str, Vec<NodeId>> {
        let mut names = FxHashMap::<_, Vec<_>>::default();
        for node in self.nodes() {
            if let Some(name) = node.spelling() {
                names.entry(name).or_default().push(node.id);
            }
        }
        names
    }

    fn nodes(&'a self) -> impl Iterator<Item = Node<'a>> {
        (0..self.semantic.nodes().len()).map(move |index| Node::new(self, NodeId::new(index)))
    }
}

/// Without sizes for its tables, the builder first walks the whole tree to count them. Tables that are too small grow.
fn semantic_builder<'a>(program: &Program) -> SemanticBuilder<'a> {
    let builder = SemanticBuilder::new().with_build_nodes(true);
    let comment_bytes: u32 = program.comments.iter().map(|comment| comment.span.size()).sum();
    match (program.source_text.len() as u32).saturating_sub(comment_bytes) {
        // Ordinary code has a little less than a node in 5 bytes, a scope in 100, a symbol in 40 and a reference in 24.
        bytes @ ..=MAX_ESTIMATED_BYTES => {
            builder.with_stats(Stats::new(bytes / 5, bytes / 100, bytes / 40, bytes / 24))
        }
        _ => builder,
    }
}

//! A parsed and bound file.

use std::cell::OnceCell;

use oxc_allocator::Allocator;
use oxc_semantic::{NodeId, Semantic, SemanticBuilder};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Node, Source, nesting, recovery};
use crate::Error;

/// Syntax errors that are reported for one file.
const MAX_DIAGNOSTICS: usize = 20;

/// A syntax error.
#[derive(Clone, Debug, JsonSchema, Serialize)]
pub struct Diagnostic {
    file_path: String,
    line: usize,
    column: usize,
    message: String,
}

pub(crate) struct Module<'a> {
    pub source: &'a Source,
    pub semantic: Semantic<'a>,
    pub diagnostics: Vec<Diagnostic>,
    names: OnceCell<FxHashMap<&'a str, Vec<NodeId>>>,
}

impl<'a> Module<'a> {
    pub fn parse(allocator: &'a Allocator, source: &'a Source) -> Result<Self, Error> {
        if let Some(offset) = nesting::too_deep(&source.text, source.dialect.is_jsx()) {
            let message = format!(
                "{} is nested too deeply at line {}. The limit is {} levels of brackets, or a chain of a thousand \
                 operators or more. Split the expression.",
                source.path.display(),
                source.line(offset as u32),
                nesting::MAX_LEVELS,
            );
            return Err(Error::new("file_too_deep", message));
        }
        let mut parsed = recovery::parse(allocator, &source.text, source.dialect);
        let mut faults: Vec<_> = parsed.diagnostics.errors().map(recovery::fault).collect();
        if parsed.panicked {
            let (mended, found) = recovery::mend(&source.text, source.dialect);
            parsed = recovery::parse(allocator, allocator.alloc_str(&mended), source.dialect);
            if !found.is_empty() {
                faults = found.into_iter().chain(parsed.diagnostics.errors().map(recovery::fault)).collect();
            }
        }
        faults.sort();
        let diagnostic = |(offset, message): recovery::Fault| {
            let (line, column) = (source.line(offset as u32), source.column(offset as u32));
            Diagnostic { file_path: source.display_path(), line, column, message }
        };
        let diagnostics = faults.into_iter().take(MAX_DIAGNOSTICS).map(diagnostic).collect();
        let semantic = SemanticBuilder::new().with_build_nodes(true).build(allocator.alloc(parsed.program)).semantic;
        Ok(Self { source, semantic, diagnostics, names: OnceCell::new() })
    }

    pub fn root(&'a self) -> Node<'a> {
        Node::new(self, NodeId::ROOT)
    }

    /// Every identifier and string that spells `name`, in the order of the text.
    pub fn spellings(&'a self, name: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let names = self.names.get_or_init(|| {
            let mut names = FxHashMap::<_, Vec<_>>::default();
            for node in self.root().descendants() {
                if let Some(name) = node.spelling() {
                    names.entry(name).or_default().push(node.id);
                }
            }
            names
        });
        names.get(name).into_iter().flatten().map(move |&id| Node::new(self, id))
    }
}

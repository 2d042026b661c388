//! What a file or a namespace exports under a name.

use std::cell::RefCell;
use std::rc::Rc;

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, Statement, TSNamespaceDeclarationBody};
use rustc_hash::FxHashMap;

use super::{MemoTable, Project};
use crate::resolve::ImportSyntax;
use crate::syntax::Node;

pub(crate) const DEFAULT: &str = "default";
/// The name under which `export = x` and `module.exports = x` are kept.
pub(crate) const EXPORT_EQUALS: &str = "export=";

#[derive(Default)]
pub(super) struct ExportCache<'a> {
    tables: RefCell<FxHashMap<Node<'a>, Rc<ExportTable<'a>>>>,
    answers: MemoTable<(Node<'a>, &'a str), Option<Node<'a>>>,
}

#[derive(Default)]
struct ExportTable<'a> {
    /// A node that names the export, or the export itself when it has no name.
    named: FxHashMap<&'a str, Node<'a>>,
    /// The specifiers of `export * from`.
    stars: Vec<&'a str>,
}

impl<'a> Project<'a> {
    /// The entity that a module or a namespace exports as `name`.
    pub fn export(&self, container: Node<'a>, name: &'a str) -> Option<Node<'a>> {
        self.exports.answers.get(&self.guard, (container, name), || {
            self.declarations(container).into_iter().find_map(|block| self.export_of_block(block, name))
        })
    }

    /// Every name that a module exports, `export *` included.
    pub fn export_names(&self, module: Node<'a>) -> Vec<&'a str> {
        let (mut names, mut blocks, mut visited) = (Vec::new(), vec![module], 0);
        while let Some(&block) = blocks.get(visited) {
            let table = self.export_table(block);
            names.extend(table.named.keys().filter(|&&name| visited == 0 || name != DEFAULT));
            for next in table.stars.iter().filter_map(|specifier| self.imported_module(block, specifier)) {
                if !blocks.contains(&next) {
                    blocks.push(next);
                }
            }
            visited += 1;
        }
        names
    }

    /// The names that a module exports by name.
    pub fn own_export_names(&self, module: Node<'a>) -> Vec<&'a str> {
        self.export_table(module).named.keys().copied().collect()
    }

    /// The entities that a module exports by name.
    pub fn own_exports(&self, module: Node<'a>) -> Vec<Node<'a>> {
        self.own_export_names(module).into_iter().filter_map(|name| self.export(module, name)).collect()
    }

    fn export_table(&self, block: Node<'a>) -> Rc<ExportTable<'a>> {
        self.exports.tables.borrow_mut().entry(block).or_insert_with(|| Rc::new(ExportTable::new(block))).clone()
    }

    fn export_of_block(&self, block: Node<'a>, name: &'a str) -> Option<Node<'a>> {
        let table = self.export_table(block);
        let entity = |&node: &Node<'a>| self.entity(node).unwrap_or(node);
        if let Some(node) = table.named.get(name) {
            return Some(entity(node));
        }
        if let Some(whole) = table.named.get(EXPORT_EQUALS).map(entity) {
            return if name == DEFAULT { Some(whole) } else { self.export(whole, name) };
        }
        let stars = table.stars.iter().filter(|_| name != DEFAULT && name != EXPORT_EQUALS);
        let mut stars = stars.filter(|specifier| self.may_export(block, specifier, name));
        stars.find_map(|specifier| self.export(self.imported_module(block, specifier)?, name))
    }

    /// Whether the text of the imported file could export `name`. This test saves parsing every file that an index file
    /// re-exports with `export *`.
    fn may_export(&self, importer: Node<'a>, specifier: &str, name: &str) -> bool {
        let path = self.resolver().resolve(&importer.module.source.path, specifier, ImportSyntax::Statement);
        path.and_then(|path| self.source(&path).ok()).is_none_or(|source| {
            [name, "export *", "export*", "export type *"].iter().any(|words| source.text.contains(words))
        })
    }
}

impl<'a> ExportTable<'a> {
    fn new(block: Node<'a>) -> Self {
        let mut table = Self::default();
        if let Some(namespace) = block.kind().as_ts_namespace_declaration()
            && let TSNamespaceDeclarationBody::TSNamespaceDeclaration(inner) = &namespace.body
        {
            table.add_declared(block.at(inner.node_id()));
        }
        let exports_all = exports_everything(block);
        for declaration in block.declarations() {
            match declaration.export_statement().map(Node::kind) {
                Some(AstKind::ExportDefaultDeclaration(_)) => {
                    table.add(DEFAULT, declaration.binding().unwrap_or(declaration))
                }
                Some(_) => table.add_declared(declaration),
                None => {
                    table.add_statement(declaration);
                    if exports_all {
                        table.add_declared(declaration);
                    }
                }
            }
        }
        table
    }

    fn add(&mut self, name: &'a str, node: Node<'a>) {
        self.named.entry(name).or_insert(node);
    }

    fn add_declared(&mut self, declaration: Node<'a>) {
        for binding in declaration.bindings() {
            self.add(binding.spelling().unwrap_or_default(), binding);
        }
    }

    fn add_statement(&mut self, node: Node<'a>) {
        let specifiers = match node.kind() {
            AstKind::ExportNamedDeclaration(export) => &export.specifiers,
            AstKind::ExportFromDeclaration(export) => &export.specifiers,
            AstKind::ExportAllDeclaration(export) => {
                return match &export.exported {
                    Some(name) => self.add(name.name().as_str(), node.at(name.node_id())),
                    None => self.stars.push(export.source.value.as_str()),
                };
            }
            AstKind::TSExportAssignment(export) => return self.add(EXPORT_EQUALS, node.unwrapped(&export.expression)),
            AstKind::ExpressionStatement(statement) => {
                return self.add_commonjs(node.at(statement.expression.node_id()));
            }
            _ => return,
        };
        for specifier in specifiers {
            self.add(specifier.exported.name().as_str(), node.at(specifier.local.node_id()));
        }
    }

    fn add_commonjs(&mut self, assignment: Node<'a>) {
        let Some((name, value)) = commonjs_export(assignment) else { return };
        if !matches!(value, Expression::ObjectExpression(_)) || name != EXPORT_EQUALS {
            // A compiler's output first sets each export to `void 0`, so the last value counts.
            self.named.insert(name, assignment.unwrapped(value));
            return;
        }
        for property in assignment.unwrapped(value).members() {
            if let (Some(name), Some(value)) = (property.member_name(), property.initializer()) {
                self.add(name, property.unwrapped(value));
            }
        }
    }
}

/// The name and the value of `exports.name = value` or `module.exports = value`.
pub(crate) fn commonjs_export<'a>(node: Node<'a>) -> Option<(&'a str, &'a Expression<'a>)> {
    let assignment = node.kind().as_assignment_expression()?;
    let target = node.at(assignment.left.node_id());
    let (object, name) = target.access()?;
    let name = match (target.text(), object.text()) {
        ("module.exports", _) => EXPORT_EQUALS,
        (_, "exports" | "module.exports") => name.spelling()?,
        _ => return None,
    };
    Some((name, &assignment.right))
}

/// Whether `export` is implied for every declaration. It is in a `declare` block or a `.d.ts` file that has no export
/// list.
fn exports_everything(block: Node) -> bool {
    let is_declared = |node: Node| match node.kind() {
        AstKind::TSNamespaceDeclaration(namespace) => namespace.declare,
        AstKind::TSExternalModuleDeclaration(_) | AstKind::TSGlobalDeclaration(_) => true,
        AstKind::Program(program) => program.source_type.is_typescript_definition(),
        _ => false,
    };
    let is_list = |statement: &Statement| {
        matches!(statement, Statement::ExportNamedDeclaration(_) | Statement::TSExportAssignment(_))
    };
    (is_declared(block) || block.ancestors().any(is_declared)) && !block.statements().iter().any(is_list)
}

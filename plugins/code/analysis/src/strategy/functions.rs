//! The functions of a file that a test can call, and what is in them.

use oxc_ast::AstKind;

use crate::describe::without_overloads;
use crate::project::DEFAULT;
use crate::syntax::{Module, Node};

pub(super) struct TestableFunction<'a> {
    pub name: &'a str,
    pub class_name: Option<&'a str>,
    pub line: usize,
    node: Node<'a>,
}

/// How often a function's control flow branches, by kind. Nested functions are included.
#[derive(Default)]
pub(super) struct BranchCounts {
    pub branches: usize,
    pub loops: usize,
    pub short_circuits: usize,
    pub catches: usize,
}

impl<'a> TestableFunction<'a> {
    pub fn all(module: &'a Module<'a>) -> Vec<Self> {
        let mut functions = Vec::new();
        for declaration in without_overloads(module.root().declarations()) {
            let name = declaration.binding().map_or(DEFAULT, Node::text);
            if let Some(callable) = declaration.declared_function() {
                functions.push(Self { name, class_name: None, line: declaration.line(), node: callable.node });
            } else if declaration.kind().as_class().is_some() {
                let methods = without_overloads(declaration.members().into_iter().filter(|member| member.is_method()));
                functions.extend(methods.into_iter().filter_map(|node| {
                    Some(Self { name: node.member_name()?, class_name: Some(name), line: node.line(), node })
                }));
            }
        }
        functions
    }

    pub fn branch_counts(&self) -> BranchCounts {
        let mut counts = BranchCounts::default();
        for node in self.node.descendants() {
            match node.kind() {
                AstKind::IfStatement(_) | AstKind::ConditionalExpression(_) => counts.branches += 1,
                AstKind::SwitchCase(case) if !case.is_default_case() => counts.branches += 1,
                AstKind::LogicalExpression(_) => counts.short_circuits += 1,
                AstKind::CatchClause(_) => counts.catches += 1,
                kind if kind.is_iteration_statement() => counts.loops += 1,
                _ => {}
            }
        }
        counts
    }

    /// The imports that the function uses as values, in the order of their first use.
    pub fn imported_values(&self) -> Vec<String> {
        let mut names = Vec::new();
        for node in self.node.descendants().filter(|&node| is_value_reference(node)) {
            if node.declaring_identifiers().any(is_imported) && !names.contains(&node.text()) {
                names.push(node.text());
            }
        }
        names.into_iter().map(Into::into).collect()
    }
}

fn is_value_reference(node: Node) -> bool {
    let reference = node.kind().as_identifier_reference().and_then(|it| it.reference_id.get());
    let is_in_type = || node.ancestors().any(|it| it.kind().as_ts_type_query().is_some());
    reference.is_some_and(|id| node.module.semantic.scoping().get_reference(id).is_value() && !is_in_type())
}

fn is_imported(binding: Node) -> bool {
    binding.ancestors().any(|node| match node.kind() {
        AstKind::ImportDeclaration(_) | AstKind::TSImportEqualsDeclaration(_) => true,
        _ => node.initializer().is_some_and(|value| value.is_require_call()),
    })
}

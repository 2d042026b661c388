//! How one file divides into declarations, and which of its code runs as soon as it is loaded.

use oxc_ast::AstKind;

use crate::components::Origin;
use crate::project::{EXPORT_EQUALS, Project, commonjs_export};
use crate::syntax::{Module, Node};

/// The entities that a file declares at its top level, each with its first declaration. Imports are not among them.
pub(super) fn declared_entities<'a>(project: &Project<'a>, module: &'a Module<'a>) -> Vec<(Node<'a>, Node<'a>)> {
    let is_own = |binding: &Node<'a>| project.entity(*binding) == Some(*binding) && !binding.parent().is_required();
    let entities = module.root().declarations().filter(|it| it.origin() == Origin::Script).flat_map(|declaration| {
        let mut named = declaration.bindings();
        named.retain(|it| is_own(it) && !declaration.is_required());
        let unnamed = unnamed_export(declaration).map(|value| (value, value));
        named.into_iter().map(move |binding| (binding, declaration)).chain(unnamed)
    });
    entities.collect()
}

/// The value of an `export default` or an `exports.name =` that declares something, and does not just name it.
pub(super) fn unnamed_export(statement: Node) -> Option<Node> {
    let value = match statement.kind() {
        AstKind::ExpressionStatement(it) => {
            let (name, value) = commonjs_export(statement.at(it.expression.node_id()))?;
            Some(statement.unwrapped(value)).filter(|it| name != EXPORT_EQUALS && it.callable().is_some())?
        }
        _ => statement.parent().kind().as_export_default_declaration().map(|_| statement)?,
    };
    let has_name = value == statement && value.binding().is_some();
    (!has_name && value.kind().as_identifier_reference().is_none() && value.access().is_none()).then_some(value)
}

/// The `name` of `exports.name = value`.
pub(super) fn commonjs_name(value: Node<'_>) -> Option<&str> {
    commonjs_export(value.parent_past_casts()).map(|(name, _)| name)
}

/// The parts of a file that run when it is loaded, and whose uses therefore count whether or not anything uses them.
pub(super) fn loading_code<'a>(module: &'a Module<'a>) -> impl Iterator<Item = Node<'a>> {
    module.root().declarations().filter(|&statement| match statement.kind() {
        AstKind::ExportNamedDeclaration(_) | AstKind::TSExportAssignment(_) => false,
        AstKind::ExpressionStatement(it)
            if let Some((_, value)) = commonjs_export(statement.at(it.expression.node_id())) =>
        {
            has_effect(statement.unwrapped(value))
        }
        AstKind::VariableDeclarator(_) if statement.is_required() => true,
        _ if statement.export_statement().is_some() || !statement.bindings().is_empty() => has_effect(statement),
        _ => true,
    })
}

/// Whether running a declaration may do more than give its name a value.
fn has_effect(declaration: Node) -> bool {
    [declaration].into_iter().chain(declaration.descendants()).any(|node| {
        let acts = match node.kind() {
            AstKind::CallExpression(it) => !it.pure,
            AstKind::NewExpression(it) => !it.pure,
            AstKind::AssignmentExpression(_) | AstKind::UpdateExpression(_) | AstKind::AwaitExpression(_) => true,
            AstKind::Decorator(_) | AstKind::TaggedTemplateExpression(_) | AstKind::ImportExpression(_) => true,
            _ => false,
        };
        let is_deferred = |it: Node| {
            it.kind().is_function_like() || it.kind().as_property_definition().is_some_and(|it| !it.r#static)
        };
        acts && (node.kind().as_decorator().is_some() || !node.ancestors().any(is_deferred))
    })
}

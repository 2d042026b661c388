//! What a reference does with its symbol.

use oxc_ast::AstKind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::syntax::Node;

#[derive(Clone, Copy, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReferenceKind {
    Call,
    Import,
    ReExport,
    Export,
    Type,
    ShorthandProperty,
    Value,
}

impl ReferenceKind {
    pub fn of(name: Node) -> Self {
        let is_imported = || name.declaring_identifiers().any(|it| Self::of_binding(it) == Self::Import);
        let mut used = name.with_qualifier();
        while is_transparent(used.parent()) || used.parent().kind().as_ts_qualified_name().is_some() {
            used = used.parent();
        }
        match used.parent().kind() {
            AstKind::CallExpression(it) if it.callee.node_id() == used.id => Self::Call,
            AstKind::NewExpression(it) if it.callee.node_id() == used.id => Self::Call,
            AstKind::TaggedTemplateExpression(_) | AstKind::Decorator(_) => Self::Call,
            AstKind::JSXOpeningElement(_) | AstKind::JSXClosingElement(_) => Self::Call,
            AstKind::ExportSpecifier(_) if used.parent().parent().kind().as_export_from_declaration().is_some() => {
                Self::ReExport
            }
            AstKind::ExportSpecifier(it) if it.local.node_id() != name.id => Self::of(name.at(it.local.node_id())),
            AstKind::ExportSpecifier(_) | AstKind::ExportDefaultDeclaration(_) | AstKind::TSExportAssignment(_) => {
                if is_imported() {
                    Self::ReExport
                } else {
                    Self::Export
                }
            }
            AstKind::ObjectProperty(it) if it.shorthand => Self::ShorthandProperty,
            AstKind::TSTypeReference(_) | AstKind::TSTypeQuery(_) | AstKind::TSLiteralType(_) => Self::Type,
            AstKind::TSImportType(_) | AstKind::TSImportTypeQualifiedName(_) => Self::Type,
            AstKind::TSClassImplements(_) | AstKind::TSInterfaceHeritage(_) => Self::Type,
            _ => Self::of_binding(used),
        }
    }

    /// `Import` for a name in an `import` or a `require`, and otherwise `Value`.
    fn of_binding(name: Node) -> Self {
        let is_pattern = |it: &Node| matches!(it.kind(), AstKind::BindingProperty(_) | AstKind::ObjectPattern(_));
        let holder = name.ancestors().find(|it| !is_pattern(it)).unwrap_or(name);
        let is_import = holder.parent().kind().as_import_declaration().is_some()
            || holder.kind().as_ts_import_equals_declaration().is_some();
        if is_import || holder.is_required() { Self::Import } else { Self::Value }
    }
}

/// Whether a node has the value of the expression in it.
fn is_transparent(node: Node) -> bool {
    use AstKind::{ChainExpression, ParenthesizedExpression, TSAsExpression, TSNonNullExpression};
    matches!(node.kind(), ParenthesizedExpression(_) | TSNonNullExpression(_) | TSAsExpression(_) | ChainExpression(_))
}

//! A place in a syntax tree that knows its file and its parent.

use std::hash::{Hash, Hasher};

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, Statement, TSNamespaceDeclarationBody, TSTypeAnnotation};
use oxc_semantic::{NodeId, SymbolId};
use oxc_span::{GetSpan, Span};

use super::Module;
use crate::components::Origin;

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub module: &'a Module<'a>,
    pub id: NodeId,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && std::ptr::eq(self.module, other.module)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::ptr::from_ref(self.module), self.id).hash(state);
    }
}

impl<'a> Node<'a> {
    pub fn new(module: &'a Module<'a>, id: NodeId) -> Self {
        Self { module, id }
    }

    /// The node with this id in the same file.
    pub fn at(self, id: NodeId) -> Self {
        Self { id, ..self }
    }

    /// The type that an annotation in the same file holds.
    pub fn annotated(self, annotation: &TSTypeAnnotation) -> Self {
        self.at(annotation.type_annotation.node_id())
    }

    pub fn kind(self) -> AstKind<'a> {
        self.module.semantic.nodes().kind(self.id)
    }

    /// The node that holds this one. The root is its own parent.
    pub fn parent(self) -> Self {
        self.at(self.module.semantic.nodes().parent_id(self.id))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        self.module.semantic.nodes().ancestor_ids(self.id).map(move |id| self.at(id))
    }

    /// Every node below this one, in the order of the text. Nodes are numbered as they are entered, so a node's
    /// descendants directly follow it.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        let following = self.id.index() + 1..self.module.semantic.nodes().len();
        following.map(move |index| self.at(NodeId::new(index))).take_while(move |node| node.parent().id >= self.id)
    }

    pub fn span(self) -> Span {
        self.kind().span()
    }

    pub fn text(self) -> &'a str {
        self.span().source_text(&self.module.source.text)
    }

    /// Which part of a component file the node comes from. In any other file it is the script.
    pub fn origin(self) -> Origin {
        self.module.source.origin(self.span().start)
    }

    /// The line on which a declaration starts, counting its `export` and its decorators.
    pub fn line(self) -> usize {
        let is_variable = self.kind().as_variable_declarator().is_some();
        let start = self.export_statement().filter(|_| !is_variable).unwrap_or(self).span().start;
        let decorator = self.kind().as_class().and_then(|class| class.decorators.first());
        self.module.source.line(decorator.map_or(start, |decorator| decorator.span.start.min(start)))
    }

    /// The `export` or `export default` in front of a declaration.
    pub fn export_statement(self) -> Option<Self> {
        let outer = if self.kind().as_variable_declarator().is_some() { self.parent() } else { self }.parent();
        matches!(outer.kind(), AstKind::ExportDeclaration(_) | AstKind::ExportDefaultDeclaration(_)).then_some(outer)
    }

    /// The name that an identifier or a string spells. A private name keeps its `#`.
    pub fn spelling(self) -> Option<&'a str> {
        match self.kind() {
            AstKind::IdentifierName(identifier) => Some(identifier.name.as_str()),
            AstKind::IdentifierReference(identifier) => Some(identifier.name.as_str()),
            AstKind::BindingIdentifier(identifier) => Some(identifier.name.as_str()),
            AstKind::JSXIdentifier(identifier) => Some(identifier.name.as_str()),
            AstKind::StringLiteral(string) => Some(string.value.as_str()),
            AstKind::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()),
            AstKind::PrivateIdentifier(_) => Some(self.text()),
            _ => None,
        }
    }

    /// The identifier that a declaration binds.
    pub fn binding(self) -> Option<Self> {
        let identifier = match self.kind() {
            AstKind::Function(function) => function.id.as_ref()?,
            AstKind::Class(class) => class.id.as_ref()?,
            AstKind::VariableDeclarator(variable) => variable.id.get_binding_identifier()?,
            AstKind::TSInterfaceDeclaration(interface) => &interface.id,
            AstKind::TSTypeAliasDeclaration(alias) => &alias.id,
            AstKind::TSEnumDeclaration(enumeration) => &enumeration.id,
            AstKind::TSNamespaceDeclaration(namespace) => &namespace.id,
            AstKind::TSImportEqualsDeclaration(import) => &import.id,
            _ => return None,
        };
        Some(self.at(identifier.node_id()))
    }

    /// Every identifier that a declaration binds. Destructuring binds several.
    pub fn bindings(self) -> Vec<Self> {
        let Some(variable) = self.kind().as_variable_declarator() else { return Vec::from_iter(self.binding()) };
        variable.id.get_binding_identifiers().iter().map(|identifier| self.at(identifier.node_id())).collect()
    }

    /// The symbol that an identifier declares or refers to.
    pub fn symbol(self) -> Option<SymbolId> {
        match self.kind() {
            AstKind::BindingIdentifier(identifier) => identifier.symbol_id.get(),
            AstKind::IdentifierReference(identifier) => {
                self.module.semantic.scoping().get_reference(identifier.reference_id.get()?).symbol_id()
            }
            _ => None,
        }
    }

    /// The identifiers that declare this one's symbol. Overloads and merged declarations have several.
    pub fn declaring_identifiers(self) -> impl Iterator<Item = Self> {
        let symbol = self.symbol();
        let declarations =
            symbol.into_iter().flat_map(|symbol| self.module.semantic.scoping().symbol_declarations(symbol));
        declarations.filter_map(move |id| {
            let declaration = self.at(id);
            let declares = |node: &Self| node.kind().as_binding_identifier().is_some() && node.symbol() == symbol;
            declaration.binding().into_iter().chain([declaration]).chain(declaration.descendants()).find(declares)
        })
    }

    /// The statements of a file, a namespace or a block.
    pub fn statements(self) -> &'a [Statement<'a>] {
        match self.kind() {
            AstKind::Program(program) => &program.body,
            AstKind::BlockStatement(block) => &block.body,
            AstKind::FunctionBody(body) => &body.statements,
            AstKind::SwitchCase(case) => &case.consequent,
            AstKind::TSGlobalDeclaration(global) => &global.body.body,
            AstKind::TSExternalModuleDeclaration(module) => module.body.as_ref().map_or(&[], |block| &block.body),
            AstKind::TSNamespaceDeclaration(namespace) => match &namespace.body {
                TSNamespaceDeclarationBody::TSModuleBlock(block) => &block.body,
                TSNamespaceDeclarationBody::TSNamespaceDeclaration(_) => &[],
            },
            _ => &[],
        }
    }

    /// The statements of a file or namespace with each `export` unwrapped, and each variable on its own.
    pub fn declarations(self) -> impl Iterator<Item = Self> {
        self.statements().iter().flat_map(move |statement| {
            let node = self.at(match statement {
                Statement::ExportDeclaration(export) => export.declaration.node_id(),
                Statement::ExportDefaultDeclaration(export) => export.declaration.node_id(),
                _ => statement.node_id(),
            });
            match node.kind() {
                AstKind::VariableDeclaration(list) => {
                    list.declarations.iter().map(|one| self.at(one.node_id())).collect()
                }
                _ => vec![node],
            }
        })
    }

    /// An expression of the same file, without the parentheses and casts around it.
    pub fn unwrapped(self, expression: &Expression) -> Self {
        self.at(expression.get_inner_expression().node_id())
    }

    /// The node that holds this expression, past any parentheses and casts.
    pub fn parent_past_casts(self) -> Self {
        let is_wrapper = |node: &Self| {
            use AstKind::{ParenthesizedExpression, TSAsExpression, TSSatisfiesExpression, TSTypeAssertion};
            matches!(
                node.kind(),
                ParenthesizedExpression(_) | TSAsExpression(_) | TSSatisfiesExpression(_) | TSTypeAssertion(_)
            )
        };
        self.ancestors().find(|node| !is_wrapper(node)).unwrap_or(self)
    }

    /// For the `b` of `a.b`, the whole `a.b`. Any other node is returned as it is.
    pub fn with_qualifier(self) -> Self {
        if self.parent().access().is_some_and(|(_, last)| last == self) { self.parent() } else { self }
    }

    /// The object and the name of `a.b`, `a["b"]` and their like, in a value, a type or a JSX tag.
    pub fn access(self) -> Option<(Self, Self)> {
        let (object, name) = match self.kind() {
            AstKind::StaticMemberExpression(access) => (access.object.node_id(), access.property.node_id()),
            AstKind::PrivateFieldExpression(access) => (access.object.node_id(), access.field.node_id()),
            AstKind::ComputedMemberExpression(access)
                if access.expression.is_string_literal()
                    && self.at(access.expression.node_id()).spelling().is_some() =>
            {
                (access.object.node_id(), access.expression.node_id())
            }
            AstKind::JSXMemberExpression(access) => (access.object.node_id(), access.property.node_id()),
            AstKind::TSQualifiedName(access) => (access.left.node_id(), access.right.node_id()),
            AstKind::TSImportTypeQualifiedName(access) => (access.left.node_id(), access.right.node_id()),
            _ => return None,
        };
        Some((self.at(object), self.at(name)))
    }
}

//! The type of a declared name: a variable, a parameter, a part of a pattern or a member.

use oxc_ast::AstKind;

use super::members::assignments_to_this;
use super::{Checker, Type, TypeEnv};
use crate::syntax::Node;

impl<'a> Checker<'a> {
    pub(super) fn declared_type(&self, node: Node<'a>) -> Type<'a> {
        if let Some(annotation) = node.annotation() {
            return self.written_type(annotation);
        }
        let initial = || node.initializer().map(|value| self.type_of(node.at(value.node_id())));
        let found = match node.kind() {
            AstKind::BindingIdentifier(_) => self.type_of_entity(node),
            AstKind::ObjectPattern(_) | AstKind::ArrayPattern(_) | AstKind::AssignmentPattern(_) => {
                self.destructured(node)
            }
            AstKind::VariableDeclarator(_) => self.loop_variable(node).or_else(|| self.variable(node, initial())),
            AstKind::FormalParameter(_) => self.contextual_parameter(node).or_else(initial),
            AstKind::PropertyDefinition(_) | AstKind::AccessorProperty(_) => initial().or_else(|| {
                assignments_to_this(node.owner()?, node.member_name()?).next().map(|first| self.type_of(first))
            }),
            _ if node.is_getter() || node.is_setter() => self.accessor(node),
            AstKind::ObjectProperty(_) => initial(),
            _ => node.callable().map(|_| Type::Anonymous(node, TypeEnv::default())),
        };
        found.unwrap_or_default()
    }

    fn type_of_entity(&self, entity: Node<'a>) -> Option<Type<'a>> {
        entity.declaring_identifiers().find_map(|binding| match binding.parent().kind() {
            AstKind::Function(_) | AstKind::Class(_) | AstKind::TSEnumDeclaration(_) => Some(Type::Value(entity)),
            AstKind::TSInterfaceDeclaration(_) | AstKind::TSTypeAliasDeclaration(_) => None,
            // A namespace that shares its name with a variable holds only types.
            AstKind::TSNamespaceDeclaration(_) => {
                let is_variable = |it: Node| it.parent().kind().as_variable_declarator().is_some();
                (!entity.declaring_identifiers().any(is_variable)).then_some(Type::Value(entity))
            }
            _ => self.destructured(binding),
        })
    }

    /// The type of the value that a pattern, or a name in a pattern, receives.
    fn destructured(&self, pattern: Node<'a>) -> Option<Type<'a>> {
        let parent = pattern.parent();
        Some(match parent.kind() {
            AstKind::VariableDeclarator(_) | AstKind::FormalParameter(_) => self.type_of(parent),
            AstKind::BindingRestElement(_) => self.type_of(parent.parent()),
            AstKind::BindingProperty(_) => self.property(self.type_of(parent.parent()), parent.member_name()?),
            AstKind::AssignmentPattern(it) => {
                self.type_of(parent).known().unwrap_or_else(|| self.type_of(parent.at(it.right.node_id())))
            }
            AstKind::ArrayPattern(it) => {
                let position =
                    it.elements.iter().position(|it| it.as_ref().is_some_and(|it| it.node_id() == pattern.id));
                self.element(self.type_of(parent), position)
            }
            _ => return None,
        })
    }

    fn loop_variable(&self, variable: Node<'a>) -> Option<Type<'a>> {
        let list = variable.parent();
        match list.parent().kind() {
            AstKind::ForInStatement(it) if it.left.node_id() == list.id => Some(Type::String),
            AstKind::ForOfStatement(it) if it.left.node_id() == list.id => {
                let element = self.element(self.type_of(list.at(it.right.node_id())), None);
                Some(if it.r#await { self.awaited(element) } else { element })
            }
            _ => None,
        }
    }

    /// The type of a variable with no annotation. `let x;` and `const x = []` take theirs from the values that are
    /// later assigned or pushed.
    fn variable(&self, variable: Node<'a>, initial: Option<Type<'a>>) -> Option<Type<'a>> {
        let is_empty_array = initial == Some(self.array(Type::Nothing));
        if !is_empty_array && initial.is_some_and(|ty| ty != Type::Nothing) {
            return initial;
        }
        let references = variable.module.semantic.symbol_references(variable.binding()?.symbol()?);
        let values = references.filter_map(|reference| {
            let (name, parent) = (variable.at(reference.node_id()), variable.at(reference.node_id()).parent());
            if is_empty_array {
                let call = parent.parent().kind().as_call_expression().filter(|_| parent.text().ends_with(".push"))?;
                return Some(call.arguments.first()?.node_id());
            }
            let assignment = parent.kind().as_assignment_expression().filter(|it| it.left.node_id() == name.id)?;
            Some(assignment.right.node_id())
        });
        let ty = self.union(values.map(|value| self.type_of(variable.at(value))));
        Some(if is_empty_array { self.array(ty) } else { ty })
    }

    fn accessor(&self, member: Node<'a>) -> Option<Type<'a>> {
        let callable = member.declared_function()?;
        Some(match callable.return_type {
            _ if member.is_setter() => self.type_of(member.at(callable.parameters.items.first()?.node_id())),
            Some(written) => self.written_type(member.annotated(written)),
            None => self.body_result(callable),
        })
    }
}

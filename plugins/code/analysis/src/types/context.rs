//! Contextual types: the type that an expression's position expects. A callback's parameters get their types this way.

use oxc_ast::AstKind;
use oxc_ast::ast::JSXAttributeValue;

use super::calls::{CallSignature, CallSite};
use super::generics::Inference;
use super::{Checker, Type, TypeEnv};
use crate::syntax::{CALL, CONSTRUCT, Node};

impl<'a> Checker<'a> {
    pub fn contextual_type(&self, node: Node<'a>) -> Type<'a> {
        self.contextual_types.get(&self.project.guard, node, || self.find_contextual_type(node).unwrap_or_default())
    }

    fn find_contextual_type(&self, node: Node<'a>) -> Option<Type<'a>> {
        let parent = node.parent();
        let written = |id| self.written_type(parent.at(id));
        if let Some(call) = CallSite::new(parent) {
            let position = call.arguments().position(|argument| argument == node)?;
            return Some(self.map_union(self.type_of(call.callee), |callee| {
                let signature = self.resolve_call(call, callee, Some(position));
                signature.map_or(Type::Unknown, |signature| self.parameter_at(signature, position))
            }));
        }
        Some(match parent.kind() {
            AstKind::ConditionalExpression(it) if it.test.node_id() == node.id => return None,
            AstKind::ParenthesizedExpression(_) | AstKind::ConditionalExpression(_) | AstKind::LogicalExpression(_) => {
                self.contextual_type(parent)
            }
            AstKind::TSNonNullExpression(_) | AstKind::JSXExpressionContainer(_) => self.contextual_type(parent),
            AstKind::TSAsExpression(it) if it.type_annotation.is_const_type_reference() => self.contextual_type(parent),
            AstKind::TSAsExpression(it) => written(it.type_annotation.node_id()),
            AstKind::TSTypeAssertion(it) => written(it.type_annotation.node_id()),
            AstKind::TSSatisfiesExpression(it) => written(it.type_annotation.node_id()),
            AstKind::AssignmentExpression(it) if it.right.node_id() == node.id => {
                self.type_of(parent.at(it.left.node_id()))
            }
            AstKind::ReturnStatement(_) => self.contextual_result(parent.enclosing_function()?)?,
            AstKind::ArrowFunctionExpression(_) => self.contextual_result(parent)?,
            AstKind::ObjectProperty(_) => {
                self.contextual_property(self.contextual_type(parent.parent()), parent.member_name()?)
            }
            AstKind::ArrayExpression(it) => {
                self.element(self.contextual_type(parent), it.elements.iter().position(|it| it.node_id() == node.id))
            }
            AstKind::JSXAttribute(it) => self.contextual_prop(parent.parent(), parent.at(it.name.node_id()).text())?,
            AstKind::JSXElement(it) => self.contextual_prop(parent.at(it.opening_element.node_id()), "children")?,
            _ => written(parent.annotation()?.id),
        })
    }

    /// The type of the prop `name` of a JSX tag's component. Type arguments are inferred from the attributes that are
    /// not functions.
    fn contextual_prop(&self, tag: Node<'a>, name: &'a str) -> Option<Type<'a>> {
        let opening = tag.kind().as_jsx_opening_element()?;
        let component = self.type_of(tag.at(opening.name.node_id()));
        let signature =
            [CALL, CONSTRUCT].into_iter().find_map(|kind| self.signatures(component, kind).first().copied())?;
        let props = self.parameter_at(signature, 0);
        let written = self.type_arguments(tag, opening.type_arguments.as_deref(), TypeEnv::default());
        let mut inference = Inference::written(signature.type_parameters(), written);
        for attribute in opening.attributes.iter().filter_map(|it| it.as_attribute()) {
            if let (false, Some(JSXAttributeValue::ExpressionContainer(it))) =
                (inference.is_complete(), &attribute.value)
                && let value = tag.at(it.expression.node_id())
                && value.callable().is_none()
            {
                let pattern = self.contextual_property(props, tag.at(attribute.name.node_id()).text());
                self.infer(&mut inference, pattern, self.type_of(value));
            }
        }
        Some(self.substitute(self.contextual_property(props, name), self.bind_all(TypeEnv::default(), &inference)))
    }

    /// The type of a property of a contextual type. In a union, the alternatives that lack the property are ignored.
    fn contextual_property(&self, object: Type<'a>, name: &'a str) -> Type<'a> {
        let objects = object.parts().into_iter().filter(|part| !part.is_external());
        let known = Vec::from_iter(objects.filter_map(|part| self.property(part, name).known()));
        if known.is_empty() { Type::Unknown } else { self.union(known) }
    }

    fn contextual_signature(&self, function: Node<'a>) -> Option<CallSignature<'a>> {
        self.signatures(self.contextual_type(function), CALL).into_iter().next()
    }

    fn contextual_result(&self, function: Node<'a>) -> Option<Type<'a>> {
        let callable = function.callable()?;
        let result = match callable.return_type {
            Some(written) => self.written_type(function.annotated(written)),
            None => self.result(self.contextual_signature(function)?),
        };
        Some(if callable.is_async { self.awaited(result) } else { result })
    }

    pub(super) fn contextual_parameter(&self, parameter: Node<'a>) -> Option<Type<'a>> {
        let list = parameter.parent();
        let position = list.kind().as_formal_parameters()?.items.iter().position(|it| it.node_id() == parameter.id)?;
        self.parameter_at(self.contextual_signature(list.parent())?, position).known()
    }

    pub(super) fn contextual_this(&self, function: Node<'a>) -> Option<Type<'a>> {
        let CallSignature { callable, env, .. } = self.contextual_signature(function)?;
        Some(self.annotation(callable?.node.at(callable?.this?.node_id()).annotation()?, env))
    }
}

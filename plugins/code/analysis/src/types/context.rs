//! What an expression's place expects of it. A callback's parameters get their types this way.

use oxc_ast::AstKind;
use oxc_ast::ast::JSXAttributeValue;

use super::calls::{Call, Signature};
use super::generics::Inference;
use super::{Checker, Env, Type};
use crate::syntax::{CALL, CONSTRUCT, Node};

impl<'a> Checker<'a> {
    pub fn expected(&self, node: Node<'a>) -> Type<'a> {
        self.expectations.get(&self.project.guard, node, || self.find_expected(node).unwrap_or_default())
    }

    fn find_expected(&self, node: Node<'a>) -> Option<Type<'a>> {
        let parent = node.parent();
        let written = |id| self.written_type(parent.at(id));
        if let Some(call) = Call::new(parent) {
            let position = call.arguments().position(|argument| argument == node)?;
            return Some(self.map(self.type_of(call.callee), |callee| {
                let signature = self.resolve_call(call, callee, Some(position));
                signature.map_or(Type::Unknown, |signature| self.parameter_at(signature, position))
            }));
        }
        Some(match parent.kind() {
            AstKind::ConditionalExpression(it) if it.test.node_id() == node.id => return None,
            AstKind::ParenthesizedExpression(_) | AstKind::ConditionalExpression(_) | AstKind::LogicalExpression(_) => {
                self.expected(parent)
            }
            AstKind::TSNonNullExpression(_) | AstKind::JSXExpressionContainer(_) => self.expected(parent),
            AstKind::TSAsExpression(it) if it.type_annotation.is_const_type_reference() => self.expected(parent),
            AstKind::TSAsExpression(it) => written(it.type_annotation.node_id()),
            AstKind::TSTypeAssertion(it) => written(it.type_annotation.node_id()),
            AstKind::TSSatisfiesExpression(it) => written(it.type_annotation.node_id()),
            AstKind::AssignmentExpression(it) if it.right.node_id() == node.id => {
                self.type_of(parent.at(it.left.node_id()))
            }
            AstKind::ReturnStatement(_) => self.expected_result(parent.enclosing_function()?)?,
            AstKind::ArrowFunctionExpression(_) => self.expected_result(parent)?,
            AstKind::ObjectProperty(_) => self.expected_property(self.expected(parent.parent()), parent.member_name()?),
            AstKind::ArrayExpression(it) => {
                self.element(self.expected(parent), it.elements.iter().position(|it| it.node_id() == node.id))
            }
            AstKind::JSXAttribute(it) => self.expected_prop(parent.parent(), parent.at(it.name.node_id()).text())?,
            AstKind::JSXElement(it) => self.expected_prop(parent.at(it.opening_element.node_id()), "children")?,
            _ => written(parent.annotation()?.id),
        })
    }

    /// What a JSX tag's component takes as `name`. The tag's plain attributes show its type arguments.
    fn expected_prop(&self, tag: Node<'a>, name: &'a str) -> Option<Type<'a>> {
        let opening = tag.kind().as_jsx_opening_element()?;
        let component = self.type_of(tag.at(opening.name.node_id()));
        let signature =
            [CALL, CONSTRUCT].into_iter().find_map(|kind| self.signatures(component, kind).first().copied())?;
        let props = self.parameter_at(signature, 0);
        let written = self.type_arguments(tag, opening.type_arguments.as_deref(), Env::default());
        let mut inference = Inference::written(signature.type_parameters(), written);
        for attribute in opening.attributes.iter().filter_map(|it| it.as_attribute()) {
            if let (false, Some(JSXAttributeValue::ExpressionContainer(it))) =
                (inference.is_complete(), &attribute.value)
                && let value = tag.at(it.expression.node_id())
                && value.callable().is_none()
            {
                let pattern = self.expected_property(props, tag.at(attribute.name.node_id()).text());
                self.infer(&mut inference, pattern, self.type_of(value));
            }
        }
        Some(self.fill(self.expected_property(props, name), self.bind_all(Env::default(), &inference)))
    }

    /// Of a union, only the alternatives that have the property have a say.
    fn expected_property(&self, object: Type<'a>, name: &'a str) -> Type<'a> {
        let objects = object.parts().into_iter().filter(|part| !part.is_foreign());
        let known = Vec::from_iter(objects.filter_map(|part| self.property(part, name).known()));
        if known.is_empty() { Type::Unknown } else { self.union(known) }
    }

    fn expected_signature(&self, function: Node<'a>) -> Option<Signature<'a>> {
        self.signatures(self.expected(function), CALL).into_iter().next()
    }

    fn expected_result(&self, function: Node<'a>) -> Option<Type<'a>> {
        let callable = function.callable()?;
        let result = match callable.return_type {
            Some(written) => self.written_type(function.annotated(written)),
            None => self.result(self.expected_signature(function)?),
        };
        Some(if callable.is_async { self.awaited(result) } else { result })
    }

    pub(super) fn expected_parameter(&self, parameter: Node<'a>) -> Option<Type<'a>> {
        let list = parameter.parent();
        let position = list.kind().as_formal_parameters()?.items.iter().position(|it| it.node_id() == parameter.id)?;
        self.parameter_at(self.expected_signature(list.parent())?, position).known()
    }

    pub(super) fn expected_this(&self, function: Node<'a>) -> Option<Type<'a>> {
        let Signature { callable, env, .. } = self.expected_signature(function)?;
        Some(self.annotation(callable?.node.at(callable?.this?.node_id()).annotation()?, env))
    }
}

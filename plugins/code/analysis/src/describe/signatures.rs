//! Parameters and methods, as both tools show them.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::inference::{TypeDescriber, TypeText};
use super::is_false;
use crate::syntax::{CONSTRUCT, Callable, Node};

/// A `type` field.
#[derive(JsonSchema, Serialize)]
pub(super) struct TypeField {
    r#type: String,
    /// The type is not written down and could not be worked out, so `unknown` stands in for all or part of it.
    #[serde(default, skip_serializing_if = "is_false")]
    unresolved: bool,
}

/// A `returnType` field.
#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReturnTypeField {
    return_type: String,
    /// The type is not written down and could not be worked out, so `unknown` stands in for all or part of it.
    #[serde(default, skip_serializing_if = "is_false")]
    unresolved: bool,
}

impl From<TypeText> for TypeField {
    fn from(TypeText { text, is_resolved }: TypeText) -> Self {
        Self { r#type: text, unresolved: !is_resolved }
    }
}

impl From<TypeText> for ReturnTypeField {
    fn from(TypeText { text, is_resolved }: TypeText) -> Self {
        Self { return_type: text, unresolved: !is_resolved }
    }
}

#[derive(JsonSchema, Serialize)]
pub(super) struct Parameter {
    name: String,
    #[serde(flatten)]
    r#type: TypeField,
    #[serde(default, skip_serializing_if = "is_false")]
    optional: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    rest: bool,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Method {
    name: String,
    parameters: Vec<Parameter>,
    #[serde(flatten)]
    returns: ReturnTypeField,
    is_static: bool,
}

impl<'a> TypeDescriber<'_, 'a> {
    pub fn parameters(&self, callable: Callable<'a>) -> Vec<Parameter> {
        let describe = |it: WrittenParameter<'a>| Parameter {
            name: it.name.into(),
            r#type: self.declared(it.node).into(),
            optional: it.is_optional,
            rest: it.is_rest,
        };
        written_parameters(callable).map(describe).collect()
    }

    pub fn methods(&self, members: impl IntoIterator<Item = Node<'a>>) -> Vec<Method> {
        let describe = |member: Node<'a>| {
            let callable = member.callable()?;
            Some(Method {
                name: member.member_name()?.into(),
                parameters: self.parameters(callable),
                returns: self.result(callable).into(),
                is_static: member.is_static(),
            })
        };
        without_overloads(members.into_iter().filter(|member| member.is_method()))
            .into_iter()
            .filter_map(describe)
            .collect()
    }

    pub fn constructor_parameters(&self, class: Node<'a>) -> Vec<Parameter> {
        let constructors = class.members().into_iter().filter(|member| member.member_name() == Some(CONSTRUCT));
        without_overloads(constructors)
            .first()
            .and_then(|it| it.callable())
            .map_or(Vec::new(), |it| self.parameters(it))
    }
}

pub(super) struct WrittenParameter<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    pub is_optional: bool,
    pub is_rest: bool,
}

pub(super) fn written_parameters(callable: Callable<'_>) -> impl Iterator<Item = WrittenParameter<'_>> {
    let Callable { node, this, parameters, .. } = callable;
    let parameter =
        move |id, name, is_optional, is_rest| WrittenParameter { node: node.at(id), name, is_optional, is_rest };
    let this = this.map(|it| parameter(it.node_id(), "this", false, false));
    let items = parameters.items.iter().map(move |it| {
        parameter(it.node_id(), node.at(it.pattern.node_id()).text(), it.optional || it.initializer.is_some(), false)
    });
    let rest = parameters
        .rest
        .as_ref()
        .map(|it| parameter(it.node_id(), node.at(it.rest.argument.node_id()).text(), false, true));
    this.into_iter().chain(items).chain(rest)
}

/// Leaves out the overloads of each function or method that has an implementation.
pub(crate) fn without_overloads<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<Node<'a>> {
    let mut nodes = Vec::from_iter(nodes);
    let key = |node: &Node<'a>| (node.member_name().or(node.binding().map(Node::text)), node.is_static());
    let has_body = |node: &Node| node.callable().map(|callable| callable.has_body);
    let implemented = FxHashSet::from_iter(nodes.iter().filter(|node| has_body(node) == Some(true)).map(key));
    nodes.retain(|node| has_body(node) != Some(false) || !implemented.contains(&key(node)));
    nodes
}

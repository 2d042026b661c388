//! The calls in a function, and the declaration that each one runs.

use oxc_ast::AstKind;

use crate::describe::without_overloads;
use crate::project::DEFAULT;
use crate::references::{EnclosingFunction, SearchTarget};
use crate::syntax::{CONSTRUCT, Node};
use crate::types::{Checker, Type};

/// How many characters of an unresolved callee are shown.
const MAX_CALLEE_CHARS: usize = 60;

#[derive(Clone, PartialEq)]
pub(super) enum Callee<'a> {
    /// Code of the project. For a constructor, `body` is the class.
    Function { name: String, body: Node<'a> },
    /// A built-in, or something of an installed package.
    External(String),
    /// A value whose declaration is not known, such as a parameter or a member of `any`.
    Unresolved(String),
}

pub(super) struct Call<'a> {
    pub callee: Callee<'a>,
    /// Whether the receiver came from a dependency container, as in `container.resolve<T>(token)`.
    pub is_injected: bool,
}

pub(super) struct CalleeFinder<'c, 'a>(pub &'c Checker<'a>);

impl<'a> CalleeFinder<'_, 'a> {
    /// What `body` calls, once each, in the order of the text. Calls in its callbacks count.
    pub fn calls_in(&self, body: Node<'a>) -> Vec<Call<'a>> {
        let mut calls = Vec::<Call>::new();
        let mut sites = Vec::from_iter(running_code(body).into_iter().filter_map(callee_of));
        // In `a().b()` the tree has `b` first.
        sites.sort_by_key(|callee| callee.span().end);
        // A class with no constructor runs its base's.
        let has_constructor = body.members().iter().any(|it| it.member_name() == Some(CONSTRUCT));
        let base = body.kind().as_class().filter(|_| !has_constructor).and_then(|class| class.heritage_expression());
        for site in base.map(|base| body.unwrapped(base)).into_iter().chain(sites) {
            let is_injected = site.access().is_some_and(|(object, _)| injected_type(object).is_some());
            for callee in self.of_expression(site) {
                // The calls of a function that is declared within `body` are already among these.
                let is_inner =
                    matches!(callee, Callee::Function { body: inner, .. } if is_declared_within(inner, body));
                if !is_inner && !calls.iter().any(|call| call.callee == callee) {
                    calls.push(Call { callee, is_injected });
                }
            }
        }
        calls
    }

    pub fn of_target(&self, target: SearchTarget<'a>) -> Vec<Callee<'a>> {
        match target {
            SearchTarget::Entity(entity) | SearchTarget::Constructor(entity) => self.of_entity(entity),
            SearchTarget::Member(member) => {
                let same = member.owner().into_iter().flat_map(Node::members);
                self.of_members(
                    same.filter(|it| it.member_name() == member.member_name() && it.is_static() == member.is_static())
                        .collect(),
                )
            }
        }
    }

    pub fn of_entity(&self, entity: Node<'a>) -> Vec<Callee<'a>> {
        let name = entity.spelling().unwrap_or(DEFAULT);
        if self.is_external(entity) {
            return vec![Callee::External(name.into())];
        }
        let declarations = without_overloads(self.0.project.declarations(entity));
        let function = |declaration: Node<'a>| {
            let value = declaration.initializer().map_or(declaration, |value| declaration.unwrapped(value));
            let is_top_level = declaration.enclosing_function().is_none();
            match value.kind() {
                AstKind::Class(_) => Some(Callee::Function { name: format!("{name}.constructor"), body: value }),
                _ if value.callable().is_some() || value == entity => {
                    Some(Callee::Function { name: name.into(), body: value })
                }
                // As in `const Row = memo(() => ...)`.
                AstKind::CallExpression(_) if is_top_level => {
                    Some(Callee::Function { name: name.into(), body: declaration })
                }
                _ => None,
            }
        };
        match declarations.into_iter().find_map(function) {
            Some(callee) => vec![callee],
            None => self.of_type(self.0.type_of(entity), name),
        }
    }

    fn of_expression(&self, callee: Node<'a>) -> Vec<Callee<'a>> {
        let project = &self.0.project;
        let entity = project.entity(callee);
        let is_imported = |it: Node| it.parent().parent().kind().as_import_declaration().is_some();
        let is_built_in = |node: Node<'a>| {
            project.entity(node).is_some_and(is_imported) && project.unresolved_specifier(node).is_none()
        };
        match (entity, callee.access()) {
            _ if is_built_in(callee) => vec![Callee::External(callee.text().into())],
            (Some(entity), _) => self.of_entity(entity),
            (None, Some((object, name))) => {
                let receiver =
                    injected_type(object).map_or_else(|| self.0.type_of(object), |it| self.0.written_type(it));
                let name = name.spelling().unwrap_or_default();
                let found = self.0.find_member(receiver, name);
                if !found.members.is_empty() {
                    self.of_members(found.declarations().collect())
                } else if matches!(name, "call" | "apply") && !receiver.is_external() {
                    self.of_expression(object)
                } else if is_built_in(object) || self.is_external_value(object) {
                    vec![Callee::External(name.into())]
                } else {
                    self.of_type(self.0.type_of(callee), callee.text())
                }
            }
            _ if callee.kind().as_identifier_reference().is_some() => vec![Callee::External(callee.text().into())],
            _ => self.of_type(self.0.type_of(callee), callee.text()),
        }
    }

    /// The functions that a value of type `ty` can be. `written` is how the code names the value.
    fn of_type(&self, ty: Type<'a>, written: &str) -> Vec<Callee<'a>> {
        let unresolved = || {
            let text = Vec::from_iter(written.split_whitespace()).join(" ");
            let start = text.char_indices().rev().nth(MAX_CALLEE_CHARS).map(|(start, _)| start);
            vec![Callee::Unresolved(start.map_or(text.clone(), |start| format!("…{}", &text[start..])))]
        };
        let of_part = |part| match part {
            Type::Value(entity)
                if self
                    .0
                    .project
                    .declarations(entity)
                    .iter()
                    .any(|it| it.callable().is_some() || it.kind().as_class().is_some()) =>
            {
                self.of_entity(entity)
            }
            Type::External(name) => vec![Callee::External(name.into())],
            Type::Anonymous(node, _) if self.is_external(node) => vec![Callee::External(written.into())],
            Type::Anonymous(node, _) if let Some(function) = node.callable().filter(|it| it.has_body) => {
                let name = EnclosingFunction::at(self.0, function.node).map_or(written.into(), |it| it.name);
                vec![Callee::Function { name, body: function.node }]
            }
            _ => unresolved(),
        };
        if ty.parts().is_empty() { unresolved() } else { ty.parts().into_iter().flat_map(of_part).collect() }
    }

    fn of_members(&self, members: Vec<Node<'a>>) -> Vec<Callee<'a>> {
        let implemented = members.iter().filter(|&&member| {
            let is_beside = |other: &Node<'a>| other.owner() == member.owner() && body_of(*other).is_some();
            body_of(member).is_some() || !members.iter().any(is_beside)
        });
        let of_member = |&member: &Node<'a>| match member.member_name() {
            None => self.of_entity(member),
            Some(name) if self.is_external(member) => vec![Callee::External(name.into())],
            Some(_) if body_of(member).is_some() => vec![self.method(member)],
            Some(name) if member.initializer().is_some() => self.of_type(self.0.type_of(member), name),
            Some(name) => self.implementations(member, name),
        };
        implemented.flat_map(of_member).collect()
    }

    /// The members of classes that implement an interface's or an abstract member. With none, it is that member.
    fn implementations(&self, member: Node<'a>, name: &'a str) -> Vec<Callee<'a>> {
        let project = &self.0.project;
        let modules = project.modules_with(name, &mut project.scope_around(&[member.module], false));
        let candidates = modules.into_iter().flat_map(|module| module.occurrences(name)).map(Node::parent);
        let implements = |it: &Node<'a>| {
            it.member_name() == Some(name) && body_of(*it).is_some() && self.0.override_chain(*it).contains(&member)
        };
        let found = Vec::from_iter(candidates.filter(implements).map(|it| self.method(it)));
        if found.is_empty() { vec![self.method(member)] } else { found }
    }

    fn method(&self, member: Node<'a>) -> Callee<'a> {
        let named = |owner: Node<'a>| owner.binding().or_else(|| owner.parent_past_casts().binding());
        let owner = member.owner().and_then(named).map_or(String::new(), |binding| format!("{}.", binding.text()));
        Callee::Function {
            name: owner + member.member_name().unwrap_or_default(),
            body: body_of(member).unwrap_or(member),
        }
    }

    fn is_external(&self, declaration: Node<'a>) -> bool {
        let project = &self.0.project;
        project.is_library(declaration) || project.tree.is_dependency(&declaration.module.source.path)
    }

    /// Whether a value is of a built-in or installed type, or is reached from a global, as `process.stdout` is.
    fn is_external_value(&self, value: Node<'a>) -> bool {
        let is_external = |part: Type<'a>| match part {
            Type::Instance(node, _) | Type::Anonymous(node, _) | Type::Value(node) => self.is_external(node),
            _ => part.is_external() || matches!(part, Type::Tuple(_)),
        };
        match self.0.type_of(value) {
            Type::Unknown => {
                let inner = value.access().map(|(object, _)| object).or(callee_of(value));
                inner.is_some_and(|inner| self.is_external_value(inner))
            }
            ty => ty.parts().into_iter().all(is_external),
        }
    }
}

/// Whether `inner` is part of the function `outer`. A class's methods are not part of its constructor.
fn is_declared_within<'a>(inner: Node<'a>, outer: Node<'a>) -> bool {
    outer.kind().as_class().is_none() && inner.ancestors().any(|node| node == outer)
}

/// The function that a member is or holds.
fn body_of(member: Node) -> Option<Node> {
    member.declared_function().filter(|it| it.has_body).map(|it| it.node)
}

/// The nodes that run when `body` is called. For a class, they are in its constructor and its fields' initial values.
fn running_code(body: Node) -> Vec<Node> {
    if body.kind().as_class().is_none() {
        return body.descendants().collect();
    }
    let is_field = |it: &Node| !it.is_static() && it.initializer().is_some() && it.function_initializer().is_none();
    let parts = body.members().into_iter().filter(|it| it.member_name() == Some(CONSTRUCT) || is_field(it));
    parts.flat_map(Node::descendants).collect()
}

/// What a call, a `new`, a tagged template or a JSX tag calls.
fn callee_of(node: Node) -> Option<Node> {
    let callee = match node.kind() {
        AstKind::CallExpression(it) if is_container_call(node) || it.common_js_require().is_some() => return None,
        AstKind::CallExpression(it) => node.unwrapped(&it.callee),
        AstKind::NewExpression(it) => node.unwrapped(&it.callee),
        AstKind::TaggedTemplateExpression(it) => node.unwrapped(&it.tag),
        AstKind::JSXOpeningElement(it) => node.at(it.name.node_id()),
        _ => return None,
    };
    // An element such as `<div>` calls nothing, and a function that is called in place is part of the code around it.
    let is_element = matches!(callee.kind(), AstKind::JSXIdentifier(_) | AstKind::JSXNamespacedName(_));
    (!is_element && callee.callable().is_none()).then_some(callee)
}

/// Whether a node is `container.resolve<T>(token)`.
fn is_container_call(node: Node) -> bool {
    let call = node.kind().as_call_expression().filter(|call| call.type_arguments.is_some());
    let access = call.and_then(|call| node.unwrapped(&call.callee).access());
    access.is_some_and(|(object, name)| name.text() == "resolve" && object.text() != "Promise")
}

/// The `T` of a value that is `container.resolve<T>(token)`, or a variable set from that.
fn injected_type(value: Node) -> Option<Node> {
    let variable = value.declaring_identifiers().next().map(Node::parent);
    let call = variable.and_then(|it| Some(it.unwrapped(it.initializer()?))).unwrap_or(value);
    let written = call.kind().as_call_expression().filter(|_| is_container_call(call))?.type_arguments.as_ref()?;
    Some(call.at(written.params.first()?.node_id()))
}

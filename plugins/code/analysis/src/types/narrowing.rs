//! Narrows a value's type by the conditions around its use: `instanceof`, type guards, assertions and tags.

use oxc_ast::AstKind;
use oxc_ast::ast::{
    BinaryExpression, BinaryOperator, Expression, LogicalOperator, Statement, SwitchCase, UnaryOperator,
};

use super::calls::CallSite;
use super::{Checker, Type};
use crate::syntax::{CALL, CONSTRUCT, Node};

/// A condition, and whether it held.
type KnownCondition<'a> = (Node<'a>, bool);

impl<'a> Checker<'a> {
    /// The type of the variable or property that `subject` spells, where `subject` stands.
    pub(super) fn narrowed(&self, subject: Node<'a>, declared: Type<'a>) -> Type<'a> {
        if matches!(declared, Type::Value(_) | Type::Literal(_)) {
            return declared;
        }
        let mut conditions = Vec::new();
        let mut child = subject;
        // A condition that comes before the name's declaration is about another variable of that name.
        let first = subject.declaring_identifiers().next().map_or(0, |binding| binding.span().start);
        for parent in subject.ancestors() {
            collect_conditions(parent, child, &mut conditions);
            child = parent;
        }
        // An assignment ends what was known, and tells something itself.
        let (first, declared) = self.last_assignment(subject, declared).unwrap_or((first, declared));
        let last_name = subject.access().map_or(subject, |(_, name)| name).text();
        let is_union = matches!(declared, Type::Union(_));
        let is_about = |test: Node| is_union || test.text().contains(last_name);
        let relevant = conditions.into_iter().rev().filter(|&(test, _)| test.span().start >= first && is_about(test));
        relevant.fold(declared, |ty, (test, held)| self.narrow(ty, subject.text(), test, held))
    }

    /// The end of the last assignment to a variable before `subject`, and the variable's type from there on. That is
    /// the assigned alternative of a union if the assignment is sure to have run, and otherwise `declared`.
    fn last_assignment(&self, subject: Node<'a>, declared: Type<'a>) -> Option<(u32, Type<'a>)> {
        let (semantic, start) = (&subject.module.semantic, subject.span().start);
        let symbol = subject.symbol().filter(|&symbol| semantic.scoping().symbol_is_mutated(symbol))?;
        let writes =
            semantic.symbol_references(symbol).filter(|it| it.is_write()).map(|it| subject.at(it.node_id()).parent());
        let has_run = |it: &Node<'a>| it.span().end <= start && it.enclosing_function() == subject.enclosing_function();
        // An assignment in a branch that leaves, or in another branch, never comes before `subject`.
        let may_precede = |write: &Node<'a>| {
            let apart =
                Vec::from_iter(write.ancestors().take_while(|it| !it.span().contains_inclusive(subject.span())));
            let leaves = |it: &Node| {
                it.statements()
                    .last()
                    .is_some_and(|last| matches!(last, Statement::ReturnStatement(_) | Statement::ThrowStatement(_)))
            };
            let branch = apart.last().copied().unwrap_or(*write);
            let is_other_branch =
                branch.parent().kind().as_if_statement().is_some_and(|it| it.consequent.node_id() == branch.id);
            !is_other_branch && !apart.iter().any(leaves)
        };
        let write = writes.filter(has_run).filter(may_precede).max_by_key(|it| it.span().end)?;
        let block = write.parent().parent();
        let is_sure = write.parent().kind().as_expression_statement().is_some()
            && !block.statements().is_empty()
            && block.span().contains_inclusive(subject.span());
        let assigned = || {
            let value = write.kind().as_assignment_expression().filter(|it| is_sure && it.operator.is_assign())?;
            let value = matches!(declared, Type::Union(_)).then(|| self.type_of(write.at(value.right.node_id())))?;
            self.filter_union(declared, |part| value.parts().into_iter().any(|it| self.may_be_assignable(it, part)))
        };
        Some((write.span().end, assigned().unwrap_or(declared)))
    }

    fn narrow(&self, ty: Type<'a>, subject: &str, test: Node<'a>, held: bool) -> Type<'a> {
        let by = |ty, id, held| self.project.guard.run(|| self.narrow(ty, subject, test.at(id), held));
        match test.kind() {
            AstKind::ParenthesizedExpression(it) => by(ty, it.expression.node_id(), held),
            AstKind::ChainExpression(it) => by(ty, it.expression.node_id(), held),
            AstKind::UnaryExpression(it) if it.operator == UnaryOperator::LogicalNot => {
                by(ty, it.argument.node_id(), !held)
            }
            AstKind::LogicalExpression(it) if it.operator != LogicalOperator::Coalesce => {
                let (left, right) = (it.left.node_id(), it.right.node_id());
                if held == (it.operator == LogicalOperator::And) {
                    by(by(ty, left, held), right, held)
                } else {
                    self.union([by(ty, left, held), by(ty, right, held)])
                }
            }
            AstKind::BinaryExpression(it) => self.narrow_by_comparison(ty, subject, test, it, held).unwrap_or(ty),
            AstKind::IdentifierReference(_) => {
                aliased_condition(test).map_or(ty, |condition| by(ty, condition.node_id(), held))
            }
            AstKind::SwitchCase(_) => self.narrow_by_case(ty, subject, test).unwrap_or(ty),
            AstKind::CallExpression(_) => {
                self.guarded_type(subject, test).map_or(ty, |guarded| self.narrow_to(ty, guarded, held))
            }
            _ => ty,
        }
    }

    fn narrow_by_comparison(
        &self,
        ty: Type<'a>,
        subject: &str,
        test: Node<'a>,
        it: &BinaryExpression,
        held: bool,
    ) -> Option<Type<'a>> {
        let (left, right) = (test.unwrapped(&it.left), test.unwrapped(&it.right));
        match it.operator {
            BinaryOperator::Instanceof if is_same_path(left, subject) => {
                Some(self.narrow_to(ty, self.instance_of(self.type_of(right), &[]), held))
            }
            BinaryOperator::In if is_same_path(right, subject) => {
                let name = left.kind().as_string_literal()?.value.as_str();
                self.filter_union(ty, |part| self.find_member(part, name).members.is_empty() != held)
            }
            BinaryOperator::Equality | BinaryOperator::StrictEquality => {
                self.narrow_by_equality(ty, subject, left, right, held)
            }
            BinaryOperator::Inequality | BinaryOperator::StrictInequality => {
                self.narrow_by_equality(ty, subject, left, right, !held)
            }
            _ => None,
        }
    }

    fn narrow_by_equality(
        &self,
        ty: Type<'a>,
        subject: &str,
        left: Node<'a>,
        right: Node<'a>,
        held: bool,
    ) -> Option<Type<'a>> {
        let by = |tag, value| self.narrow_by_tag(ty, subject, tag, &[value], held);
        by(left, right).or_else(|| by(right, left))
    }

    /// Narrows by a `switch` case's value, and by the values of the cases that fall through to it. `default` stands for
    /// every value that has no case.
    fn narrow_by_case(&self, ty: Type<'a>, subject: &str, switch_case: Node<'a>) -> Option<Type<'a>> {
        let switch = switch_case.parent().kind().as_switch_statement()?;
        let position = switch.cases.iter().position(|case| case.node_id() == switch_case.id)?;
        let above = switch.cases[..position].iter().rev().take_while(|case| !case.consequent.last().is_some_and(exits));
        let (tag, value) = (switch_case.unwrapped(&switch.discriminant), |it| switch_case.unwrapped(it));
        let all = Vec::from_iter(switch.cases.iter().filter_map(|case| case.test.as_ref()).map(value));
        let by_case = |case: &'a SwitchCase<'a>| match &case.test {
            Some(test) if tag.text() == "true" => Some(self.narrow(ty, subject, value(test), true)),
            Some(test) => self.narrow_by_tag(ty, subject, tag, &[value(test)], true),
            None => self.narrow_by_tag(ty, subject, tag, &all, false),
        };
        Some(self.union(above.chain([&switch.cases[position]]).map(by_case).collect::<Option<Vec<_>>>()?))
    }

    /// Narrows by whether `typeof` gave one of `names`.
    fn narrow_by_typeof(&self, ty: Type<'a>, names: &[&str], held: bool) -> Option<Type<'a>> {
        let name_of = |part: Type<'a>| match part {
            Type::Unknown | Type::Parameter(_) | Type::External(_) => None,
            Type::Boolean | Type::Literal("true" | "false") => Some("boolean"),
            Type::Number => Some("number"),
            Type::Literal(text) if text.parse::<f64>().is_ok() => Some("number"),
            Type::String | Type::Literal(_) => Some("string"),
            _ if [CALL, CONSTRUCT].iter().any(|kind| !self.signatures(part, kind).is_empty()) => Some("function"),
            _ => Some("object"),
        };
        match (names, held) {
            (["string"], true) => Some(Type::String),
            (["number"], true) => Some(Type::Number),
            _ => self.filter_union(ty, |part| name_of(part).is_none_or(|name| names.contains(&name) == held)),
        }
    }

    /// Narrows by whether `tag`, if that is a property of the subject or its `typeof`, is one of `values`.
    fn narrow_by_tag(
        &self,
        ty: Type<'a>,
        subject: &str,
        tag: Node<'a>,
        values: &[Node<'a>],
        held: bool,
    ) -> Option<Type<'a>> {
        if let Some(it) = tag.kind().as_unary_expression().filter(|it| it.operator == UnaryOperator::Typeof) {
            let names = values
                .iter()
                .map(|it| Some(it.kind().as_string_literal()?.value.as_str()))
                .collect::<Option<Vec<_>>>()?;
            return is_same_path(tag.unwrapped(&it.argument), subject)
                .then(|| self.narrow_by_typeof(ty, &names, held))?;
        }
        let tag = tag.kind().as_chain_expression().map_or(tag, |it| tag.at(it.expression.node_id()));
        let (_, name) =
            tag.access().filter(|(object, _)| is_same_path(*object, subject) && matches!(ty, Type::Union(_)))?;
        let values = Vec::from_iter(values.iter().map(|&value| self.type_of(value)));
        let name = name.spelling().filter(|_| values.iter().all(|value| matches!(value, Type::Literal(_))))?;
        self.filter_union(ty, |part| {
            let tags = self.property(part, name).parts();
            tags.iter().any(|tag| !matches!(tag, Type::Literal(_)) || values.contains(tag) == held)
        })
    }

    /// The type that a call to a type guard or an assertion function gives the subject.
    fn guarded_type(&self, subject: &str, test: Node<'a>) -> Option<Type<'a>> {
        let call = CallSite::new(test)?;
        let position = call.arguments().position(|argument| is_same_path(argument, subject));
        let is_receiver = call.callee.access().is_some_and(|(object, _)| is_same_path(object, subject));
        if position.is_none() && !is_receiver {
            return None;
        }
        let callee = self.type_of(call.callee);
        let is_assertion = test.parent().kind().as_expression_statement().is_some();
        let guard = self.signatures(callee, CALL).into_iter().find(|&it| self.predicate(it).is_some())?;
        let written = guard.callable?.node.annotated(guard.callable?.return_type?);
        if written.kind().as_ts_type_predicate()?.asserts != is_assertion {
            return None;
        }
        let (name, ty) = self.predicate(self.resolve_call(call, callee, position)?)?;
        let named = guard
            .callable?
            .parameters
            .items
            .iter()
            .position(|it| it.pattern.get_identifier_name().is_some_and(|it| it == name));
        (if name == "this" { is_receiver } else { named == position }).then_some(ty)
    }

    fn narrow_to(&self, ty: Type<'a>, candidate: Type<'a>, held: bool) -> Type<'a> {
        let matches = |part| {
            candidate.parts().into_iter().any(|candidate| match candidate {
                Type::Instance(owner, _) => self.upcast(part, owner).is_some(),
                _ => part == candidate,
            })
        };
        match self.filter_union(ty, |part| matches(part) == held) {
            Some(kept) => kept,
            None if !held => ty,
            None if ty == Type::Unknown || self.has_members_of(candidate, ty) => candidate,
            None => self
                .filter_union(ty, |part| self.has_members_of(part, candidate))
                .unwrap_or_else(|| self.intersection([candidate, ty])),
        }
    }

    /// Whether `ty` has every member of `other`, which stands in for being assignable to it.
    fn has_members_of(&self, ty: Type<'a>, other: Type<'a>) -> bool {
        let (Type::Instance(owner, _) | Type::Anonymous(owner, _)) = other else { return false };
        let members = self.project.declarations(owner).into_iter().flat_map(Node::members);
        let names = Vec::from_iter(members.filter(|it| !it.is_static()).filter_map(Node::member_name));
        !names.is_empty() && names.iter().all(|name| !self.find_member(ty, name).members.is_empty())
    }

    /// The union of the alternatives that pass a test, or `None` if none passes.
    fn filter_union(&self, ty: Type<'a>, passes: impl Fn(Type<'a>) -> bool) -> Option<Type<'a>> {
        Some(self.union(ty.parts().into_iter().filter(|&part| passes(part)))).filter(|&kept| kept != Type::Nothing)
    }
}

/// Whether `node` has the same text as `subject`, apart from `?`, `!` and spaces.
fn is_same_path(node: Node, subject: &str) -> bool {
    let matters = |byte: &u8| !matches!(byte, b'?' | b'!') && !byte.is_ascii_whitespace();
    node.kind().as_unary_expression().is_none()
        && node.text().bytes().filter(matters).eq(subject.bytes().filter(matters))
}

/// The condition behind a name, as after `const isCircle = shape instanceof Circle`.
fn aliased_condition<'a>(name: Node<'a>) -> Option<&'a Expression<'a>> {
    let variable = name.declaring_identifiers().next()?.parent();
    variable
        .initializer()
        .filter(|_| variable.parent().kind().as_variable_declaration().is_some_and(|it| it.kind.is_const()))
}

/// Adds the conditions in `parent` whose outcome is known when `child` runs, latest first.
fn collect_conditions<'a>(parent: Node<'a>, child: Node<'a>, conditions: &mut Vec<KnownCondition<'a>>) {
    let guard = match parent.kind() {
        AstKind::IfStatement(it) => Some((&it.test, it.consequent.node_id() == child.id)),
        AstKind::ConditionalExpression(it) => Some((&it.test, it.consequent.node_id() == child.id)),
        AstKind::WhileStatement(it) => Some((&it.test, true)),
        AstKind::LogicalExpression(it) if !it.operator.is_coalesce() => Some((&it.left, it.operator.is_and())),
        _ => None,
    };
    conditions.extend(
        guard.filter(|(test, _)| test.node_id() != child.id).map(|(test, held)| (parent.at(test.node_id()), held)),
    );
    let statements = parent.statements();
    let earlier = statements.partition_point(|statement| statement.node_id() < child.id);
    for statement in statements[..earlier].iter().rev() {
        match statement {
            Statement::IfStatement(it) if exits(&it.consequent) => {
                conditions.push((parent.at(it.test.node_id()), false))
            }
            Statement::IfStatement(it) if it.alternate.as_ref().is_some_and(exits) => {
                conditions.push((parent.at(it.test.node_id()), true))
            }
            Statement::ExpressionStatement(it) if it.expression.is_call_expression() => {
                conditions.push((parent.at(it.expression.node_id()), true))
            }
            _ => {}
        }
    }
    if parent.kind().as_switch_case().is_some() && child.kind().is_statement() {
        conditions.push((parent, true));
    }
}

fn exits(statement: &Statement) -> bool {
    match statement {
        Statement::BlockStatement(block) => block.body.last().is_some_and(exits),
        _ => statement.is_jump_statement(),
    }
}

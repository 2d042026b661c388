//! The text of a type: as written, or else inferred in the simple cases.
//!
//! The `types` module is not used for this, because it drops `null` and expands aliases. Such types suit a search, but
//! would mislead a reader.

use oxc_ast::AstKind;
use oxc_ast::ast::{BinaryExpression, BinaryOperator, NewExpression, Statement, TSType, UnaryOperator};

use super::signatures::written_parameters;
use crate::project::Project;
use crate::syntax::{Callable, Node};

/// The longest inferred type, in bytes. A longer one is left unknown: variables that hold each other can double the
/// text at each step.
const MAX_TEXT: usize = 2_000;

#[derive(Clone, PartialEq)]
pub(super) struct TypeText {
    pub text: String,
    /// False if `unknown` stands in for all or part of the type.
    pub is_resolved: bool,
}

impl Default for TypeText {
    fn default() -> Self {
        Self { text: "unknown".into(), is_resolved: false }
    }
}

impl<T: Into<String>> From<T> for TypeText {
    fn from(text: T) -> Self {
        Self { text: text.into(), is_resolved: true }
    }
}

impl TypeText {
    fn wrapped(self, before: &str, after: &str) -> Self {
        Self { text: format!("{before}{}{after}", self.text), ..self }
    }

    fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let (texts, resolved): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.text, part.is_resolved)).unzip();
        Self { text: texts.join(separator), is_resolved: !resolved.contains(&false) }
    }

    /// Replaces a literal type with its primitive: `"a"` becomes `string`.
    fn widened(self) -> Self {
        let is_number = |text: &str| text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit());
        match self.text.as_str() {
            text if text.contains(" | ") => self,
            "true" | "false" => "boolean".into(),
            text if text.starts_with('"') => "string".into(),
            text if is_number(text) => if text.ends_with('n') { "bigint" } else { "number" }.into(),
            _ => self,
        }
    }

    fn union(all: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = Vec::new();
        for part in all {
            let part = if matches!(part.text.as_str(), "true" | "false") { part.widened() } else { part };
            if part == Self::default() {
                return part;
            } else if !parts.contains(&part) {
                parts.push(part);
            }
        }
        let all = parts.clone();
        parts.retain(|part| part.clone().widened() == *part || !all.contains(&part.clone().widened()));
        parts.sort_by_key(|part| (part.text == "undefined", part.text == "null"));
        let needs_parentheses = |part: &Self| all.len() > 1 && part.text.starts_with(['(', '<']);
        Self::joined(
            parts.into_iter().map(|part| if needs_parentheses(&part) { part.wrapped("(", ")") } else { part }),
            " | ",
        )
    }

    fn awaited(self) -> Self {
        match self.text.strip_prefix("Promise<").and_then(|rest| rest.strip_suffix('>')) {
            Some(inner) if !inner.contains("Promise<") => Self { text: inner.into(), ..self },
            _ if self.text.contains("Promise") => Self::default(),
            _ => self,
        }
    }
}

/// Writes the types of declarations as text.
pub(super) struct TypeDescriber<'p, 'a>(pub &'p Project<'a>);

impl<'a> TypeDescriber<'_, 'a> {
    /// The type of a variable, a parameter or a property.
    pub fn declared(&self, node: Node<'a>) -> TypeText {
        if let Some(annotation) = node.annotation() {
            return annotation.text().into();
        }
        let Some(value) = node.initializer() else { return implicit_type(node) };
        let is_constant = match node.kind() {
            AstKind::VariableDeclarator(_) => {
                node.parent().kind().as_variable_declaration().is_some_and(|it| it.kind.is_const())
            }
            kind => kind.as_property_definition().is_some_and(|it| it.readonly),
        };
        let ty = self.expression(node.at(value.node_id()));
        if is_constant || value.is_typescript_syntax() { ty } else { ty.widened() }
    }

    /// The return type of a function.
    pub fn result(&self, callable: Callable<'a>) -> TypeText {
        if let Some(written) = callable.return_type {
            return callable.node.annotated(written).text().into();
        }
        if callable.is_generator || !callable.has_body {
            return if callable.has_body { TypeText::default() } else { "any".into() };
        }
        let results = callable.results();
        let value = if results.iter().all(Option::is_none) {
            "void".into()
        } else {
            let body = callable
                .node
                .descendants()
                .find(|it| it.parent() == callable.node && it.kind().as_function_body().is_some());
            let falls_through = body.is_some_and(|body| !body.statements().iter().any(always_exits));
            let types = results.into_iter().chain(falls_through.then_some(None)).map(|result| {
                let ty = result.map_or("undefined".into(), |value| self.expression(value));
                if callable.is_async { ty.awaited() } else { ty }
            });
            TypeText::union(types).widened()
        };
        if callable.is_async { value.wrapped("Promise<", ">") } else { value }
    }

    fn expression(&self, node: Node<'a>) -> TypeText {
        self.0.guard.run(|| self.infer_expression(node).filter(|ty| ty.text.len() <= MAX_TEXT).unwrap_or_default())
    }

    fn infer_expression(&self, node: Node<'a>) -> Option<TypeText> {
        let inner = |id| self.expression(node.at(id));
        let cast = |value, to: &TSType| match to.is_const_type_reference() {
            true => Some(inner(value)).filter(|ty| ty.clone().widened() != *ty),
            false => Some(node.at(to.node_id()).text().into()),
        };
        Some(match node.kind() {
            AstKind::StringLiteral(it) => serde_json::to_string(it.value.as_str()).ok()?.into(),
            AstKind::NumericLiteral(it) => it.value.to_string().into(),
            AstKind::BooleanLiteral(_) | AstKind::BigIntLiteral(_) | AstKind::NullLiteral(_) => node.text().into(),
            AstKind::ThisExpression(_) => {
                class_of_this(node).filter(|(_, is_static)| !is_static).map(|_| "this")?.into()
            }
            AstKind::TemplateLiteral(_) => "string".into(),
            AstKind::RegExpLiteral(_) => "RegExp".into(),
            AstKind::JSXElement(_) | AstKind::JSXFragment(_) => "JSX.Element".into(),
            AstKind::IdentifierReference(it) if it.name == "undefined" => "undefined".into(),
            AstKind::UpdateExpression(_) => "number".into(),
            AstKind::UnaryExpression(it) => match it.operator {
                UnaryOperator::UnaryNegation if it.argument.is_number_literal() => {
                    inner(it.argument.node_id()).wrapped("-", "")
                }
                UnaryOperator::LogicalNot | UnaryOperator::Delete => "boolean".into(),
                UnaryOperator::Typeof => "string".into(),
                UnaryOperator::Void => "undefined".into(),
                _ => "number".into(),
            },
            AstKind::BinaryExpression(it) => {
                binary_type(it, || [inner(it.left.node_id()), inner(it.right.node_id())])?.into()
            }
            AstKind::LogicalExpression(it) => {
                let [left, right] = [it.left.node_id(), it.right.node_id()].map(|side| inner(side).widened());
                (left == right).then_some(left)?
            }
            AstKind::ConditionalExpression(it) => {
                TypeText::union([inner(it.consequent.node_id()), inner(it.alternate.node_id())])
            }
            AstKind::ParenthesizedExpression(it) => inner(it.expression.node_id()),
            AstKind::TSSatisfiesExpression(it) => inner(it.expression.node_id()),
            AstKind::TSAsExpression(it) => cast(it.expression.node_id(), &it.type_annotation)?,
            AstKind::TSTypeAssertion(it) => cast(it.expression.node_id(), &it.type_annotation)?,
            AstKind::AwaitExpression(it) => inner(it.argument.node_id()).awaited(),
            AstKind::NewExpression(it) => self.constructed(node, it)?,
            AstKind::CallExpression(it) => self.returned(node.at(it.callee.node_id()))?,
            AstKind::ArrayExpression(it) if !it.elements.is_empty() => {
                let element = TypeText::union(it.elements.iter().map(|element| inner(element.node_id()).widened()));
                if element.text.contains(" | ") || element.text.contains("=>") {
                    element.wrapped("(", ")[]")
                } else {
                    element.wrapped("", "[]")
                }
            }
            AstKind::ObjectExpression(it) if it.properties.is_empty() => "{}".into(),
            AstKind::ObjectExpression(_) => {
                let property = |it: Node<'a>| {
                    let name = it.kind().as_object_property().filter(|it| !it.kind.is_accessor())?.key.node_id();
                    Some(self.declared(it).wrapped(&format!("{}: ", it.at(name).text()), ";"))
                };
                TypeText::joined(node.members().into_iter().map(property).collect::<Option<Vec<_>>>()?, " ")
                    .wrapped("{ ", " }")
            }
            AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => self.function_type(node.callable()?),
            _ => self.value_of(node)?,
        })
    }

    fn function_type(&self, callable: Callable<'a>) -> TypeText {
        let parameters = written_parameters(callable).map(|it| {
            let (dots, mark) = (if it.is_rest { "..." } else { "" }, if it.is_optional { "?" } else { "" });
            self.declared(it.node).wrapped(&format!("{dots}{}{mark}: ", it.name), "")
        });
        let generics = callable.type_parameters.map_or("", |list| callable.node.at(list.node_id()).text());
        let head = TypeText::joined(parameters, ", ").wrapped(&format!("{generics}("), ")");
        TypeText::joined([head, self.result(callable)], " => ")
    }

    /// The type of a `new` expression. Type arguments that are not written are `unknown`.
    fn constructed(&self, node: Node<'a>, new: &NewExpression<'a>) -> Option<TypeText> {
        let callee = node.at(new.callee.node_id());
        let name = callee.spelling().or(callee.access().and_then(|(_, name)| name.spelling()))?;
        if let Some(arguments) = &new.type_arguments {
            return Some(format!("{name}{}", node.at(arguments.node_id()).text()).into());
        }
        let declarations = self.declarations(callee);
        let arity = match (name, declarations.iter().find(|it| it.kind().as_class().is_some())) {
            (_, Some(class)) => class.type_parameters().count(),
            _ if declarations.iter().any(|it| it.annotation().or(it.binding()).is_some()) => return None,
            ("Map" | "WeakMap", _) => 2,
            ("Set" | "WeakSet" | "WeakRef" | "Array" | "Promise", _) => 1,
            ("Proxy", _) => return None,
            _ => 0,
        };
        let unknowns = TypeText::joined(vec![TypeText::default(); arity], ", ");
        Some(if arity == 0 { name.into() } else { unknowns.wrapped(&format!("{name}<"), ">") })
    }

    /// The return type of a call, if all overloads have the same one and it mentions no type parameter.
    fn returned(&self, callee: Node<'a>) -> Option<TypeText> {
        let declarations = self.declarations(callee).into_iter();
        let callables = declarations.filter_map(|it| it.annotation().map_or(it.declared_function(), Node::callable));
        let mut results = callables.map(|callable| {
            let result = self.result(callable);
            let is_generic = callable.node.type_parameters().any(|it| {
                let name = it.kind().as_ts_type_parameter().map(|it| it.name.name.as_str());
                result.text.split(|mark: char| !mark.is_alphanumeric() && mark != '_').any(|word| Some(word) == name)
            });
            match callable.return_type.and_then(|it| callable.node.annotated(it).kind().as_ts_type_predicate()) {
                Some(predicate) => Some(if predicate.asserts { "void" } else { "boolean" }.into()),
                None => (!is_generic).then_some(result),
            }
        });
        let first = results.next()??;
        results.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    /// The type of a variable or property that is read. Returns `None` if a condition may have narrowed the type.
    fn value_of(&self, node: Node<'a>) -> Option<TypeText> {
        let declaration = *self.declarations(node).first()?;
        let is_optional = match declaration.kind() {
            AstKind::FormalParameter(it) => it.optional,
            kind => kind.as_property_definition().is_some_and(|it| it.optional),
        };
        let ty = self.declared(declaration);
        let is_wide = ty.text.contains('|') || matches!(ty.text.as_str(), "unknown" | "any" | "null" | "undefined");
        let is_tested = |function: Node<'a>| {
            function.descendants().any(|it| {
                matches!(
                    it.kind(),
                    AstKind::IfStatement(_)
                        | AstKind::ConditionalExpression(_)
                        | AstKind::SwitchStatement(_)
                        | AstKind::LogicalExpression(_)
                        | AstKind::AssignmentExpression(_)
                )
            })
        };
        let may_be_narrowed = is_wide && node.enclosing_function().is_none_or(is_tested);
        (!is_optional && !may_be_narrowed).then_some(ty)
    }

    /// Where a name, `this.name` or `Class.name` is declared.
    fn declarations(&self, node: Node<'a>) -> Vec<Node<'a>> {
        if let Some(entity) = self.0.entity(node) {
            return self.0.declarations(entity);
        }
        let members = || {
            let (object, name) = node.access()?;
            let (class, is_static) = match object.kind() {
                AstKind::ThisExpression(_) => class_of_this(object)?,
                _ => (self.0.entity(object)?.parent(), true),
            };
            Some(
                class
                    .members()
                    .into_iter()
                    .filter(move |it| it.member_name() == name.spelling() && it.is_static() == is_static),
            )
        };
        members().into_iter().flatten().collect()
    }
}

/// The type of a declaration with no annotation and no value. A TypeScript parameter is then `any`, unless its function
/// is a callback or has an annotated variable, which gives it a type from its context.
fn implicit_type(node: Node) -> TypeText {
    let has_no_context = |function: Node| {
        function.parent_past_casts().annotation().is_none()
            && function.parent_past_casts().kind().as_call_expression().is_none()
    };
    match node.kind() {
        _ if node.module.source.dialect.is_javascript() || !node.enclosing_function().is_none_or(has_no_context) => {
            TypeText::default()
        }
        AstKind::FormalParameter(it) if it.pattern.is_binding_identifier() => "any".into(),
        AstKind::FormalParameterRest(_) => "any[]".into(),
        _ => TypeText::default(),
    }
}

/// The class whose member holds a `this`, and whether that member is static.
fn class_of_this(this: Node<'_>) -> Option<(Node<'_>, bool)> {
    let scope = this.this_scope()?;
    let member = if scope.callable().is_some() { scope.parent() } else { scope };
    member.parent().kind().as_class_body().and(member.owner()).map(|class| (class, member.is_static()))
}

fn binary_type(it: &BinaryExpression, operands: impl FnOnce() -> [TypeText; 2]) -> Option<&'static str> {
    if !it.operator.is_arithmetic() && !it.operator.is_bitwise() {
        return Some("boolean");
    }
    let operands = operands().map(|operand| operand.widened().text);
    let has = |name: &str| operands.iter().any(|operand| operand == name);
    match it.operator {
        BinaryOperator::Addition if has("string") => Some("string"),
        _ if has("bigint") => Some("bigint"),
        BinaryOperator::Addition => operands.iter().all(|operand| operand == "number").then_some("number"),
        _ => Some("number"),
    }
}

/// Whether control never reaches the end of a statement. A `break` is not taken into account.
fn always_exits(statement: &Statement) -> bool {
    let any = |statements: &[Statement]| statements.iter().any(always_exits);
    match statement {
        Statement::ReturnStatement(_) | Statement::ThrowStatement(_) => true,
        Statement::BlockStatement(block) => any(&block.body),
        Statement::IfStatement(it) => always_exits(&it.consequent) && it.alternate.as_ref().is_some_and(always_exits),
        Statement::TryStatement(it) => {
            any(&it.block.body) && it.handler.as_ref().is_none_or(|handler| any(&handler.body.body))
        }
        Statement::SwitchStatement(it) => {
            it.cases.iter().all(|case| case.consequent.is_empty() || any(&case.consequent))
        }
        Statement::WhileStatement(it) => {
            matches!(&it.test, oxc_ast::ast::Expression::BooleanLiteral(test) if test.value)
        }
        Statement::ForStatement(it) => it.test.is_none(),
        _ => false,
    }
}

//! The type of an expression.

use oxc_ast::AstKind;
use oxc_ast::ast::{BinaryOperator, LogicalOperator, TSType, UnaryOperator};

use super::calls::CallSite;
use super::{Checker, Type, TypeEnv};
use crate::syntax::{CALL, CONSTRUCT, Node};

/// The longest array literal that is typed as a tuple. A longer one is an array of the types of its first elements.
const MAX_TUPLE: usize = 32;

impl<'a> Checker<'a> {
    /// The type of an expression, an entity, a member or a pattern.
    pub fn type_of(&self, node: Node<'a>) -> Type<'a> {
        self.values.get(&self.project.guard, node, || self.find_type(node))
    }

    fn find_type(&self, node: Node<'a>) -> Type<'a> {
        let inner = |id| self.type_of(node.at(id));
        if let Some((object, name)) = node.access() {
            return self.narrowed(node, self.property(self.type_of(object), name.spelling().unwrap_or_default()));
        }
        if let Some(call) = CallSite::new(node) {
            return self.project.entity(node).map_or_else(|| self.call_result(call), |module| self.type_of(module));
        }
        match node.kind() {
            AstKind::StringLiteral(it) => Type::Literal(it.value.as_str()),
            AstKind::NumericLiteral(_) | AstKind::BooleanLiteral(_) => Type::Literal(node.text()),
            AstKind::TemplateLiteral(_) => Type::String,
            AstKind::RegExpLiteral(_) => Type::External("RegExp"),
            AstKind::NullLiteral(_) => Type::Nothing,
            AstKind::UnaryExpression(it) if it.operator == UnaryOperator::Void => Type::Nothing,
            AstKind::UnaryExpression(it) if it.operator == UnaryOperator::LogicalNot => Type::Boolean,
            AstKind::UnaryExpression(_) | AstKind::UpdateExpression(_) | AstKind::BigIntLiteral(_) => Type::Number,
            AstKind::BinaryExpression(it) if it.operator == BinaryOperator::Addition => {
                self.union([Type::String, Type::Number])
            }
            AstKind::BinaryExpression(it) if it.operator.is_arithmetic() || it.operator.is_bitwise() => Type::Number,
            AstKind::BinaryExpression(_) => Type::Boolean,
            AstKind::IdentifierReference(it) => match self.project.entity(node) {
                Some(entity) => self.narrowed(node, self.type_of(entity)),
                None if it.name == "undefined" => Type::Nothing,
                None if matches!(it.name.as_str(), "module" | "exports" | "globalThis") => Type::Unknown,
                None => Type::External(it.name.as_str()),
            },
            AstKind::ThisExpression(_) => self.narrowed(node, self.this_type(node)),
            AstKind::Super(_) => self.super_type(node).unwrap_or_default(),
            AstKind::ParenthesizedExpression(it) => inner(it.expression.node_id()),
            AstKind::ChainExpression(it) => inner(it.expression.node_id()),
            AstKind::TSNonNullExpression(it) => inner(it.expression.node_id()),
            AstKind::TSSatisfiesExpression(it) => inner(it.expression.node_id()),
            AstKind::TSInstantiationExpression(it) => inner(it.expression.node_id()),
            AstKind::TSAsExpression(it) => self.cast(node.at(it.expression.node_id()), &it.type_annotation),
            AstKind::TSTypeAssertion(it) => self.cast(node.at(it.expression.node_id()), &it.type_annotation),
            AstKind::AwaitExpression(it) => self.awaited(inner(it.argument.node_id())),
            AstKind::AssignmentExpression(it) if it.operator.is_logical() => {
                self.union([inner(it.left.node_id()), inner(it.right.node_id())])
            }
            AstKind::AssignmentExpression(it) => inner(it.right.node_id()),
            AstKind::SequenceExpression(it) => {
                it.expressions.last().map_or(Type::Unknown, |last| inner(last.node_id()))
            }
            AstKind::ConditionalExpression(it) => {
                self.common_type(inner(it.consequent.node_id()), inner(it.alternate.node_id()))
            }
            AstKind::LogicalExpression(it) if it.operator == LogicalOperator::And => inner(it.right.node_id()),
            AstKind::LogicalExpression(it) => self.common_type(inner(it.left.node_id()), inner(it.right.node_id())),
            AstKind::ComputedMemberExpression(it) => {
                let (object, key) = (inner(it.object.node_id()), node.at(it.expression.node_id()));
                // A member whose key is a symbol goes by the key's text.
                let name = self.project.allocator().alloc_concat_strs_array(["[", key.text(), "]"]);
                let is_declared = !self.find_member(object, name).members.is_empty();
                let value =
                    if is_declared { self.property(object, name) } else { self.indexed(object, self.type_of(key)) };
                self.narrowed(node, value)
            }
            AstKind::TaggedTemplateExpression(it) => {
                let tag = self.signatures(inner(it.tag.node_id()), CALL).first().copied();
                let arguments = self.type_arguments(node, it.type_arguments.as_deref(), TypeEnv::default());
                tag.map_or(Type::Unknown, |tag| self.result(self.with_arguments(tag, arguments)))
            }
            AstKind::SpreadElement(it) => self.element(inner(it.argument.node_id()), None),
            AstKind::ArrayExpression(it) => {
                let elements = it.elements.iter().take(MAX_TUPLE).map(|element| inner(element.node_id()));
                match it.elements.len() {
                    0 => self.array(Type::Nothing),
                    1..=MAX_TUPLE if !it.elements.iter().any(|it| it.is_spread()) => {
                        Type::Tuple(self.alloc_types(elements))
                    }
                    _ => self.array(self.union(elements)),
                }
            }
            AstKind::ImportExpression(it) => {
                let module = node.at(it.source.node_id()).kind().as_string_literal();
                let module = module.and_then(|specifier| self.project.imported_module(node, specifier.value.as_str()));
                self.built_in("Promise", module.map_or(Type::Unknown, Type::Value))
            }
            AstKind::TSImportType(_) => self.project.entity(node).map_or(Type::Unknown, |entity| self.type_of(entity)),
            AstKind::Program(_) | AstKind::TSExternalModuleDeclaration(_) => Type::Value(node),
            AstKind::Class(_) => Type::Value(self.entity_of(node)),
            AstKind::ObjectExpression(_) | AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => {
                Type::Anonymous(node, TypeEnv::default())
            }
            _ => self.declared_type(node),
        }
    }

    fn cast(&self, value: Node<'a>, to: &TSType) -> Type<'a> {
        if to.is_const_type_reference() { self.type_of(value) } else { self.written_type(value.at(to.node_id())) }
    }

    /// The type of a value that is one of two. If one class extends the other, the result is the base class alone, as
    /// in the compiler.
    fn common_type(&self, first: Type<'a>, second: Type<'a>) -> Type<'a> {
        match (first, second) {
            (Type::Instance(a, _), Type::Instance(b, _)) if a != b && self.upcast(second, a).is_some() => first,
            (Type::Instance(a, _), Type::Instance(b, _)) if a != b && self.upcast(first, b).is_some() => second,
            _ => self.union([first, second]),
        }
    }

    fn this_type(&self, this: Node<'a>) -> Type<'a> {
        let Some(scope) = this.this_scope() else { return Type::Unknown };
        if let Some(written) = scope.callable().and_then(|it| scope.at(it.this?.node_id()).annotation()) {
            return self.written_type(written);
        }
        let member = if scope.callable().is_some() { scope.parent() } else { scope };
        let owner = member.owner().unwrap_or(member);
        match member.kind() {
            _ if member.parent().kind().as_class_body().is_some() => {
                if is_static_code(member) {
                    self.type_of(owner)
                } else {
                    Type::Parameter(owner)
                }
            }
            _ if let Some(contextual) = self.contextual_this(scope) => contextual,
            AstKind::ObjectProperty(_) => self.contextual_type(owner).known().unwrap_or_else(|| self.type_of(owner)),
            // As in `Shape.prototype.area = function () {}`.
            AstKind::AssignmentExpression(it) => {
                member.at(it.left.node_id()).access().map_or(Type::Unknown, |(object, _)| self.type_of(object))
            }
            _ => Type::Unknown,
        }
    }

    fn super_type(&self, node: Node<'a>) -> Option<Type<'a>> {
        let member = node.ancestors().find(|it| it.parent().kind().as_class_body().is_some())?;
        let heritage = member.owner()?.kind().as_class()?.heritage.as_ref()?;
        let base = self.type_of(node.at(heritage.expression.node_id()));
        if is_static_code(member) || CallSite::new(node.parent()).is_some() {
            return Some(base);
        }
        Some(self.instance_of(base, self.type_arguments(node, heritage.type_arguments.as_deref(), TypeEnv::default())))
    }
}

/// Whether `this` in a member is the class itself. A constructor counts as a static member, but its `this` is an
/// instance.
fn is_static_code(member: Node) -> bool {
    member.is_static() && member.member_name() != Some(CONSTRUCT)
}

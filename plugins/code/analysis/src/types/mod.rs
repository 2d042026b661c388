//! Works out enough of an expression's type to tell which declaration a member access refers to.
//!
//! This is no type checker. It assumes that the code compiles, drops `null`, and answers [`Type::Unknown`] rather
//! than guess.

mod annotations;
mod bindings;
mod calls;
mod context;
mod expressions;
mod external;
mod generics;
mod members;
mod narrowing;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use crate::project::{MemoTable, Project};
use crate::syntax::Node;
use generics::TypeEnv;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Type<'a> {
    /// A type that could not be worked out, or `any`.
    #[default]
    Unknown,
    /// `null`, `undefined`, `void` and `never`.
    Nothing,
    String,
    Number,
    Boolean,
    /// A global such as `HTMLElement`, which the project does not declare.
    External(&'a str),
    /// A string's value, or another literal's text.
    Literal(&'a str),
    /// A type parameter that nothing has filled in. If the node is a class or an interface, this is its `this` type.
    Parameter(Node<'a>),
    /// An instance of a class or interface, with its type arguments.
    Instance(Node<'a>, &'a [Type<'a>]),
    /// The class, function, namespace, enum or module itself.
    Value(Node<'a>),
    /// An object literal, a function, or a written type of either, with the type arguments in scope.
    Anonymous(Node<'a>, TypeEnv<'a>),
    Tuple(&'a [Type<'a>]),
    Union(&'a [Type<'a>]),
    Intersection(&'a [Type<'a>]),
}

/// How many alternatives a union may have. A larger one is left unknown, because each lookup visits every alternative.
const MAX_UNION: usize = 256;

impl<'a> Type<'a> {
    /// The alternatives of a union, or else this type alone.
    pub fn parts(self) -> Vec<Self> {
        match self {
            Self::Union(parts) => parts.to_vec(),
            Self::Nothing => Vec::new(),
            _ => vec![self],
        }
    }

    /// Whether a union has an unknown alternative. If that one is `any`, the compiler drops the other alternatives.
    pub fn is_partly_unknown(self) -> bool {
        matches!(self, Self::Union(parts) if parts.contains(&Self::Unknown))
    }

    fn is_primitive(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Boolean | Self::Literal(_))
    }

    /// Whether the type is a primitive or a global, so that the project declares none of its members.
    pub fn is_external(self) -> bool {
        self.is_primitive() || matches!(self, Self::External(_))
    }

    pub fn known(self) -> Option<Self> {
        (self != Self::Unknown).then_some(self)
    }
}

/// Infers types on demand, and memoizes them for one call.
pub(crate) struct Checker<'a> {
    pub project: Project<'a>,
    values: MemoTable<Node<'a>, Type<'a>>,
    results: MemoTable<Node<'a>, Type<'a>>,
    contextual_types: MemoTable<Node<'a>, Type<'a>>,
    /// The aliases that are being expanded.
    aliases: RefCell<Vec<Node<'a>>>,
}

impl<'a> Checker<'a> {
    pub fn new(project: Project<'a>) -> Self {
        project.add_library(include_str!("lib.d.ts"));
        let (values, results, contextual_types) = Default::default();
        Self { project, values, results, contextual_types, aliases: RefCell::default() }
    }

    fn alloc_types(&self, types: impl IntoIterator<Item = Type<'a>>) -> &'a [Type<'a>] {
        self.project.allocator().alloc_slice_copy(&Vec::from_iter(types))
    }

    fn union(&self, types: impl IntoIterator<Item = Type<'a>>) -> Type<'a> {
        let mut parts = Vec::new();
        for part in types.into_iter().flat_map(Type::parts) {
            if parts.len() > MAX_UNION {
                return if matches!(part, Type::Literal(_)) { Type::String } else { Type::Unknown };
            }
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        match parts[..] {
            [] => Type::Nothing,
            [only] => only,
            _ => Type::Union(self.alloc_types(parts)),
        }
    }

    fn intersection(&self, types: impl IntoIterator<Item = Type<'a>>) -> Type<'a> {
        match self.alloc_types(types) {
            [] => Type::Unknown,
            [only] => *only,
            parts => Type::Intersection(parts),
        }
    }

    /// Applies `change` to each alternative of a union, or to the type itself.
    fn map_union(&self, ty: Type<'a>, change: impl FnMut(Type<'a>) -> Type<'a>) -> Type<'a> {
        self.union(ty.parts().into_iter().map(change))
    }

    /// An instance of a type in `lib.d.ts` that has one type argument.
    fn built_in(&self, name: &'a str, argument: Type<'a>) -> Type<'a> {
        self.project.global(name).map_or(Type::Unknown, |entity| Type::Instance(entity, self.alloc_types([argument])))
    }

    fn array(&self, element: Type<'a>) -> Type<'a> {
        self.built_in("Array", element)
    }

    /// The type that `await` gives for a value of type `ty`.
    fn awaited(&self, ty: Type<'a>) -> Type<'a> {
        let unwrap_promise =
            |part| match self.project.global("PromiseLike").and_then(|promise| self.upcast(part, promise)) {
                Some(&[value]) => self.awaited(value),
                _ => part,
            };
        self.project.guard.run(|| self.map_union(ty, unwrap_promise))
    }
}

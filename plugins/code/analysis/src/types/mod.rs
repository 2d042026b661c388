//! Works out enough of an expression's type to tell whose member it reaches for.
//!
//! This is no type checker. It trusts the code to compile, forgets `null`, and answers [`Type::Unknown`] rather
//! than guess.

mod annotations;
mod bindings;
mod calls;
mod context;
mod expressions;
mod generics;
mod members;
mod narrowing;

use std::cell::RefCell;

use crate::Error;
use crate::project::{Memo, Project};
use crate::syntax::Node;
use generics::Env;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Type<'a> {
    /// Also `any`.
    #[default]
    Unknown,
    /// `null`, `undefined`, `void` and `never`.
    Nothing,
    String,
    Number,
    Boolean,
    /// A global such as `HTMLElement`, which the project does not declare.
    Foreign(&'a str),
    /// A string's value, or another literal's text.
    Literal(&'a str),
    /// A type parameter that nothing has filled in. A class or interface here stands for its `this` type.
    Parameter(Node<'a>),
    /// An instance of a class or interface, with its type arguments.
    Instance(Node<'a>, &'a [Type<'a>]),
    /// The class, function, namespace, enum or module itself.
    Value(Node<'a>),
    /// An object, a function or the type of one, with the type arguments around it.
    Shape(Node<'a>, Env<'a>),
    Tuple(&'a [Type<'a>]),
    Union(&'a [Type<'a>]),
    Intersection(&'a [Type<'a>]),
}

/// More alternatives than this are left unknown, since every question is asked of each.
const MAX_UNION: usize = 256;

impl<'a> Type<'a> {
    /// The alternatives of a union, or else this type alone.
    fn parts(self) -> Vec<Self> {
        match self {
            Self::Union(parts) => parts.to_vec(),
            Self::Nothing => Vec::new(),
            _ => vec![self],
        }
    }

    /// One `any` among the alternatives makes the compiler forget the others.
    pub fn is_partly_unknown(self) -> bool {
        matches!(self, Self::Union(parts) if parts.contains(&Self::Unknown))
    }

    fn is_primitive(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Boolean | Self::Literal(_))
    }

    /// Whether none of its members can be the project's.
    fn is_foreign(self) -> bool {
        self.is_primitive() || matches!(self, Self::Foreign(_))
    }

    fn known(self) -> Option<Self> {
        (self != Self::Unknown).then_some(self)
    }
}

pub(crate) struct Checker<'a> {
    pub project: Project<'a>,
    values: Memo<Node<'a>, Type<'a>>,
    results: Memo<Node<'a>, Type<'a>>,
    expectations: Memo<Node<'a>, Type<'a>>,
    /// The aliases that are being expanded.
    aliases: RefCell<Vec<Node<'a>>>,
}

impl<'a> Checker<'a> {
    pub fn new(project: Project<'a>) -> Result<Self, Error> {
        project.add_library(include_str!("lib.d.ts"))?;
        let (values, results, expectations) = Default::default();
        Ok(Self { project, values, results, expectations, aliases: RefCell::default() })
    }

    fn list(&self, types: impl IntoIterator<Item = Type<'a>>) -> &'a [Type<'a>] {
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
            _ => Type::Union(self.list(parts)),
        }
    }

    fn intersection(&self, types: impl IntoIterator<Item = Type<'a>>) -> Type<'a> {
        match self.list(types) {
            [] => Type::Unknown,
            [only] => *only,
            parts => Type::Intersection(parts),
        }
    }

    fn map(&self, ty: Type<'a>, change: impl FnMut(Type<'a>) -> Type<'a>) -> Type<'a> {
        self.union(ty.parts().into_iter().map(change))
    }

    /// A type of `lib.d.ts` that has one type argument.
    fn built_in(&self, name: &'a str, argument: Type<'a>) -> Type<'a> {
        self.project.global(name).map_or(Type::Unknown, |entity| Type::Instance(entity, self.list([argument])))
    }

    fn array(&self, element: Type<'a>) -> Type<'a> {
        self.built_in("Array", element)
    }

    /// What `await` makes of a type.
    fn awaited(&self, ty: Type<'a>) -> Type<'a> {
        let settle = |part| match self.project.global("PromiseLike").and_then(|promise| self.upcast(part, promise)) {
            Some(&[value]) => self.awaited(value),
            _ => part,
        };
        self.project.guard.run(|| self.map(ty, settle))
    }
}

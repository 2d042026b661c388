//! The WIT types that JSON can express.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use wit_parser::{Resolve, Type, TypeDefKind, TypeId, TypeOwner, WorldItem, WorldKey};

use super::docs::Docs;

/// The most parts in one function's types. A schema spells out a type wherever it is used, so a few lines of WIT could
/// otherwise make a schema of any size.
const MAX_PARTS: usize = 2000;
/// How deep types may nest. A variant takes two levels of JSON and four of schema, and JSON parsers stop at 128.
const MAX_DEPTH: usize = 24;

#[derive(Debug, Clone)]
pub enum Shape {
    Bool,
    Integer(Integer),
    F32,
    F64,
    Char,
    String,
    List(Box<Shape>),
    Tuple(Vec<Shape>),
    Option(Box<Shape>),
    Record(Vec<Member<Shape>>),
    Variant(Vec<Case>),
    /// The cases `ok` and `err`.
    Result(Box<[Case; 2]>),
    Enum(Vec<Member<()>>),
    Flags(Vec<Member<()>>),
}

#[derive(Debug, Clone, Copy)]
pub enum Integer {
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
}

/// A parameter, a field, a case or a flag.
#[derive(Debug, Clone)]
pub struct Member<Payload> {
    /// The name as WIT spells it.
    pub name: String,
    pub docs: Option<String>,
    pub payload: Payload,
}

pub type Case = Member<Option<Shape>>;

impl Integer {
    pub fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::U8 => 0..=u8::MAX.into(),
            Self::U16 => 0..=u16::MAX.into(),
            Self::U32 => 0..=u32::MAX.into(),
            Self::U64 => 0..=u64::MAX.into(),
            Self::S8 => i8::MIN.into()..=i8::MAX.into(),
            Self::S16 => i16::MIN.into()..=i16::MAX.into(),
            Self::S32 => i32::MIN.into()..=i32::MAX.into(),
            Self::S64 => i64::MIN.into()..=i64::MAX.into(),
        }
    }
}

/// Reads the types of one function. An error says why the function cannot be a tool.
pub struct ShapeReader<'a> {
    resolve: &'a Resolve,
    docs: &'a Docs,
    parts: usize,
    depth: usize,
}

impl<'a> ShapeReader<'a> {
    pub fn new(resolve: &'a Resolve, docs: &'a Docs) -> Self {
        Self { resolve, docs, parts: 0, depth: 0 }
    }

    /// A parameter or a field, which takes its type's docs if it has none.
    pub fn field(&mut self, name: &str, docs: Option<String>, ty: Type) -> Result<Member<Shape>> {
        Ok(Member { name: name.to_owned(), docs: docs.or_else(|| self.docs_of(ty)), payload: self.shape(ty)? })
    }

    pub fn shape(&mut self, ty: Type) -> Result<Shape> {
        self.count(1)?;
        Ok(match ty {
            Type::Bool => Shape::Bool,
            Type::U8 => Shape::Integer(Integer::U8),
            Type::U16 => Shape::Integer(Integer::U16),
            Type::U32 => Shape::Integer(Integer::U32),
            Type::U64 => Shape::Integer(Integer::U64),
            Type::S8 => Shape::Integer(Integer::S8),
            Type::S16 => Shape::Integer(Integer::S16),
            Type::S32 => Shape::Integer(Integer::S32),
            Type::S64 => Shape::Integer(Integer::S64),
            Type::F32 => Shape::F32,
            Type::F64 => Shape::F64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::ErrorContext => bail!("it uses an error-context, which JSON cannot express"),
            Type::Id(id) => {
                self.depth += 1;
                ensure!(self.depth <= MAX_DEPTH, "its types nest over {MAX_DEPTH} deep");
                let shape = self.defined(id)?;
                self.depth -= 1;
                shape
            }
        })
    }

    fn defined(&mut self, id: TypeId) -> Result<Shape> {
        let (definition, docs, interface) = (&self.resolve.types[id], self.docs, self.interface_of(id));
        let docs_of = |name: &str| docs.of_member(interface, definition.name.as_deref()?, name);
        let label = |name: &String| Member { name: name.clone(), docs: docs_of(name), payload: () };
        Ok(match &definition.kind {
            TypeDefKind::Type(aliased) => self.shape(*aliased)?,
            TypeDefKind::List(item) => Shape::List(self.shape(*item)?.into()),
            TypeDefKind::Option(inner) => Shape::Option(self.shape(*inner)?.into()),
            TypeDefKind::Tuple(tuple) => {
                Shape::Tuple(tuple.types.iter().map(|ty| self.shape(*ty)).collect::<Result<_>>()?)
            }
            TypeDefKind::Record(record) => {
                let fields = record.fields.iter().map(|field| self.field(&field.name, docs_of(&field.name), field.ty));
                Shape::Record(fields.collect::<Result<_>>()?)
            }
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter().map(|case| self.case(&case.name, docs_of(&case.name), case.ty));
                Shape::Variant(cases.collect::<Result<_>>()?)
            }
            TypeDefKind::Result(result) => {
                Shape::Result([self.case("ok", None, result.ok)?, self.case("err", None, result.err)?].into())
            }
            TypeDefKind::Enum(choices) => {
                Shape::Enum(self.counted(choices.cases.iter().map(|case| label(&case.name)))?)
            }
            TypeDefKind::Flags(flags) => Shape::Flags(self.counted(flags.flags.iter().map(|flag| label(&flag.name)))?),
            TypeDefKind::Resource | TypeDefKind::Handle(_) => bail!("it uses a resource, and nothing outlasts a call"),
            other => bail!("it uses a {}, which this host does not run", other.as_str()),
        })
    }

    fn case(&mut self, name: &str, docs: Option<String>, ty: Option<Type>) -> Result<Case> {
        self.count(1)?;
        Ok(Member { name: name.to_owned(), docs, payload: ty.map(|ty| self.shape(ty)).transpose()? })
    }

    fn counted(&mut self, labels: impl ExactSizeIterator<Item = Member<()>>) -> Result<Vec<Member<()>>> {
        self.count(labels.len())?;
        Ok(labels.collect())
    }

    fn count(&mut self, parts: usize) -> Result<()> {
        self.parts += parts;
        ensure!(self.parts <= MAX_PARTS, "its types have over {MAX_PARTS} parts");
        Ok(())
    }

    fn docs_of(&self, ty: Type) -> Option<String> {
        let Type::Id(id) = ty else { return None };
        let definition = &self.resolve.types[id];
        let own = definition.name.as_ref().and_then(|name| self.docs.of_type(self.interface_of(id), name));
        own.or_else(|| match definition.kind {
            TypeDefKind::Type(inner) | TypeDefKind::Option(inner) => self.docs_of(inner),
            _ => None,
        })
    }

    fn interface_of(&self, id: TypeId) -> Option<&'a str> {
        let TypeOwner::Interface(owner) = self.resolve.types[id].owner else { return None };
        // An interface written inside a world has only the name that it is exported under.
        let mut exports = self.resolve.worlds.iter().flat_map(|(_, world)| &world.exports);
        self.resolve.interfaces[owner].name.as_deref().or_else(|| {
            exports.find_map(|export| match export {
                (WorldKey::Name(name), WorldItem::Interface { id, .. }) if *id == owner => Some(name.as_str()),
                _ => None,
            })
        })
    }
}

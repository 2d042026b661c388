//! A core module, read as far as the linker needs.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use wasmparser::{
    BlockType, Data, Element, FuncType, FunctionBody, Global, Import, KnownCustom, MemoryType, Name, Operator, Parser,
    Payload, TableInit, TableType, TypeRef,
};

#[derive(Default)]
pub struct CoreModule<'a> {
    pub bytes: &'a [u8],
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// These two are numbered as the module's code numbers them.
    pub functions: Vec<Entry<'a, u32>>,
    pub globals: Vec<Entry<'a, Global<'a>>>,
    pub tables: Vec<TableType>,
    pub memories: Vec<MemoryType>,
    pub exports: HashMap<&'a str, u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    /// These two are by the function's index.
    pub bodies: HashMap<u32, FunctionBody<'a>>,
    pub names: HashMap<u32, &'a str>,
}

pub enum Entry<'a, T> {
    Imported(Import<'a>),
    Own(T),
}

/// An instruction that holds an index which linking changes.
pub struct Reference<'a> {
    /// Where it is in the function's body.
    pub place: Range<usize>,
    pub operator: Operator<'a>,
}

impl<'a> CoreModule<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut module = Self { bytes, ..Self::default() };
        let mut next_body = 0;
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(types) => {
                    module.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        module.add_import(import?);
                    }
                    next_body = module.functions.len() as u32;
                }
                Payload::FunctionSection(types) => {
                    module.functions.extend(all(types)?.into_iter().map(Entry::Own));
                }
                Payload::GlobalSection(globals) => module.globals.extend(all(globals)?.into_iter().map(Entry::Own)),
                Payload::TableSection(tables) => {
                    for table in all(tables)? {
                        ensure!(matches!(table.init, TableInit::RefNull), "a table has an initial value");
                        module.tables.push(table.ty);
                    }
                }
                Payload::MemorySection(memories) => module.memories = all(memories)?,
                Payload::ExportSection(exports) => {
                    module.exports = all(exports)?.iter().map(|export| (export.name, export.index)).collect();
                }
                Payload::ElementSection(elements) => module.elements = all(elements)?,
                Payload::DataSection(data) => module.data = all(data)?,
                Payload::CodeSectionEntry(body) => {
                    module.bodies.insert(next_body, body);
                    next_body += 1;
                }
                Payload::CustomSection(section) => module.add_names(section.as_known()),
                Payload::StartSection { .. } | Payload::TagSection(_) => {
                    bail!("a module has a start function or a tag")
                }
                _ => {}
            }
        }
        Ok(module)
    }

    pub fn uses_memory(&self) -> bool {
        !self.memories.is_empty() || self.imports.iter().any(|import| matches!(import.ty, TypeRef::Memory(_)))
    }

    fn add_import(&mut self, import: Import<'a>) {
        match import.ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => self.functions.push(Entry::Imported(import)),
            TypeRef::Global(_) => self.globals.push(Entry::Imported(import)),
            _ => {}
        }
        self.imports.push(import);
    }

    fn add_names(&mut self, section: KnownCustom<'a>) {
        let KnownCustom::Name(subsections) = section else { return };
        for subsection in subsections.map_while(Result::ok) {
            if let Name::Function(names) = subsection {
                self.names.extend(names.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)));
            }
        }
    }
}

pub fn all<T>(section: impl IntoIterator<Item = wasmparser::Result<T>>) -> Result<Vec<T>> {
    Ok(section.into_iter().collect::<Result<_, _>>()?)
}

/// Memories' and tables' indices are not among these, since the linked module has one of each.
pub fn references<'a>(body: &FunctionBody<'a>) -> Result<Vec<Reference<'a>>> {
    let (mut operators, mut found, offset) = (body.get_operators_reader()?, Vec::new(), body.range().start);
    while !operators.eof() {
        let (operator, start) = operators.read_with_offset()?;
        match operator {
            Operator::Call { .. }
            | Operator::ReturnCall { .. }
            | Operator::CallIndirect { .. }
            | Operator::ReturnCallIndirect { .. }
            | Operator::GlobalGet { .. }
            | Operator::GlobalSet { .. }
            | Operator::Block { blockty: BlockType::FuncType(_) }
            | Operator::Loop { blockty: BlockType::FuncType(_) }
            | Operator::If { blockty: BlockType::FuncType(_) } => {
                found.push(Reference { place: start - offset..operators.original_position() - offset, operator });
            }
            Operator::RefFunc { .. }
            | Operator::CallRef { .. }
            | Operator::ReturnCallRef { .. }
            | Operator::TryTable { .. }
            | Operator::MemoryInit { .. }
            | Operator::DataDrop { .. }
            | Operator::TableInit { .. }
            | Operator::ElemDrop { .. } => bail!("a function has the instruction {operator:?}"),
            _ => {}
        }
    }
    Ok(found)
}

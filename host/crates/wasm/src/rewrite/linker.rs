//! Links instances of core modules that share one memory and one table into a single module.
//!
//! Functions that nothing reaches are left out, and a global that nothing sets becomes a constant.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, Elements, Encode, EntityType, ExportKind, ExportSection,
    FunctionSection, GlobalSection, ImportSection, MemorySection, Module, NameMap, NameSection, TableSection,
    TypeSection,
};
use wasmparser::{DataKind, ElementItems, ElementKind, FuncType, Global, Import, Operator, TypeRef};

use super::module::{CoreModule, Entry, Reference, all, references};

/// The linked module imports each function from this module, and names it by its place in [`Linked::imports`].
pub const IMPORTS: &str = "outside";
/// It exports its memory under this name, and each function that was asked for under its place in that list.
pub const MEMORY: &str = "memory";

/// Where an item of a component's core instances comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source<'a> {
    /// The instance with this index exports it.
    Export(u32, &'a str),
    /// It is the core function with this index, which the component itself makes.
    Canonical(u32),
}

/// An instance to link, with the source of each import by its two names.
pub struct Part<'a> {
    pub module: &'a CoreModule<'a>,
    pub sources: HashMap<(&'a str, &'a str), Source<'a>>,
}

pub struct Linked<'a> {
    pub module: Module,
    pub imports: Vec<Source<'a>>,
}

/// The index of a part, and that of an item which its module defines.
type Place = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Function<'a> {
    /// This is first, as a module's imports are numbered before its own functions.
    Imported(Source<'a>, Place),
    Own(Place),
}

struct Linker<'a> {
    parts: &'a BTreeMap<u32, Part<'a>>,
    types: Vec<&'a FuncType>,
    /// These two have the new index of all that is kept. The only globals kept are those that some function sets.
    functions: BTreeMap<Function<'a>, u32>,
    globals: BTreeMap<Place, u32>,
}

/// Gives a part's instructions the linked module's indices.
struct Renumbering<'l, 'a> {
    linker: &'l mut Linker<'a>,
    part: u32,
}

/// `parts` is by the instance's index. `exports` are the functions that are used from outside.
pub fn link<'a>(parts: &'a BTreeMap<u32, Part<'a>>, exports: &[Source<'a>]) -> Result<Linked<'a>> {
    let mut linker = Linker { parts, types: Vec::new(), functions: BTreeMap::new(), globals: BTreeMap::new() };
    let (tables, memories) = linker.table_and_memory()?;
    let exports = Vec::from_iter(exports.iter().map(|source| linker.exported(*source)));
    let exports = exports.into_iter().collect::<Option<Vec<_>>>().context("an instance lacks an export")?;
    let exports = exports.into_iter().map(|place| linker.function(place)).collect::<Result<Vec<_>>>()?;
    let segments = linker.table_segments()?;
    let bodies =
        linker.keep_reachable(segments.iter().flat_map(|(_, items)| items).chain(&exports).copied().collect())?;

    let (mut sources, mut imports, mut functions) = (Vec::new(), ImportSection::new(), FunctionSection::new());
    let (mut code, mut names) = (CodeSection::new(), NameMap::new());
    for (function, new_index) in linker.functions.clone() {
        let (Function::Imported(_, (part, index)) | Function::Own((part, index))) = function;
        let (module, mut renumbering) = (parts[&part].module, Renumbering { linker: &mut linker, part });
        match (function, &module.functions[index as usize]) {
            (Function::Imported(source, _), Entry::Imported(Import { ty: TypeRef::Func(ty), .. })) => {
                imports.import(IMPORTS, &sources.len().to_string(), EntityType::Function(renumbering.ty(*ty)));
                sources.push(source);
            }
            (_, Entry::Own(ty)) => {
                functions.function(renumbering.ty(*ty));
                code.raw(&renumbering.body(module.bodies[&index].as_bytes(), &bodies[&(part, index)])?);
                module.names.get(&index).inspect(|name| names.append(new_index, name));
            }
            _ => bail!("an import has an exact type"),
        }
    }

    let (mut types, mut globals, mut exported) = (TypeSection::new(), GlobalSection::new(), ExportSection::new());
    for ty in &linker.types {
        types.ty().func_type(&RoundtripReencoder.func_type((*ty).clone())?);
    }
    for place in linker.globals.keys() {
        let (_, global) = linker.global(*place)?;
        let value = RoundtripReencoder.instruction(linker.constant(place.0, &global.init_expr)?)?;
        globals.global(RoundtripReencoder.global_type(global.ty)?, &ConstExpr::extended([value]));
    }
    exported.export(MEMORY, ExportKind::Memory, 0);
    for (name, function) in exports.iter().enumerate() {
        exported.export(&name.to_string(), ExportKind::Func, linker.functions[function]);
    }
    let (mut elements, mut name_section, mut module) = (ElementSection::new(), NameSection::new(), Module::new());
    for (offset, items) in &segments {
        elements.active(None, offset, Elements::Functions(items.iter().map(|item| linker.functions[item]).collect()));
    }
    name_section.functions(&names);
    module.section(&types).section(&imports).section(&functions).section(&tables).section(&memories).section(&globals);
    module.section(&exported).section(&elements).section(&code).section(&linker.data()?).section(&name_section);
    Ok(Linked { module, imports: sources })
}

impl<'a> Linker<'a> {
    fn table_and_memory(&self) -> Result<(TableSection, MemorySection)> {
        let (mut tables, mut memories) = (TableSection::new(), MemorySection::new());
        for Part { module, sources } in self.parts.values() {
            for table in &module.tables {
                tables.table(RoundtripReencoder.table_type(*table)?);
            }
            for memory in &module.memories {
                memories.memory(RoundtripReencoder.memory_type(*memory)?);
            }
            let mut shared = module.imports.iter().filter(|import| !matches!(import.ty, TypeRef::Func(_)));
            let is_inside = |import: &Import<'a>| self.exported(sources[&(import.module, import.name)]).is_some();
            ensure!(shared.all(is_inside), "a module imports more than functions from outside");
        }
        ensure!(tables.len() <= 1 && memories.len() == 1, "the modules do not share one memory and one table");
        Ok((tables, memories))
    }

    /// Numbers these functions and all that they can call, and the globals that those set. Gives each body's references.
    fn keep_reachable(&mut self, mut wanted: Vec<Function<'a>>) -> Result<HashMap<Place, Vec<Reference<'a>>>> {
        let (mut kept, mut set, mut bodies) = (BTreeSet::new(), BTreeSet::new(), HashMap::new());
        while let Some(function) = wanted.pop() {
            let (true, Function::Own((part, index))) = (kept.insert(function), function) else { continue };
            let found = references(&self.parts[&part].module.bodies[&index])?;
            for reference in &found {
                match reference.operator {
                    Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                        wanted.push(self.function((part, function_index))?);
                    }
                    Operator::GlobalSet { global_index } => _ = set.insert(self.global((part, global_index))?.0),
                    _ => {}
                }
            }
            bodies.insert((part, index), found);
        }
        (self.functions, self.globals) = (kept.into_iter().zip(0..).collect(), set.into_iter().zip(0..).collect());
        Ok(bodies)
    }

    /// Each segment's offset and functions, in the order in which the instances would have written them.
    fn table_segments(&self) -> Result<Vec<(ConstExpr, Vec<Function<'a>>)>> {
        let mut segments = Vec::new();
        for (&part, Part { module, .. }) in self.parts {
            for element in &module.elements {
                let ElementKind::Active { offset_expr, .. } = &element.kind else { continue };
                let ElementItems::Functions(items) = element.items.clone() else { bail!("a table holds expressions") };
                let items = all(items)?.into_iter().map(|index| self.function((part, index)));
                segments.push((self.offset(part, offset_expr)?, items.collect::<Result<_>>()?));
            }
        }
        Ok(segments)
    }

    fn data(&self) -> Result<DataSection> {
        let mut section = DataSection::new();
        for (&part, Part { module, .. }) in self.parts {
            for segment in &module.data {
                if let DataKind::Active { offset_expr, .. } = &segment.kind {
                    section.active(0, &self.offset(part, offset_expr)?, segment.data.iter().copied());
                }
            }
        }
        Ok(section)
    }

    /// The index under which a part has what it exports. It is `None` for what comes from outside.
    fn exported(&self, source: Source<'a>) -> Option<(u32, u32)> {
        let Source::Export(part, name) = source else { return None };
        Some((part, *self.parts.get(&part)?.module.exports.get(name)?))
    }

    /// Follows an index of a part's through imports, to the function itself.
    fn function(&self, (part, index): (u32, u32)) -> Result<Function<'a>> {
        let Part { module, sources } = &self.parts[&part];
        match module.functions.get(index as usize).context("a function is missing")? {
            Entry::Own(_) => Ok(Function::Own((part, index))),
            Entry::Imported(import) => {
                let source = sources[&(import.module, import.name)];
                self.exported(source).map_or(Ok(Function::Imported(source, (part, index))), |next| self.function(next))
            }
        }
    }

    fn global(&self, (part, index): (u32, u32)) -> Result<(Place, &'a Global<'a>)> {
        let Part { module, sources } = &self.parts[&part];
        match module.globals.get(index as usize).context("a global is missing")? {
            Entry::Own(global) => Ok(((part, index), global)),
            Entry::Imported(import) => {
                self.global(self.exported(sources[&(import.module, import.name)]).context("a global is missing")?)
            }
        }
    }

    /// The instruction that gives an expression's value.
    fn constant(&self, part: u32, expression: &wasmparser::ConstExpr<'a>) -> Result<Operator<'a>> {
        let mut stack = Vec::new();
        for operator in all(expression.get_operators_reader())? {
            match (operator, stack.as_slice()) {
                (Operator::GlobalGet { global_index }, _) => {
                    let ((part, _), global) = self.global((part, global_index))?;
                    stack.push(self.constant(part, &global.init_expr)?);
                }
                (Operator::I32Add, &[Operator::I32Const { value: left }, Operator::I32Const { value: right }]) => {
                    stack = vec![Operator::I32Const { value: left.wrapping_add(right) }];
                }
                (value @ (Operator::I32Const { .. } | Operator::I64Const { .. }), _) => stack.push(value),
                (Operator::End, [value]) => return Ok(value.clone()),
                (other, _) => bail!("a constant has the instruction {other:?}"),
            }
        }
        bail!("a constant has no end")
    }

    fn offset(&self, part: u32, expression: &wasmparser::ConstExpr<'a>) -> Result<ConstExpr> {
        Ok(ConstExpr::extended([RoundtripReencoder.instruction(self.constant(part, expression)?)?]))
    }
}

impl<'a> Renumbering<'_, 'a> {
    fn body(&mut self, old: &[u8], references: &[Reference<'a>]) -> Result<Vec<u8>> {
        let (mut new, mut copied) = (Vec::with_capacity(old.len()), 0);
        for Reference { place, operator } in references {
            new.extend_from_slice(&old[copied..place.start]);
            let mut operator = operator.clone();
            if let Operator::GlobalGet { global_index } = operator
                && let (place, global) = self.linker.global((self.part, global_index))?
                && !self.linker.globals.contains_key(&place)
            {
                operator = self.linker.constant(place.0, &global.init_expr)?;
            }
            self.instruction(operator).map_err(|error| anyhow::anyhow!("{error}"))?.encode(&mut new);
            copied = place.end;
        }
        new.extend_from_slice(&old[copied..]);
        Ok(new)
    }

    fn ty(&mut self, index: u32) -> u32 {
        let (wanted, types) = (&self.linker.parts[&self.part].module.types[index as usize], &mut self.linker.types);
        let known = types.iter().position(|known| *known == wanted);
        known.unwrap_or_else(|| {
            types.push(wanted);
            types.len() - 1
        }) as u32
    }
}

impl Reencode for Renumbering<'_, '_> {
    type Error = anyhow::Error;

    fn function_index(&mut self, index: u32) -> Result<u32, Error<Self::Error>> {
        Ok(self.linker.functions[&self.linker.function((self.part, index)).map_err(Error::UserError)?])
    }

    fn global_index(&mut self, index: u32) -> Result<u32, Error<Self::Error>> {
        Ok(self.linker.globals[&self.linker.global((self.part, index)).map_err(Error::UserError)?.0])
    }

    fn type_index(&mut self, index: u32) -> Result<u32, Error<Self::Error>> {
        Ok(self.ty(index))
    }
}

//! Merges the core modules of a component that share a memory.
//!
//! componentize-py leaves the interpreter, the C library and each extension as modules of their own. For every fresh
//! sandbox, Wasmtime would resolve their thousands of imports and fill their shared table. One module needs neither.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::reencode::{ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, Component, ComponentAliasSection, ExportKind, InstanceSection, ModuleArg,
    RawSection,
};
use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentAlias, ComponentType, ExternalKind, Instance, Payload, TypeRef,
};

use super::linker::{IMPORTS, Linked, MEMORY, Part, Source, link};
use super::module::{CoreModule, all};
use crate::section::top_level;

const MODULE_SECTION: u8 = 1;

/// A component's core modules and instances, and what it takes from them and gives them.
#[derive(Default)]
struct Core<'a> {
    modules: Vec<CoreModule<'a>>,
    instances: Vec<Instance<'a>>,
    /// For each kind of item, the source of each index.
    items: HashMap<u8, Vec<Source<'a>>>,
    /// The core functions that the component makes, by their index.
    canonicals: BTreeMap<u32, CanonicalFunction>,
    lifts: Vec<CanonicalFunction>,
}

/// Writes each core item when it is first needed, after all that it needs.
struct Writer<'a> {
    core: &'a Core<'a>,
    component: Component,
    /// The instances that are merged, and the functions of theirs that others use.
    parts: &'a BTreeMap<u32, Part<'a>>,
    exports: &'a [Source<'a>],
    /// The instances that stay as they are.
    others: &'a BTreeMap<u32, Part<'a>>,
    /// The merged module, until it is written.
    linked: Option<Linked<'a>>,
    /// The new indices of instances by their old ones, and of other items by their kind and source.
    instances: HashMap<u32, u32>,
    items: BTreeMap<(u8, Source<'a>), u32>,
    module_count: u32,
    instance_count: u32,
}

/// Fails on a component of a shape that componentize-py does not make, which is then best used as it is.
pub fn merge_modules(component: &[u8]) -> Result<Vec<u8>> {
    let sections = top_level(component)?;
    let mut core = Core::default();
    for (payload, _) in &sections {
        core.add(payload, component)?;
    }
    let (parts, others): (BTreeMap<_, _>, _) =
        core.parts()?.into_iter().partition(|(_, part)| part.module.uses_memory());
    let exports = core.used_from_outside(&parts, &others)?;
    let mut writer = Writer {
        core: &core,
        component: Component::new(),
        linked: Some(link(&parts, &exports)?),
        parts: &parts,
        exports: &exports,
        others: &others,
        instances: HashMap::new(),
        items: BTreeMap::new(),
        module_count: 0,
        instance_count: 0,
    };
    for (payload, _) in &sections {
        writer.section(payload, component)?;
    }
    Ok(writer.component.finish())
}

impl<'a> Core<'a> {
    fn add(&mut self, payload: &Payload<'a>, component: &'a [u8]) -> Result<()> {
        match payload {
            Payload::ModuleSection { unchecked_range, .. } => {
                self.modules.push(CoreModule::read(&component[unchecked_range.clone()])?);
            }
            Payload::InstanceSection(instances) => {
                ensure!(self.lifts.is_empty(), "an instance is made after a function is lifted");
                self.instances.extend(all(instances.clone())?);
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in all(aliases.clone())? {
                    if let ComponentAlias::CoreInstanceExport { kind, instance_index, name } = alias {
                        let source = self.export(instance_index, name)?;
                        self.items.entry(kind as u8).or_default().push(source);
                    }
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in all(functions.clone())? {
                    if matches!(function, CanonicalFunction::Lift { .. }) {
                        self.lifts.push(function);
                        continue;
                    }
                    let sources = self.items.entry(ExternalKind::Func as u8).or_default();
                    self.canonicals.insert(sources.len() as u32, function);
                    sources.push(Source::Canonical(sources.len() as u32));
                }
            }
            Payload::ComponentTypeSection(types) => {
                let has_destructor = |ty: &ComponentType| matches!(ty, ComponentType::Resource { dtor: Some(_), .. });
                ensure!(!all(types.clone())?.iter().any(has_destructor), "it defines a resource");
            }
            _ => {}
        }
        Ok(())
    }

    fn item(&self, kind: ExternalKind, index: u32) -> Result<Source<'a>> {
        self.items.get(&(kind as u8)).and_then(|items| items.get(index as usize)).copied().context("an item is missing")
    }

    fn export(&self, instance: u32, name: &'a str) -> Result<Source<'a>> {
        match self.instances.get(instance as usize).context("an instance is missing")? {
            Instance::Instantiate { .. } => Ok(Source::Export(instance, name)),
            Instance::FromExports(exports) => {
                let export = exports.iter().find(|export| export.name == name).context("an export is missing")?;
                self.item(export.kind, export.index)
            }
        }
    }

    /// Each instance of a module, by its index.
    fn parts(&'a self) -> Result<BTreeMap<u32, Part<'a>>> {
        let mut parts = BTreeMap::new();
        for (instance, index) in self.instances.iter().zip(0..) {
            let Instance::Instantiate { module_index, args } = instance else { continue };
            let module = self.modules.get(*module_index as usize).context("a module is imported")?;
            let sources = module.imports.iter().map(|import| {
                let argument = args.iter().find(|given| given.name == import.module).context("an import is missing")?;
                Ok(((import.module, import.name), self.export(argument.index, import.name)?))
            });
            parts.insert(index, Part { module, sources: sources.collect::<Result<_>>()? });
        }
        Ok(parts)
    }

    /// The functions of `parts` that the other instances or the component itself use.
    fn used_from_outside(
        &self,
        parts: &BTreeMap<u32, Part>,
        others: &BTreeMap<u32, Part<'a>>,
    ) -> Result<Vec<Source<'a>>> {
        let mut used = Vec::new();
        for Part { module, sources } in others.values() {
            let functions = module.imports.iter().filter(|import| matches!(import.ty, TypeRef::Func(_)));
            used.extend(functions.map(|import| sources[&(import.module, import.name)]));
        }
        for mut function in self.canonicals.values().chain(&self.lifts).cloned() {
            for (kind, index) in core_indices(&mut function)? {
                used.extend((kind == ExternalKind::Func).then_some(self.item(kind, *index)?));
            }
        }
        used.retain(|source| matches!(source, Source::Export(instance, _) if parts.contains_key(instance)));
        used.sort_unstable();
        used.dedup();
        Ok(used)
    }
}

impl<'a> Writer<'a> {
    fn section(&mut self, payload: &Payload, old: &[u8]) -> Result<()> {
        match payload {
            Payload::ModuleSection { .. } | Payload::InstanceSection(_) => {}
            // Its names are by the old indices.
            Payload::CustomSection(section) if section.name() == "component-name" => {}
            Payload::ComponentAliasSection(aliases) => {
                let mut kept = ComponentAliasSection::new();
                for alias in all(aliases.clone())? {
                    if !matches!(alias, ComponentAlias::CoreInstanceExport { .. }) {
                        kept.alias(RoundtripReencoder.component_alias(alias)?);
                    }
                }
                self.component.section(&kept);
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in all(functions.clone())? {
                    if matches!(function, CanonicalFunction::Lift { .. }) {
                        // Nothing needs the instance that fills the table of lowered functions, but it must be made.
                        self.others.keys().try_for_each(|instance| self.instance(*instance).map(drop))?;
                        self.canonical(function)?;
                    }
                }
            }
            _ => {
                _ = payload
                    .as_section()
                    .map(|(id, range)| self.component.section(&RawSection { id, data: &old[range] }))
            }
        }
        Ok(())
    }

    fn canonical(&mut self, mut function: CanonicalFunction) -> Result<()> {
        for (kind, index) in core_indices(&mut function)? {
            *index = self.item(kind, self.core.item(kind, *index)?)?;
        }
        let mut section = CanonicalFunctionSection::new();
        RoundtripReencoder.parse_component_canonical(&mut section, function)?;
        self.component.section(&section);
        Ok(())
    }

    fn item(&mut self, kind: ExternalKind, source: Source<'a>) -> Result<u32> {
        if let Some(index) = self.items.get(&(kind as u8, source)) {
            return Ok(*index);
        }
        match source {
            Source::Canonical(index) => self.canonical(self.core.canonicals[&index].clone())?,
            Source::Export(instance, name) => {
                let name = match (self.parts.contains_key(&instance), kind, self.exports.binary_search(&source)) {
                    (false, ..) => name.to_owned(),
                    (true, ExternalKind::Memory, _) => MEMORY.to_owned(),
                    (true, ExternalKind::Func, Ok(place)) => place.to_string(),
                    _ => bail!("`{name}` is used outside the modules that share a memory"),
                };
                let (instance, kind) = (self.instance(instance)?, kind.into());
                let alias = Alias::CoreInstanceExport { instance, kind, name: &name };
                self.component.section(ComponentAliasSection::new().alias(alias));
            }
        }
        let index = self.items.keys().filter(|(known, _)| *known == kind as u8).count() as u32;
        self.items.insert((kind as u8, source), index);
        Ok(index)
    }

    fn instance(&mut self, old_index: u32) -> Result<u32> {
        if let Some(index) = self.instances.get(&old_index) {
            return Ok(*index);
        }
        let mut arguments = BTreeMap::<_, Vec<(String, ExportKind, u32)>>::new();
        if let Some(Part { module, sources }) = self.others.get(&old_index) {
            for import in &module.imports {
                let kind = match import.ty {
                    TypeRef::Func(_) => ExternalKind::Func,
                    TypeRef::Table(_) => ExternalKind::Table,
                    _ => bail!("a module with no memory imports `{}`", import.name),
                };
                let index = self.item(kind, sources[&(import.module, import.name)])?;
                arguments.entry(import.module).or_default().push((import.name.to_owned(), kind.into(), index));
            }
            let index = self.instantiate(module.bytes, &arguments);
            self.instances.insert(old_index, index);
            return Ok(index);
        }
        let linked = self.linked.take().context("the merged module would import what needs its own memory")?;
        for (name, source) in linked.imports.iter().enumerate() {
            let index = self.item(ExternalKind::Func, *source)?;
            arguments.entry(IMPORTS).or_default().push((name.to_string(), ExportKind::Func, index));
        }
        let index = self.instantiate(linked.module.as_slice(), &arguments);
        self.instances.extend(self.parts.keys().map(|part| (*part, index)));
        Ok(index)
    }

    fn instantiate(&mut self, module: &[u8], arguments: &BTreeMap<&str, Vec<(String, ExportKind, u32)>>) -> u32 {
        let mut section = InstanceSection::new();
        for items in arguments.values() {
            section.export_items(items.iter().map(|(name, kind, index)| (name.as_str(), *kind, *index)));
        }
        let given =
            arguments.keys().zip(self.instance_count..).map(|(name, index)| (*name, ModuleArg::Instance(index)));
        section.instantiate(self.module_count, Vec::from_iter(given));
        self.component.section(&RawSection { id: MODULE_SECTION, data: module }).section(&section);
        self.module_count += 1;
        self.instance_count += section.len();
        self.instance_count - 1
    }
}

/// The indices of core items that a canonical function holds.
fn core_indices(function: &mut CanonicalFunction) -> Result<Vec<(ExternalKind, &mut u32)>> {
    let (mut indices, options) = match function {
        CanonicalFunction::Lift { core_func_index, options, .. } => {
            (vec![(ExternalKind::Func, core_func_index)], options)
        }
        CanonicalFunction::Lower { options, .. } => (Vec::new(), options),
        CanonicalFunction::ResourceDrop { .. } => return Ok(Vec::new()),
        other => bail!("it has the function {other:?}"),
    };
    for option in options {
        match option {
            CanonicalOption::Memory(index) => indices.push((ExternalKind::Memory, index)),
            CanonicalOption::Realloc(index) | CanonicalOption::PostReturn(index) | CanonicalOption::Callback(index) => {
                indices.push((ExternalKind::Func, index));
            }
            _ => {}
        }
    }
    Ok(indices)
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{
        CodeSection, ComponentBuilder, ComponentExportKind, ConstExpr, DataSection, ElementSection, Elements,
        EntityType, ExportSection, Function, FunctionSection, GlobalSection, GlobalType, ImportSection, MemArg,
        MemorySection, MemoryType, Module, PrimitiveValType, RefType, StartSection, TableSection, TableType,
        TypeSection, ValType,
    };
    use wasmtime::{Engine, Store};

    use super::*;

    const PAGE: MemoryType =
        MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None };
    const TABLE: TableType =
        TableType { element_type: RefType::FUNCREF, table64: false, minimum: 9, maximum: None, shared: false };
    const BASE: GlobalType = GlobalType { val_type: ValType::I32, mutable: false, shared: false };
    const COUNT: GlobalType = GlobalType { mutable: true, ..BASE };

    /// It has the memory, the table and two globals.
    fn main_module(has_start: bool) -> Module {
        let (mut module, mut types, mut exports) = (Module::new(), TypeSection::new(), ExportSection::new());
        types.ty().function([], []);
        module.section(&types).section(FunctionSection::new().function(0));
        module.section(TableSection::new().table(TABLE)).section(MemorySection::new().memory(PAGE));
        module.section(
            GlobalSection::new().global(BASE, &ConstExpr::i32_const(4)).global(COUNT, &ConstExpr::i32_const(100)),
        );
        exports.export("memory", ExportKind::Memory, 0).export("table", ExportKind::Table, 0);
        module.section(exports.export("base", ExportKind::Global, 0).export("count", ExportKind::Global, 1));
        if has_start {
            module.section(&StartSection { function_index: 0 });
        }
        let mut nothing = Function::new([]);
        nothing.instructions().end();
        module.section(CodeSection::new().function(&nothing));
        module
    }

    /// Its `run` adds to `count` the byte at `base`, which it reads through the table's entry at `base`.
    fn library() -> Module {
        let (mut module, mut types, mut imports) = (Module::new(), TypeSection::new(), ImportSection::new());
        types.ty().function([], [ValType::I32]);
        imports.import("env", "memory", PAGE).import("env", "table", TABLE);
        imports.import("env", "count", COUNT).import("env", "base", EntityType::Global(BASE));
        let (mut read, mut run, base) = (Function::new([]), Function::new([]), ConstExpr::global_get(1));
        read.instructions().global_get(1).i32_load8_u(MemArg { offset: 0, align: 0, memory_index: 0 }).end();
        run.instructions().global_get(0).global_get(1).call_indirect(0, 0).i32_add().global_set(0).global_get(0).end();
        module.section(&types).section(&imports).section(FunctionSection::new().function(0).function(0));
        module.section(ExportSection::new().export("run", ExportKind::Func, 1));
        module.section(ElementSection::new().active(None, &base, Elements::Functions([0][..].into())));
        module.section(CodeSection::new().function(&read).function(&run)).section(DataSection::new().active(
            0,
            &base,
            [7],
        ));
        module
    }

    fn component(has_start: bool) -> Vec<u8> {
        let mut builder = ComponentBuilder::default();
        let [main, library] = [main_module(has_start), library()].map(|module| builder.core_module(None, &module));
        let main = builder.core_instantiate(None, main, []);
        let library = builder.core_instantiate(None, library, [("env", ModuleArg::Instance(main))]);
        let run = builder.core_alias_export(None, library, "run", ExportKind::Func);
        let (ty, mut signature) = builder.type_function(None);
        signature.params::<_, PrimitiveValType>([]).result(Some(PrimitiveValType::U32.into()));
        let run = builder.lift_func(None, run, ty, []);
        builder.export("run", ComponentExportKind::Func, run, None);
        builder.finish()
    }

    /// The number of its modules, and the results of two calls.
    fn run(component: &[u8]) -> (usize, [u32; 2]) {
        let modules = top_level(component)
            .unwrap()
            .into_iter()
            .filter(|(payload, _)| matches!(payload, Payload::ModuleSection { .. }));
        let mut store = Store::new(&Engine::default(), ());
        let compiled = wasmtime::component::Component::new(store.engine(), component).unwrap();
        let instance = wasmtime::component::Linker::new(store.engine()).instantiate(&mut store, &compiled).unwrap();
        let run = instance.get_typed_func::<(), (u32,)>(&mut store, "run").unwrap();
        (modules.count(), [(); 2].map(|()| run.call(&mut store, ()).unwrap().0))
    }

    #[test]
    fn one_module_does_what_the_two_did() {
        let before = component(false);
        assert_eq!([run(&before), run(&merge_modules(&before).unwrap())], [(2, [107, 114]), (1, [107, 114])]);
    }

    #[test]
    fn a_module_with_a_start_function_is_not_merged() {
        assert!(merge_modules(&component(true)).unwrap_err().to_string().contains("start function"));
    }
}

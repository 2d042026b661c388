//! Keeps each compiled function of an author's component, for the next build.
//!
//! An edit to a Python or TypeScript plugin changes only the snapshot of its interpreter's memory. Its thousands of
//! functions stay the same, but the compile cache knows whole components only.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use home::{read_checked, write_checked};
use model::Digest;
use parking_lot::Mutex;
use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Parser, Payload};

/// Code of fewer bytes than this compiles in about a second, which is not worth a file.
const MIN_CODE_BYTES: usize = 1 << 20;

/// Cranelift's key for a function is a hash of all that its machine code depends on.
#[derive(Debug)]
pub struct FunctionCache {
    file: PathBuf,
    known: HashMap<Vec<u8>, Vec<u8>>,
    new: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
}

/// A digest of a component's functions without its data, if they are worth keeping.
pub fn digest_of_functions(component: &[u8]) -> Option<Digest> {
    let sections = Parser::new(0).parse_all(component).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::CodeSectionStart { range, .. } => component.get(range),
        _ => None,
    });
    let code = Vec::from_iter(sections).concat();
    (code.len() >= MIN_CODE_BYTES).then(|| Digest::of(&code))
}

impl FunctionCache {
    /// A file that is missing or damaged gives an empty cache.
    pub fn open(file: PathBuf) -> Self {
        let known = read_checked(&file).and_then(|bytes| read_functions(&bytes).ok()).unwrap_or_default();
        Self { file, known, new: Mutex::default() }
    }

    /// Writes the file, unless it had one. Some functions get another key in each compilation, so a file that took in
    /// every new key would grow without end. If writing fails, the next build only compiles everything again.
    pub fn save(&self) {
        if !self.known.is_empty() {
            return;
        }
        let mut bytes = Vec::new();
        for (key, function) in self.new.lock().iter() {
            key.as_slice().encode(&mut bytes);
            function.as_slice().encode(&mut bytes);
        }
        let _ = write_checked(&self.file, &bytes);
    }
}

impl wasmtime::CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        self.known.get(key).map(Cow::from)
    }

    fn insert(&self, key: &[u8], function: Vec<u8>) -> bool {
        self.new.lock().insert(key.to_vec(), function);
        true
    }
}

/// Keys and functions take turns in the file, each after its length.
fn read_functions(bytes: &[u8]) -> wasmparser::Result<HashMap<Vec<u8>, Vec<u8>>> {
    let next = |reader: &mut BinaryReader| {
        let length = reader.read_var_u32()?;
        reader.read_bytes(length as usize).map(Vec::from)
    };
    let (mut reader, mut functions) = (BinaryReader::new(bytes, 0), HashMap::new());
    while !reader.eof() {
        functions.insert(next(&mut reader)?, next(&mut reader)?);
    }
    Ok(functions)
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Arc;

    use wasm_encoder::{
        CodeSection, DataSection, Function, FunctionSection, Module, ModuleSection, TypeSection, ValType,
    };
    use wasmtime::Engine;

    use super::*;

    /// A component with a function that gives each number, after so many instructions that do nothing.
    fn component(numbers: &[i32], idle: usize, data: &[u8]) -> Vec<u8> {
        let (mut types, mut functions, mut code) = (TypeSection::new(), FunctionSection::new(), CodeSection::new());
        types.ty().function([], [ValType::I32]);
        for number in numbers {
            let mut body = Function::new([]);
            body.raw(vec![1; idle]).instructions().i32_const(*number).end();
            functions.function(0);
            code.function(&body);
        }
        let (mut module, mut component) = (Module::new(), wasm_encoder::Component::new());
        module.section(&types).section(&functions).section(&code).section(DataSection::new().passive(data.to_vec()));
        component.section(&ModuleSection(&module));
        component.finish()
    }

    /// Gives how many functions it compiled anew. The result must be what a compiler with no cache gives.
    fn compile(file: &Path, component: &[u8]) -> usize {
        let (mut config, cache) = (crate::engine::config(true), Arc::new(FunctionCache::open(file.to_owned())));
        let expected = Engine::new(&config).unwrap().precompile_component(component).unwrap();
        let engine = Engine::new(config.enable_incremental_compilation(cache.clone()).unwrap()).unwrap();
        assert!(engine.precompile_component(component).unwrap() == expected);
        cache.save();
        cache.new.lock().len()
    }

    #[test]
    fn only_the_functions_that_changed_are_compiled_again() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("functions");
        let all = compile(&file, &component(&[1, 2, 3], 0, b"first"));
        assert_eq!(compile(&file, &component(&[1, 2, 3], 0, b"second")), 0);
        let first = std::fs::read(&file).unwrap();
        assert_eq!(compile(&file, &component(&[1, 2, 4], 0, b"second")), 1);
        assert_eq!(std::fs::read(&file).unwrap(), first);

        let mut damaged = first;
        damaged[40] ^= 1;
        std::fs::write(&file, damaged).unwrap();
        assert_eq!(compile(&file, &component(&[1, 2, 3], 0, b"first")), all);
        assert_eq!(compile(&file, &component(&[1, 2, 3], 0, b"first")), 0);
    }

    #[test]
    fn large_components_that_differ_only_in_data_share_their_functions() {
        let digest = |number, idle, data| digest_of_functions(&component(&[number], idle, data));
        assert_eq!(digest(1, 100, b"first"), None);
        assert_eq!(digest(1, MIN_CODE_BYTES, b"first").unwrap(), digest(1, MIN_CODE_BYTES, b"other").unwrap());
        assert_ne!(digest(1, MIN_CODE_BYTES, b"first"), digest(2, MIN_CODE_BYTES, b"first"));
    }
}

//! Turns a Python extension that was written in Rust and built for Emscripten into one for WASI.
//!
//! Projects such as pydantic publish wheels for Emscripten, and none for WASI. Both are wasm32 with the same format of
//! shared library and a C library that comes from musl, so only exceptions and clocks differ in what Rust uses.

use anyhow::{Result, anyhow};
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{CodeSection, Function, ImportSection, Module};
use wasmparser::{FunctionBody, ImportSectionReader, Operator, Parser, TypeRef};

/// C's name for the clock that `timespec_get` reads, which it also returns when it succeeds.
const TIME_UTC: i32 = 1;

/// The indices of the imported functions whose calls change.
#[derive(Default)]
struct Converter {
    /// Only a panic calls these. They are no longer imported.
    unwinding: Vec<u32>,
    /// These two take a clock, which Emscripten names by a number, and WASI's C library by a pointer.
    read_clock: Option<u32>,
    set_clock: Option<u32>,
}

/// Gives the library without its exception handlers, so a panic in it ends the call as a crash.
pub fn library_for_wasi(library: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    Converter::default().parse_core_module(&mut module, Parser::new(0), library).map_err(|error| anyhow!("{error}"))?;
    Ok(module.finish())
}

impl Reencode for Converter {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(index - self.unwinding.iter().filter(|dropped| **dropped < index).count() as u32)
    }

    fn parse_import_section(&mut self, kept: &mut ImportSection, all: ImportSectionReader<'_>) -> Result<(), Error> {
        let mut functions = 0..;
        for import in all.into_imports() {
            let mut import = import?;
            match (import.ty, import.name) {
                (TypeRef::Tag(_), _) => continue,
                (TypeRef::Func(_), "_Unwind_RaiseException" | "_Unwind_DeleteException") => {
                    self.unwinding.extend(functions.next());
                    continue;
                }
                (TypeRef::Func(_), "clock_gettime") => {
                    (self.read_clock, import.name) = (functions.next(), "timespec_get")
                }
                (TypeRef::Func(_), "pthread_condattr_setclock") => self.set_clock = functions.next(),
                (TypeRef::Func(_), _) => _ = functions.next(),
                _ => {}
            }
            kept.import(import.module, import.name, self.entity_type(import.ty)?);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Result<(), Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        let mut operators = body.get_operators_reader()?;
        // While a handler is being left out, how many blocks are open in it, counting its own.
        let mut handler_depth = 0;
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            match operator {
                Operator::Catch { .. } | Operator::CatchAll => handler_depth = handler_depth.max(1),
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::Try { .. }
                    if handler_depth > 0 =>
                {
                    handler_depth += 1;
                }
                Operator::End | Operator::Delegate { .. } if handler_depth > 1 => handler_depth -= 1,
                Operator::End | Operator::Delegate { .. } => {
                    handler_depth = 0;
                    function.instructions().end();
                }
                _ if handler_depth > 0 => {}
                Operator::Try { blockty } => _ = function.instructions().block(self.block_type(blockty)?),
                Operator::Throw { .. } => _ = function.instructions().unreachable(),
                Operator::Call { function_index } => self.call(&mut function, function_index)?,
                Operator::ReturnCall { .. } | Operator::RefFunc { .. } => {
                    function.instruction(&self.instruction(operator)?);
                }
                _ => {
                    let offset = body.range().start;
                    function
                        .raw(body.as_bytes()[start - offset..operators.original_position() - offset].iter().copied());
                }
            }
        }
        code.function(&function);
        Ok(())
    }
}

impl Converter {
    fn call(&mut self, function: &mut Function, callee: u32) -> Result<(), Error> {
        let (mut code, new_index) = (function.instructions(), self.function_index(callee)?);
        if self.unwinding.contains(&callee) {
            code.unreachable();
        } else if Some(callee) == self.read_clock {
            // `clock_gettime(clock, time)` becomes `timespec_get(time, TIME_UTC) - TIME_UTC`. The `select` drops `clock`.
            code.i32_const(TIME_UTC).call(new_index).i32_const(TIME_UTC).i32_sub().i32_const(0).select();
        } else if Some(callee) == self.set_clock {
            // It chooses the clock for waits on another thread, and there is none.
            code.drop().drop().i32_const(0);
        } else {
            code.call(new_index);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{
        BlockType, EntityType, ExportKind, ExportSection, FunctionSection, Instruction, TagKind, TagType, TypeSection,
        ValType,
    };
    use wasmtime::{Engine, Instance, Store};

    use super::*;

    /// Converts a library with this one function, and runs it.
    fn run(instructions: &[Instruction]) -> Option<i32> {
        let (mut types, mut imports, mut body) = (TypeSection::new(), ImportSection::new(), Function::new([]));
        types.ty().function([], [ValType::I32]);
        types.ty().function([], []);
        imports.import(
            "env",
            "__cpp_exception",
            EntityType::Tag(TagType { kind: TagKind::Exception, func_type_idx: 1 }),
        );
        instructions.iter().chain([&Instruction::End]).for_each(|instruction| _ = body.instruction(instruction));
        let mut library = Module::new();
        library.section(&types).section(&imports).section(FunctionSection::new().function(0));
        library
            .section(ExportSection::new().export("run", ExportKind::Func, 0))
            .section(CodeSection::new().function(&body));

        let mut store = Store::new(&Engine::default(), ());
        let module = wasmtime::Module::new(store.engine(), library_for_wasi(&library.finish()).unwrap()).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        instance.get_typed_func(&mut store, "run").unwrap().call(&mut store, ()).ok()
    }

    #[test]
    fn handlers_are_left_out_and_a_throw_traps() {
        use Instruction::{Br, Catch, CatchAll, Delegate, End, I32Add, I32Const, Rethrow, Throw};
        let begin = || Instruction::Try(BlockType::Result(ValType::I32));
        for (instructions, result) in [
            (vec![begin(), I32Const(1), Catch(0), I32Const(2), CatchAll, Rethrow(0), End], Some(1)),
            (vec![begin(), begin(), I32Const(1), Br(1), Delegate(0), I32Const(1), I32Add, End], Some(1)),
            (vec![begin(), I32Const(1), CatchAll, begin(), Throw(0), Delegate(0), End, I32Const(2), I32Add], Some(3)),
            (vec![begin(), I32Const(1), CatchAll, begin(), Throw(0), CatchAll, I32Const(2), End, End], Some(1)),
            (vec![begin(), Throw(0), CatchAll, I32Const(2), End], None),
        ] {
            assert_eq!(run(&instructions), result, "{instructions:?}");
        }
    }
}

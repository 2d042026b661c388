//! Compiles a component on threads that end with the work, and counts its functions as they go by.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use cranelift_codegen::timing::{Pass, Profiler, set_thread_profiler};
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use wasmparser::{Parser, Payload};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Counts functions over every compilation begun so far. Those that come from the compile cache never count as done.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

/// A Cranelift profiler that counts compiled functions. Wasmtime itself reports no progress.
struct Counter(Arc<Progress>);

pub fn compile(engine: &Engine, code: &[u8], progress: &Arc<Progress>) -> Result<Component> {
    let functions = Parser::new(0).parse_all(code).map_while(Result::ok).map(|payload| match payload {
        Payload::CodeSectionStart { count, .. } => u64::from(count),
        _ => 0,
    });
    progress.total.fetch_add(functions.sum(), Ordering::Relaxed);
    let counting = |thread: ThreadBuilder| {
        set_thread_profiler(Box::new(Counter(progress.clone())));
        thread.run();
    };
    let threads = ThreadPoolBuilder::new().thread_name(|_| "compiler".to_owned());
    let component = threads.build_scoped(counting, |threads| threads.install(|| Component::from_binary(engine, code)));
    // Returns freed memory now. The allocator would keep many megabytes of it until the host is next busy.
    mimalloc::collect(true);
    Ok(component??)
}

impl Progress {
    /// How many functions are done, of how many.
    pub fn functions(&self) -> (u64, u64) {
        let total = self.total.load(Ordering::Relaxed);
        // The count can pass the total, since Wasmtime adds some functions of its own.
        (self.done.load(Ordering::Relaxed).min(total), total)
    }
}

impl Profiler for Counter {
    fn start_pass(&self, pass: Pass) -> Box<dyn Any> {
        if pass == Pass::wasm_translate_function {
            self.0.done.fetch_add(1, Ordering::Relaxed);
        }
        Box::new(())
    }
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{CodeSection, Function, FunctionSection, Module, ModuleSection, TypeSection};

    use super::*;

    #[test]
    fn each_function_is_counted_as_it_compiles() {
        let (mut types, mut functions, mut code) = (TypeSection::new(), FunctionSection::new(), CodeSection::new());
        types.ty().function([], []);
        for _ in 0..7 {
            let mut body = Function::new([]);
            body.instructions().end();
            functions.function(0);
            code.function(&body);
        }
        let (mut module, mut component) = (Module::new(), wasm_encoder::Component::new());
        component.section(&ModuleSection(module.section(&types).section(&functions).section(&code)));
        let progress = Arc::default();
        compile(&Engine::default(), &component.finish(), &progress).unwrap();
        assert_eq!(progress.functions(), (7, 7));
    }
}

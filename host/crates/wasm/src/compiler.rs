//! Compiles a component in a process of its own, which is the `mortise` program again.
//!
//! A compilation cannot be interrupted, and may take any time and memory. A process can be ended, and takes its memory
//! with it. It reads the component from stdin, and writes a byte for each function that is done, then a mark, and then
//! the compiled code or an error.

use std::any::Any;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use cranelift_codegen::timing::{Pass, Profiler, set_thread_profiler};
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use rustix::time::{ClockId, clock_gettime};
use wasmparser::{Parser, Payload};
use wasmtime::Engine;

use crate::engine;
use crate::function_cache::FunctionCache;

const FIRST_ARGUMENT: &str = "--compile-component";
const FUNCTION_DONE: u8 = b'.';
const CODE_FOLLOWS: u8 = b'=';
const ERROR_FOLLOWS: u8 = b'!';
/// The exit code of a compiler whose time has run out.
const OUT_OF_TIME: i32 = 3;
/// How often a compiler looks at the processor time that it has used.
const TIME_POLL: Duration = Duration::from_millis(50);
/// The pause before each further try, after a compiler could not be started or was killed. A plugin that fails to compile
/// stays failed, so a moment's want of memory or descriptors must not count.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

/// A failure that is the machine's, and not the component's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Interrupted(String);

/// Counts functions over every compilation begun so far.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
}

pub struct Options {
    /// Whether the code is for an engine with a pool.
    pub is_pooled: bool,
    /// The most processor time that it may take.
    pub timeout: Duration,
    /// The file of a [`FunctionCache`] to use.
    pub functions: Option<PathBuf>,
}

/// A Cranelift profiler that tells of each compiled function. Wasmtime itself reports no progress.
struct Counter(fn());

/// It waits for the compiler, so it is for a blocking thread.
pub fn compile(code: &[u8], options: &Options, progress: &Progress) -> Result<Vec<u8>> {
    progress.total.fetch_add(count_functions(code), Ordering::Relaxed);
    let mut pauses = PAUSES.into_iter();
    loop {
        match (run_compiler(code, options, progress), pauses.next()) {
            (Err(error), Some(pause)) if error.is::<Interrupted>() => std::thread::sleep(pause),
            (outcome, _) => return outcome,
        }
    }
}

fn run_compiler(code: &[u8], options: &Options, progress: &Progress) -> Result<Vec<u8>> {
    let Options { is_pooled, timeout, functions } = options;
    let mut command = home::own_program()?;
    command.arg(FIRST_ARGUMENT).process_group(0);
    command.args([is_pooled.to_string(), timeout.as_secs_f64().to_string(), code.len().to_string()]).args(functions);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|cause| Interrupted(format!("the compiler cannot be started: {cause}")))?;
    // Its stdin stays open meanwhile, and it ends when that closes, so it never outlives this process.
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    let answer = input.write_all(code).and_then(|()| read_answer(BufReader::new(output), progress));
    let status = child.wait()?;
    match answer {
        _ if status.code() == Some(OUT_OF_TIME) => {
            bail!(
                "compiling it took over {}; `sandbox.compile_timeout` raises that",
                humantime::format_duration(*timeout)
            )
        }
        Ok((CODE_FOLLOWS, compiled)) if status.success() => Ok(compiled),
        Ok((ERROR_FOLLOWS, error)) => bail!("{}", String::from_utf8_lossy(&error)),
        _ if status.signal() == Some(rustix::process::Signal::KILL.as_raw()) => {
            bail!(Interrupted("the compiler was killed. It may need more memory than there is".to_owned()))
        }
        _ => bail!("the compiler failed on it ({status})"),
    }
}

/// Compiles, if this process was started for that.
pub fn compile_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    if arguments.next()? != FIRST_ARGUMENT {
        return None;
    }
    let (mark, bytes) = match compile_stdin(&Vec::from_iter(arguments)) {
        Ok(compiled) => (CODE_FOLLOWS, compiled),
        Err(error) => (ERROR_FOLLOWS, format!("{error:#}").into_bytes()),
    };
    Some(if send(&[mark]).and_then(|()| send(&bytes)).is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_answer(mut output: impl Read, progress: &Progress) -> io::Result<(u8, Vec<u8>)> {
    let (mut mark, mut rest) = ([0], Vec::new());
    output.read_exact(&mut mark)?;
    while mark == [FUNCTION_DONE] {
        progress.done.fetch_add(1, Ordering::Relaxed);
        output.read_exact(&mut mark)?;
    }
    output.read_to_end(&mut rest)?;
    Ok((mark[0], rest))
}

fn compile_stdin(arguments: &[String]) -> Result<Vec<u8>> {
    let [is_pooled, timeout, length, functions @ ..] = arguments else {
        bail!("only Mortise itself starts its compiler")
    };
    // If the machine runs out of memory, Linux is to end this process rather than the host.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let (timeout, mut code) = (Duration::try_from_secs_f64(timeout.parse()?)?, vec![0; length.parse()?]);
    io::stdin().read_exact(&mut code)?;
    std::thread::spawn(move || {
        // Processor time, so that a busy machine refuses nothing that an idle one takes.
        while Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).is_ok_and(|used| used < timeout) {
            std::thread::sleep(TIME_POLL);
        }
        std::process::exit(OUT_OF_TIME);
    });
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    let mut config = engine::config(is_pooled.parse()?);
    let functions = functions.first().map(|file| Arc::new(FunctionCache::open(file.into())));
    if let Some(functions) = &functions {
        config.enable_incremental_compilation(functions.clone())?;
    }
    let compiled = compile_here(&Engine::new(&config)?, &code, || _ = send(&[FUNCTION_DONE]))?;
    functions.inspect(|functions| functions.save());
    Ok(compiled)
}

fn compile_here(engine: &Engine, code: &[u8], on_function: fn()) -> Result<Vec<u8>> {
    let counting = |thread: ThreadBuilder| {
        set_thread_profiler(Box::new(Counter(on_function)));
        thread.run();
    };
    Ok(ThreadPoolBuilder::new()
        .build_scoped(counting, |threads| threads.install(|| engine.precompile_component(code)))??)
}

fn send(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

fn count_functions(code: &[u8]) -> u64 {
    let counts = Parser::new(0).parse_all(code).map_while(Result::ok).map(|payload| match payload {
        Payload::CodeSectionStart { count, .. } => u64::from(count),
        _ => 0,
    });
    counts.sum()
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
            self.0();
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
        static DONE: AtomicU64 = AtomicU64::new(0);
        let code = component.finish();
        compile_here(&Engine::default(), &code, || _ = DONE.fetch_add(1, Ordering::Relaxed)).unwrap();
        assert_eq!((DONE.load(Ordering::Relaxed), count_functions(&code)), (7, 7));
    }
}

//! Loads WebAssembly components, and runs each call in a fresh, limited sandbox. It is the only user of Wasmtime.
//!
//! [`ComponentLoader`] is the runtime's [`Loader`] for `.wasm` files. Each imported interface of the WIT has a file of
//! its name here, which converts its types and passes the work on to the runtime's [`imports`](runtime::imports).

mod bindings;
mod compiler;
mod context;
mod engine;
mod files;
mod http;
mod instance;
mod kv;
mod output;
mod plain;
mod platform;
mod process;
mod program;
pub mod section;
mod sql;
mod state;
mod stopped;
mod storage;
mod wasi_http;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use home::Home;
use model::{Manifest, Settings};
use runtime::{Description, Executor, Loader};
use tokio::sync::Semaphore;
use wasmtime::component::Linker;

pub use self::compiler::Progress;
use self::plain::Plain;
use self::program::Program;
use self::state::State;

/// How many components compile at once. Each compilation uses every core, so more would gain nothing.
const MAX_COMPILATIONS: usize = 3;

pub struct ComponentLoader {
    compiler: Arc<Compiler>,
    compilations: Semaphore,
}

struct Compiler {
    progress: Arc<Progress>,
    settings: Settings,
    cache: PathBuf,
    /// The linker and its engine. They are made on first use, so that listing tools does not wait for them.
    linker: OnceLock<Result<Linker<State>, String>>,
}

impl ComponentLoader {
    pub fn new(home: &Home) -> Arc<Self> {
        let (settings, cache) = (home.settings.clone(), home.cache.clone());
        let compiler = Arc::new(Compiler { progress: Arc::default(), settings, cache, linker: OnceLock::new() });
        Arc::new(Self { compiler, compilations: Semaphore::new(MAX_COMPILATIONS) })
    }

    pub fn progress(&self) -> &Progress {
        &self.compiler.progress
    }
}

#[async_trait]
impl Loader for ComponentLoader {
    fn plugin_name<'a>(&self, file_name: &'a str) -> Option<&'a str> {
        file_name.strip_suffix(".wasm")
    }

    fn read(&self, file: &[u8]) -> Result<Option<Description>> {
        if let Some(json) = section::read(file)? {
            return Ok(Some(Description { manifest: Manifest::parse(json)?, skipped: Vec::new() }));
        }
        let Some(plain) = Plain::read(file)? else { return Ok(None) };
        let manifest = Manifest::parse(plain.manifest().to_string().as_bytes())?;
        Ok(Some(Description { manifest, skipped: plain.skipped }))
    }

    /// Compiles and links a component, or takes it from the compile cache.
    async fn load(&self, file: Arc<[u8]>) -> Result<Arc<dyn Executor>> {
        let (_turn, compiler) = (self.compilations.acquire().await?, self.compiler.clone());
        Ok(Arc::new(
            tokio::task::spawn_blocking(move || compiler.compile(file))
                .await
                .context("the compiler failed on it")??,
        ))
    }
}

impl Compiler {
    fn compile(&self, file: Arc<[u8]>) -> Result<Program> {
        let make_linker = || bindings::linker(&engine::start(&self.settings, &self.cache)?);
        let linker = self.linker.get_or_init(|| make_linker().map_err(|error| format!("{error:#}")));
        let linker = linker.as_ref().map_err(|error| anyhow!("the sandbox cannot start: {error}"))?;
        let (plain, code) = (Plain::read(&file)?, section::code(&file)?);
        drop(file);
        let compiled = compiler::compile(linker.engine(), &code, &self.progress).context("it does not compile")?;
        Program::link(linker, &compiled, plain)
    }
}

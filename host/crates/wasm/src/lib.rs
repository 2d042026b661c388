//! Loads WebAssembly components, and runs each call in a fresh, limited sandbox. It is the only user of Wasmtime.
//!
//! [`ComponentLoader`] is the runtime's [`Loader`] for `.wasm` files. Each imported interface of the WIT has a file of
//! its name here, which converts its types and passes the work on to the runtime's [`imports`](runtime::imports).

mod bindings;
mod compile_cache;
mod compiler;
mod config;
mod context;
mod engine;
mod files;
mod folder_quota;
mod function_cache;
mod http;
mod instance;
mod kv;
mod output;
mod plain;
mod platform;
mod process;
mod program;
pub mod rewrite;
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
use model::{Digest, Manifest, Settings};
use runtime::{Description, Executor, Loader};
use tokio::sync::Semaphore;
use wasmtime::component::{Component, Linker};

use self::compile_cache::CompileCache;
use self::compiler::Options;
pub use self::compiler::{Progress, compile_if_asked};
use self::folder_quota::FolderQuota;
use self::plain::Plain;
use self::program::Program;
use self::state::State;

/// How many components compile at once. Each compilation uses every core, so more would gain nothing.
const MAX_COMPILATIONS: usize = 3;

pub struct ComponentLoader {
    compiler: Arc<Compiler>,
    compilations: Semaphore,
}

/// What a loader adds to the compile cache. Every loader takes whole components from it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caching {
    /// For files that are only tried.
    Nothing,
    Components,
    /// For an author's own builds, whose next one has mostly the same functions. A host keeps none, so that no plugin's
    /// code comes from the compilation of another.
    ComponentsAndFunctions,
}

struct Compiler {
    progress: Progress,
    settings: Settings,
    cache: PathBuf,
    caching: Caching,
    /// It is made on first use, so that listing tools does not wait for it.
    started: OnceLock<Result<StartedEngine, String>>,
}

struct StartedEngine {
    linker: Linker<State>,
    is_pooled: bool,
    cache: Option<CompileCache>,
}

impl ComponentLoader {
    pub fn new(home: &Home, caching: Caching) -> Arc<Self> {
        let (settings, cache) = (home.settings.clone(), home.cache.clone());
        let compiler =
            Arc::new(Compiler { progress: Progress::default(), settings, cache, caching, started: OnceLock::new() });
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
        let started = self.started.get_or_init(|| self.start_engine().map_err(|error| format!("{error:#}")));
        let started = started.as_ref().map_err(|error| anyhow!("the sandbox cannot start: {error}"))?;
        let (plain, code) = (Plain::read(&file)?, section::code(&file)?);
        drop(file);
        let component = self.component_of(started, code);
        // Returns freed memory now. The allocator would keep many megabytes of it until the host is next busy.
        mimalloc::collect(true);
        Program::link(&started.linker, &component.context("it does not compile")?, plain)
    }

    fn start_engine(&self) -> Result<StartedEngine> {
        let (engine, is_pooled) = engine::start(&self.settings)?;
        let mut linker = bindings::linker(&engine)?;
        FolderQuota::link(&mut linker, self.settings.tenant.folder)?;
        let cache = CompileCache::open(&self.cache, &engine);
        let cache =
            cache.inspect_err(|cause| tracing::warn!("Plugins are compiled anew at each start: {cause:#}")).ok();
        Ok(StartedEngine { linker, is_pooled, cache })
    }

    #[expect(unsafe_code, reason = "Wasmtime trusts compiled code")]
    fn component_of(
        &self,
        StartedEngine { linker, is_pooled, cache }: &StartedEngine,
        code: Vec<u8>,
    ) -> Result<Component> {
        // SAFETY: the bytes must be what Wasmtime compiled. They come straight from this program's own compiler, or from a
        // folder that only this user can write to, in a file that still has the digest with which it was stored.
        let load = |compiled: &[u8]| unsafe { Component::deserialize(linker.engine(), compiled) };
        let digest = Digest::of(&code);
        if let Some(component) = cache.as_ref().and_then(|cache| load(&cache.get(&digest)?).ok()) {
            return Ok(component);
        }
        let keeps_functions = self.caching == Caching::ComponentsAndFunctions;
        let functions = cache.as_ref().filter(|_| keeps_functions).and_then(|cache| cache.file_for_functions(&code));
        let options = Options { is_pooled: *is_pooled, timeout: self.settings.sandbox.compile_timeout, functions };
        let compiled = compiler::compile(&code, &options, &self.progress)?;
        let component = load(&compiled)?;
        cache.iter().filter(|_| self.caching != Caching::Nothing).for_each(|cache| cache.put(&digest, &compiled));
        Ok(component)
    }
}

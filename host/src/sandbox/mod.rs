//! Runs guests: a fresh, limited instance for each call. One file serves each imported interface.

mod bindings;
mod compiler;
mod context;
mod engine;
mod http;
mod instance;
mod kv;
mod lanes;
mod output;
mod plain;
mod platform;
mod process;
mod program;
mod services;
mod state;
mod wasi_http;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use tokio::sync::Semaphore;
use wasmtime::component::Linker;

pub use self::compiler::Progress;
pub use self::instance::{Instance, Mount, Reply, Setup};
pub use self::lanes::{Habit, Lanes, Pace};
pub use self::plain::Plain;
pub use self::program::{Export, Program};
pub use self::services::{Change, Level, Services};
use self::state::State;
use crate::config::{Home, Settings};
use crate::manifest::section;

pub struct Sandbox {
    pub progress: Arc<Progress>,
    settings: Settings,
    cache: PathBuf,
    /// Made on first use, so that listing tools does not wait for it.
    linker: OnceLock<Result<Linker<State>, String>>,
    /// Each compilation uses every core.
    compilations: Semaphore,
}

impl Sandbox {
    pub fn new(home: &Home) -> Arc<Self> {
        let (settings, cache) = (home.settings.clone(), home.cache.clone());
        Arc::new(Self {
            progress: Arc::default(),
            settings,
            cache,
            linker: OnceLock::new(),
            compilations: Semaphore::new(3),
        })
    }

    /// Compiles and links a component, or fetches it from the compile cache.
    pub async fn compile(self: &Arc<Self>, component: Arc<[u8]>) -> Result<Program> {
        let _turn = self.compilations.acquire().await?;
        let sandbox = self.clone();
        let compile = move || {
            let linker = sandbox.linker()?;
            let (plain, code) = (Plain::read(&component)?, section::code(&component)?);
            drop(component);
            let compiled = compiler::compile(linker.engine(), &code, &sandbox.progress);
            Program::link(linker, &compiled.context("it does not compile")?, plain)
        };
        tokio::task::spawn_blocking(compile).await.context("the compiler failed on it")?
    }

    fn linker(&self) -> Result<&Linker<State>> {
        let make = || bindings::linker(&engine::start(&self.settings, &self.cache)?);
        let linker = self.linker.get_or_init(|| make().map_err(|error| format!("{error:#}")));
        linker.as_ref().map_err(|error| anyhow!("the sandbox cannot start: {error}"))
    }
}

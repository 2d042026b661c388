use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::Instant;

use super::{Note, Offers};
use crate::config::{Digest, Home, Limits, Name, create_private_dir, write_atomically};
use crate::manifest::{Manifest, section};
use crate::sandbox::{Export, Instance, Pace, Plain, Program, Sandbox, Services, Setup};

/// A first `tools/list` waits for `describe`, so one that never ends must not hold it for long.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
/// The sandbox pool keeps room for these beside the calls.
static DESCRIBING: Semaphore = Semaphore::const_new(8);

type Outcome<T> = Result<Arc<T>, String>;

/// One version of a plugin's file. Its bytes are read once, then hashed and compiled from memory.
pub struct Code {
    pub digest: Digest,
    name: Name,
    sandbox: Arc<Sandbox>,
    limits: Limits,
    /// Where the manifest is kept, for a file that does not carry it.
    remembered: PathBuf,
    /// Until they are loaded. Locked while they compile, so that a call waits for that instead of doing it again.
    bytes: Mutex<Option<Arc<[u8]>>>,
    offers: OnceCell<Outcome<Offers>>,
    program: OnceCell<Outcome<Program>>,
}

struct NoServices;

impl Services for NoServices {}

impl Code {
    pub fn read(home: &Home, sandbox: &Arc<Sandbox>, name: &Name, file: &Path) -> Result<Arc<Self>> {
        ensure!(file.metadata().context("cannot read it")?.is_file(), "it is not a file");
        let mut bytes = Vec::new();
        let most = home.settings.sandbox.max_plugin_size.0.saturating_add(1);
        std::fs::File::open(file).and_then(|file| file.take(most).read_to_end(&mut bytes)).context("cannot read it")?;
        Self::new(home, sandbox, name, bytes.into())
    }

    pub fn new(home: &Home, sandbox: &Arc<Sandbox>, name: &Name, bytes: Arc<[u8]>) -> Result<Arc<Self>> {
        let most = home.settings.sandbox.max_plugin_size;
        ensure!(bytes.len() as u64 <= most.0, "it is over {most}; `sandbox.max_plugin_size` raises that");
        let digest = Digest::of(&bytes);
        let remembered = home.cache.join(format!("manifests/{}/{}.json", env!("CARGO_PKG_VERSION"), digest.hex()));
        let offers = match (section::read(&bytes)?, Plain::read(&bytes)?) {
            (Some(json), _) => Some(Offers::new(Manifest::parse(json)?)),
            (None, Some(plain)) => Some(offers_of(&plain)?),
            (None, None) => {
                std::fs::read(&remembered).ok().and_then(|json| Manifest::parse(&json).ok()).map(Offers::new)
            }
        };
        Ok(Arc::new(Self {
            offers: OnceCell::new_with(offers.map(|offers| Ok(Arc::new(offers)))),
            program: OnceCell::new(),
            bytes: Mutex::new(Some(bytes)),
            limits: Limits { timeout: DESCRIBE_TIMEOUT, ..home.settings.limits },
            name: name.clone(),
            sandbox: sandbox.clone(),
            digest,
            remembered,
        }))
    }

    /// What it offers, if that is known yet.
    pub fn known_offers(&self) -> Option<&Outcome<Offers>> {
        self.offers.get()
    }

    pub fn known_program(&self) -> Option<&Outcome<Program>> {
        self.program.get()
    }

    pub async fn offers(self: &Arc<Self>) -> Outcome<Offers> {
        let describe = async || {
            let json = self.describe().await?;
            let manifest = Manifest::parse(json.as_bytes())?;
            let folder = self.remembered.parent().unwrap_or(&self.remembered);
            // Unsaved, it is only described again.
            let _ =
                create_private_dir(folder).and_then(|()| write_atomically(&self.remembered, json.as_bytes(), 0o600));
            Ok(Offers::new(manifest))
        };
        self.offers.get_or_init(async || outcome(describe().await)).await.clone()
    }

    /// Compiles on first use, in a task of its own, so that the work is not lost with a caller who gives up.
    pub async fn program(self: &Arc<Self>) -> Outcome<Program> {
        if let Some(known) = self.program.get() {
            return known.clone();
        }
        let code = self.clone();
        let compile = async move { code.program.get_or_init(async || outcome(code.compile().await)).await.clone() };
        tokio::spawn(compile).await.map_err(|error| error.to_string())?
    }

    /// Fills the compile cache and keeps nothing, so that a plugin which is never called costs only its file's size.
    pub async fn precompile(&self) {
        let bytes = self.bytes.lock().await;
        if let Some(bytes) = bytes.clone()
            && let Err(cause) = self.sandbox.compile(bytes).await
        {
            let _ = self.program.set(outcome(Err(cause)));
        }
    }

    /// Runs the guest's `describe`, with no permissions.
    pub async fn describe(self: &Arc<Self>) -> Result<String> {
        let program = self.program().await.map_err(|cause| anyhow!(cause))?;
        if let Some(plain) = program.plain() {
            return Ok(plain.manifest().to_string());
        }
        if !program.exports(Export::Describe) {
            bail!("it does not export mortise:plugin/manifest@0.1");
        }
        let _turn = DESCRIBING.acquire().await?;
        let setup = Setup {
            plugin: self.name.clone(),
            limits: self.limits,
            deadline: Instant::now() + DESCRIBE_TIMEOUT,
            pace: Pace::default(),
            mounts: Vec::new(),
            variables: Vec::new(),
            services: Arc::new(NoServices),
        };
        let described = async { Instance::new(program, setup).await?.describe().await };
        described.await.map_err(|failure| match failure.code.as_str() {
            "timeout" => anyhow!("its `describe` did not finish in {DESCRIBE_TIMEOUT:?}"),
            _ => anyhow!("its `describe` failed: {}", failure.for_operator.unwrap_or(failure.message)),
        })
    }

    async fn compile(&self) -> Result<Program> {
        let bytes = self.bytes.lock().await.take().context("it was compiled before")?;
        self.sandbox.compile(bytes).await
    }
}

fn offers_of(plain: &Plain) -> Result<Offers> {
    let mut offers = Offers::new(Manifest::parse(plain.manifest().to_string().as_bytes())?);
    offers.notes.extend(plain.skipped.iter().map(|(export, why)| Note::repair(export, why)));
    Ok(offers)
}

fn outcome<T>(result: Result<T>) -> Outcome<T> {
    result.map(Arc::new).map_err(|error| format!("{error:#}"))
}

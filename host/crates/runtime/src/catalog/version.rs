//! One version of a plugin's file. Its bytes are read once, then hashed, described and compiled from memory.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use home::{Home, read_checked, write_checked};
use jiff::Timestamp;
use model::{Digest, Limits, Manifest, Name};
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::Instant;

use super::spool::{PluginBytes, Spool};
use super::{Note, Offers};
use crate::imports::Imports;
use crate::{Description, Executor, Loader, LongRunFlag, Setup};

/// A first `tools/list` waits for `describe`, so one that never ends must not hold it for long.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
/// The sandbox pool keeps room for this many beside the calls.
static DESCRIBING: Semaphore = Semaphore::const_new(8);

/// The result of work that is done once. Its error is text, so that it can be given to many.
type Settled<T> = Result<Arc<T>, String>;

pub struct Version {
    pub digest: Digest,
    /// For a document this also covers its driver and its options. Otherwise it is the digest.
    pub identity: Digest,
    pub name: Name,
    /// When this process read the file.
    pub read_at: Timestamp,
    loader: Arc<dyn Loader>,
    limits: Limits,
    /// Where the manifest is kept, for a file that does not carry it.
    remembered: PathBuf,
    /// Held until they are loaded. They are locked while they compile, so that a call waits for that work to end.
    bytes: Mutex<Option<PluginBytes>>,
    offers: OnceCell<Settled<Offers>>,
    executor: OnceCell<Settled<dyn Executor>>,
}

/// A version whose manifest is known.
#[derive(Clone)]
pub struct Described {
    pub version: Arc<Version>,
    pub offers: Arc<Offers>,
}

impl Version {
    pub fn read(home: &Home, loader: &Arc<dyn Loader>, name: &Name, file: &Path) -> Result<Arc<Self>> {
        ensure!(file.metadata().context("cannot read it")?.is_file(), "it is not a file");
        let mut bytes = Vec::new();
        let most = home.settings.sandbox.max_plugin_size.0.saturating_add(1);
        std::fs::File::open(file).and_then(|file| file.take(most).read_to_end(&mut bytes)).context("cannot read it")?;
        Self::new(home, loader, name, bytes.into())
    }

    pub fn new(home: &Home, loader: &Arc<dyn Loader>, name: &Name, bytes: Arc<[u8]>) -> Result<Arc<Self>> {
        let most = home.settings.sandbox.max_plugin_size;
        ensure!(bytes.len() as u64 <= most.0, "it is over {most}; `sandbox.max_plugin_size` raises that");
        let digest = Digest::of(&bytes);
        let identity = loader.identity(&digest);
        let remembered = home.cache.join(format!("manifests/{}/{}.json", env!("CARGO_PKG_VERSION"), identity.hex()));
        let offers = match loader.read(&bytes)? {
            Some(Description { manifest, skipped }) => {
                let mut offers = offers_of(&**loader, name, manifest);
                offers.notes.extend(skipped.iter().map(|(part, why)| Note::repair(part, why)));
                Some(offers)
            }
            None => read_checked(&remembered)
                .and_then(|json| Manifest::parse(&json).ok())
                .map(|manifest| offers_of(&**loader, name, manifest)),
        };
        Ok(Arc::new(Self {
            offers: OnceCell::new_with(offers.map(|offers| Ok(Arc::new(offers)))),
            executor: OnceCell::new(),
            bytes: Mutex::new(Some(PluginBytes::InMemory(bytes))),
            limits: Limits { timeout: DESCRIBE_TIMEOUT, ..home.settings.limits },
            name: name.clone(),
            read_at: Timestamp::now(),
            loader: loader.clone(),
            digest,
            identity,
            remembered,
        }))
    }

    /// What it offers, if that is known yet.
    pub fn known_offers(&self) -> Option<&Settled<Offers>> {
        self.offers.get()
    }

    /// Whether describing or compiling it has failed.
    pub(super) fn has_failed(&self) -> bool {
        matches!(self.offers.get(), Some(Err(_))) || matches!(self.executor.get(), Some(Err(_)))
    }

    /// Its executor, if it has been compiled yet.
    pub fn known_executor(&self) -> Option<&Settled<dyn Executor>> {
        self.executor.get()
    }

    pub async fn offers(self: &Arc<Self>) -> Settled<Offers> {
        let describe = async || {
            let json = self.describe().await?;
            let (manifest, file) = (Manifest::parse(json.as_bytes())?, self.remembered.clone());
            let remember = move || write_checked(&file, json.as_bytes());
            // If this fails, the plugin is only described again at the next start.
            let _ = tokio::task::spawn_blocking(remember).await;
            Ok(Arc::new(offers_of(&*self.loader, &self.name, manifest)))
        };
        self.offers.get_or_init(async || settled(describe().await)).await.clone()
    }

    /// Compiles on first use, in a task of its own, so that the work is not lost with a caller who gives up.
    pub async fn executor(self: &Arc<Self>) -> Settled<dyn Executor> {
        if let Some(known) = self.executor.get() {
            return known.clone();
        }
        let version = self.clone();
        let compile = async move { version.executor.get_or_init(async || settled(version.load().await)).await.clone() };
        tokio::spawn(compile).await.map_err(|error| error.to_string())?
    }

    /// Waits for the disk, so it is for a blocking thread.
    pub(super) fn move_to(&self, spool: &mut Spool) {
        self.bytes.blocking_lock().iter_mut().for_each(|bytes| spool.take(bytes));
    }

    /// Fills the compile cache, and keeps nothing.
    pub async fn precompile(&self) {
        let bytes = self.bytes.lock().await;
        if let Some(bytes) = bytes.clone()
            && let Ok(bytes) = bytes.read().await
            && let Err(cause) = self.loader.load(bytes).await
        {
            let _ = self.executor.set(settled(Err(cause)));
        }
    }

    /// Asks the plugin itself for its manifest, with no permissions.
    pub async fn describe(self: &Arc<Self>) -> Result<String> {
        let executor = self.executor().await.map_err(|cause| anyhow!(cause))?;
        let _turn = DESCRIBING.acquire().await?;
        let setup = Setup {
            plugin: self.name.clone(),
            limits: self.limits,
            deadline: Instant::now() + DESCRIBE_TIMEOUT,
            long_run: LongRunFlag::default(),
            memory: None,
            mounts: Vec::new(),
            variables: Vec::new(),
            imports: Imports::none(),
        };
        executor.describe(setup).await
    }

    async fn load(&self) -> Result<Arc<dyn Executor>> {
        let bytes = self.bytes.lock().await.take().context("it was compiled before")?;
        self.loader.load(bytes.read().await.context("cannot read the copy of its file")?).await
    }
}

impl Described {
    pub(super) fn if_known(version: &Arc<Version>) -> Option<Self> {
        Some(Self { offers: version.known_offers()?.clone().ok()?, version: version.clone() })
    }
}

fn offers_of(loader: &dyn Loader, name: &Name, manifest: Manifest) -> Offers {
    Offers { prefix: loader.prefixes_names().then(|| name.clone()), ..Offers::new(manifest) }
}

fn settled<T: ?Sized>(result: Result<Arc<T>>) -> Settled<T> {
    result.map_err(|error| format!("{error:#}"))
}

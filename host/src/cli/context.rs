//! What commands open, each part only when it is needed.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use admin::setup::{Preparation, prepare_home};
use anyhow::{Result, ensure};
use home::Home;
use model::{Name, Tenant, TenantId};
use runtime::catalog::{Catalog, Snapshot, Source};
use runtime::{Host, Loaders};
use store::{Migrating, Store};
use telemetry::start_logs;
use tokio::signal::unix::{SignalKind, signal};
use upstream::UpstreamLoader;
use wasm::{Caching, ComponentLoader};

use super::output::say;
use crate::stock::BuiltStock;

/// A memory budget of under this many bytes leaves little room beside it.
const SMALL_BUDGET: usize = 1 << 30;

pub struct Context {
    pub as_json: bool,
    /// Whether the command only tries a file, and so must leave the compile cache as it is.
    pub is_trial: bool,
    root: Option<PathBuf>,
    plugins: Option<PathBuf>,
    home: OnceCell<Home>,
    migrating: Migrating,
    store: OnceCell<Arc<Store>>,
    components: OnceCell<Arc<ComponentLoader>>,
    upstreams: OnceCell<Arc<UpstreamLoader>>,
    loaders: OnceCell<Loaders>,
    host: OnceCell<Arc<Host>>,
}

impl Context {
    pub fn new(root: Option<PathBuf>, plugins: Option<PathBuf>, as_json: bool, migrating: Migrating) -> Self {
        let (home, store, components, upstreams, loaders, host) = Default::default();
        Self { as_json, is_trial: false, root, plugins, migrating, home, store, components, upstreams, loaders, host }
    }

    /// Reads the settings, and sets up the log and the network as they say.
    pub fn home(&self) -> Result<&Home> {
        if let Some(home) = self.home.get() {
            return Ok(home);
        }
        let home = Home::locate(self.root.clone(), self.plugins.clone())?;
        start_logs(&home.settings)?;
        egress::Network::configure(&home.settings.network, &home.root)?;
        Ok(self.home.get_or_init(|| home))
    }

    /// Makes the home if there is none.
    pub async fn store(&self) -> Result<&Arc<Store>> {
        self.prepare(Preparation::AsNeeded).await
    }

    /// For commands whose answer about a new, empty home would mislead.
    pub async fn existing_store(&self) -> Result<&Arc<Store>> {
        let home = self.home()?;
        ensure!(
            home.exists(),
            "there is no home at {}. Make one with `mortise init`, or name another with --home",
            home.root.display()
        );
        self.store().await
    }

    pub async fn prepare(&self, preparation: Preparation) -> Result<&Arc<Store>> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let home = self.home()?;
        let (store, is_new) = prepare_home(home, &BuiltStock, &self.loaders()?, preparation, self.migrating).await?;
        if is_new && preparation == Preparation::AsNeeded {
            say(format!("Made a new home at {}", home.root.display()));
        }
        Ok(self.store.get_or_init(|| store))
    }

    pub fn components(&self) -> Result<&Arc<ComponentLoader>> {
        let home = self.home()?;
        let caching = if self.is_trial { Caching::Nothing } else { Caching::Components };
        Ok(self.components.get_or_init(|| ComponentLoader::new(home, caching)))
    }

    pub fn upstreams(&self) -> Result<&Arc<UpstreamLoader>> {
        let home = self.home()?;
        Ok(self.upstreams.get_or_init(|| UpstreamLoader::new(home)))
    }

    pub fn loaders(&self) -> Result<Loaders> {
        let (components, upstreams) = (self.components()?, self.upstreams()?);
        Ok(self.loaders.get_or_init(|| loaders_with(components.clone(), upstreams.clone())).clone())
    }

    /// The plugins as a host that started now would see them.
    pub async fn plugins(&self, source: Source<'_>) -> Result<Arc<Snapshot>> {
        Ok(Catalog::open(self.home()?, &self.loaders()?, source).await?.complete().await)
    }

    pub async fn host(&self, source: Source<'_>) -> Result<Arc<Host>> {
        let store = self.store().await?.clone();
        let host = Host::open(self.home()?.clone(), store, &self.loaders()?, source).await?;
        // The allocator keeps freed memory for some seconds, which is quicker, but takes room that a small host lacks.
        let (_, budget) = host.resources.memory();
        if budget < SMALL_BUDGET {
            mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
            // How many slow allocations a thread makes before it looks for its pages that other threads have emptied.
            mimalloc::option_set(mimalloc::sys::mi_option_generic_collect, 1000);
        }
        Ok(self.host.get_or_init(|| host).clone())
    }

    pub async fn tenant(&self, name: &Name) -> Result<Arc<Tenant>> {
        admin::tenants::find(&self.store().await?.tenants, name).await
    }

    /// For an optional argument that names a tenant.
    pub async fn tenant_id(&self, name: Option<Name>) -> Result<Option<TenantId>> {
        let Some(name) = name else { return Ok(None) };
        Ok(Some(self.tenant(&name).await?.id.clone()))
    }

    /// Ends the calls that remain, waits for their audit rows and for any token that is being refreshed, stops the
    /// upstreams' children, and closes.
    pub async fn close(self) {
        if let Some(host) = self.host.get() {
            host.drain(async {}).await;
        }
        if let Some(upstreams) = self.upstreams.get() {
            upstreams.close().await;
        }
        if let Some(store) = self.store.get() {
            store.close().await;
        }
    }
}

/// What reads the files in the plugins directory. This is where a kind of plugin is wired in.
pub fn loaders_with(components: Arc<ComponentLoader>, upstreams: Arc<UpstreamLoader>) -> Loaders {
    Loaders { components, others: vec![upstreams] }
}

/// Runs `work` unless a signal comes first. The command then ends in good order, which a signal's default would not allow.
pub async fn unless_stopped<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let stop = stop_signal()?;
    tokio::select! {
        outcome = work => outcome,
        () = stop => anyhow::bail!("it was stopped by a signal"),
    }
}

/// Catches SIGINT, SIGTERM and SIGHUP from now on. The future ends at the first.
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let (others, mut hangup) = (stop_signal_of_server()?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            () = others => {}
            _ = hangup.recv() => {}
        }
    })
}

/// The same without SIGHUP.
pub fn stop_signal_of_server() -> Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

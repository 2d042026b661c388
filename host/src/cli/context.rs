//! What commands open, each part only when it is needed.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use super::output::say;
use crate::call::Host;
use crate::catalog::Source;
use crate::config::{Home, Name, TenantId};
use crate::install::{Preparation, prepare_home};
use crate::store::Store;
use crate::telemetry::start_logs;

pub struct Context {
    pub as_json: bool,
    root: Option<PathBuf>,
    plugins: Option<PathBuf>,
    home: OnceCell<Home>,
    store: OnceCell<Arc<Store>>,
}

impl Context {
    pub fn new(root: Option<PathBuf>, plugins: Option<PathBuf>, as_json: bool) -> Self {
        Self { as_json, root, plugins, home: OnceCell::new(), store: OnceCell::new() }
    }

    /// Reads the settings, and starts the log as they say.
    pub fn home(&self) -> Result<&Home> {
        if let Some(home) = self.home.get() {
            return Ok(home);
        }
        let home = Home::locate(self.root.clone(), self.plugins.clone())?;
        start_logs(&home.settings)?;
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
        let (store, is_new) = prepare_home(home, preparation).await?;
        if is_new && preparation == Preparation::AsNeeded {
            say(format!("Made a new home at {}", home.root.display()));
        }
        Ok(self.store.get_or_init(|| store))
    }

    pub async fn host(&self, source: Source<'_>) -> Result<Arc<Host>> {
        let store = self.store().await?.clone();
        Host::open(self.home()?.clone(), store, source).await
    }

    /// For an optional argument that names a tenant.
    pub async fn tenant_id(&self, name: Option<Name>) -> Result<Option<TenantId>> {
        let Some(name) = name else { return Ok(None) };
        Ok(Some(self.store().await?.tenant(&name).await?.id.clone()))
    }

    pub async fn close(self) {
        if let Some(store) = self.store.get() {
            store.close().await;
        }
    }
}

/// Catches SIGINT, SIGTERM and SIGHUP from now on. The future ends at the first.
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

//! Turns `NAME.mcp.json` into a plugin. Loading one reaches no server, so it costs the same whether that is up or down.

use std::any::Any;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use home::Home;
use model::{Failure, Manifest};
use runtime::catalog::Plugin;
use runtime::{Description, Executor, Instance, Loader, Setup};

use crate::call::{PausedCalls, UpstreamCall};
use crate::client::{Connector, unsent};
use crate::pool::Pool;
use crate::session::Approved;
use crate::{Definitions, FILE_SUFFIX, Handshake, LastCall, Reach, UpstreamFile};

/// It holds the sessions, so that they outlast a new version of a file.
pub struct UpstreamLoader {
    pool: Arc<Pool>,
    paused: Arc<PausedCalls>,
}

struct UpstreamExecutor {
    pool: Arc<Pool>,
    paused: Arc<PausedCalls>,
    file: Arc<UpstreamFile>,
}

impl UpstreamLoader {
    pub fn new(home: &Home) -> Arc<Self> {
        Arc::new(Self { pool: Pool::new(Connector::new(home)), paused: Arc::default() })
    }

    /// Connects once, and reads the lists. It also gives the handshake that worked.
    pub async fn read_definitions(&self, reach: Reach) -> Result<(Definitions, Handshake), Failure> {
        if reach.server.is_child() {
            reach.policy.command(&reach.server.command, true)?;
        }
        let client = self.pool.connector.open(&Arc::new(reach)).await?;
        Ok((client.definitions(true).await.map_err(unsent)?, client.handshake))
    }

    /// Ends every session, and waits until the children have stopped. Call it once no call is left.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

#[async_trait]
impl Loader for UpstreamLoader {
    fn plugin_name<'a>(&self, file_name: &'a str) -> Option<&'a str> {
        file_name.strip_suffix(FILE_SUFFIX)
    }

    fn prefixes_names(&self) -> bool {
        true
    }

    fn read(&self, file: &[u8]) -> Result<Option<Description>> {
        UpstreamFile::parse(file)?.describe().map(Some)
    }

    async fn load(&self, file: Arc<[u8]>) -> Result<Arc<dyn Executor>> {
        let file = Arc::new(UpstreamFile::parse(&file)?);
        Ok(Arc::new(UpstreamExecutor { pool: self.pool.clone(), paused: self.paused.clone(), file }))
    }
}

#[async_trait]
impl Executor for UpstreamExecutor {
    async fn describe(self: Arc<Self>, _: Setup) -> Result<String> {
        Ok(serde_json::to_string(&self.file.manifest()?)?)
    }

    fn faults(&self, _: &Manifest) -> Vec<String> {
        Vec::new()
    }

    fn is_sandboxed(&self) -> bool {
        false
    }

    async fn start(self: Arc<Self>, setup: Setup) -> Result<Box<dyn Instance>, Failure> {
        let call = setup.imports.proxy.begin().await?;
        let approved = Approved { plugin: call.plugin.clone(), file: self.file.clone() };
        Ok(Box::new(UpstreamCall { pool: self.pool.clone(), paused: self.paused.clone(), approved, call, setup }))
    }
}

/// A plugin together with its file, if it is an upstream.
pub async fn approved(plugin: Option<Arc<Plugin>>) -> Option<Approved> {
    let plugin = plugin?;
    Some(Approved { file: executor_of(&plugin).await?.file.clone(), plugin })
}

/// How each tenant's last call to an upstream went in this process.
pub async fn last_calls(plugin: &Plugin) -> Vec<LastCall> {
    executor_of(plugin).await.map(|executor| executor.pool.last_calls.of(plugin)).unwrap_or_default()
}

async fn executor_of(plugin: &Plugin) -> Option<Arc<UpstreamExecutor>> {
    let executor: Arc<dyn Any + Send + Sync> = plugin.executor().await.ok()?;
    executor.downcast().ok()
}

//! Makes a plugin of a document and its driver. The driver describes the document once, and gives each tool a plan. A
//! call then starts the driver with that plan, and with the document's own grant, limits and connections.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use async_trait::async_trait;
use model::{Code, Digest, DriverOptions, Failure, Limits, MAX_MANIFEST_BYTES, Manifest, Size};
use serde_json::json;
use tokio::time::Instant;

use super::Version;
use crate::{Description, Executor, Instance, Invocation, Loader, Reply, Setup};

/// Reading a document of many megabytes takes more than a call does.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(60);
const DESCRIBE_MEMORY: Size = Size::mib(1024);

/// Loads one document.
pub struct DocumentLoader {
    driver: Arc<Version>,
    /// As JSON.
    options: String,
}

struct Document {
    driver: Arc<dyn Executor>,
    file: Arc<[u8]>,
    options: String,
}

impl DocumentLoader {
    pub fn new(driver: Arc<Version>, options: &DriverOptions) -> Arc<Self> {
        Arc::new(Self { driver, options: json!(options).to_string() })
    }
}

#[async_trait]
impl Loader for DocumentLoader {
    fn plugin_name<'a>(&self, _: &'a str) -> Option<&'a str> {
        None
    }

    fn prefixes_names(&self) -> bool {
        true
    }

    fn identity(&self, file: &Digest) -> Digest {
        Digest::of(format!("{file} {} {}", self.driver.digest, self.options).as_bytes())
    }

    fn read(&self, _: &[u8]) -> Result<Option<Description>> {
        Ok(None)
    }

    async fn load(&self, file: Arc<[u8]>) -> Result<Arc<dyn Executor>> {
        let name = &self.driver.name;
        let broken = |cause| anyhow!("its driver {name} cannot be loaded: {cause}");
        ensure!(self.driver.offers().await.map_err(broken)?.manifest.driver, "the plugin {name} is no driver");
        Ok(Arc::new(Document {
            driver: self.driver.executor().await.map_err(broken)?,
            file,
            options: self.options.clone(),
        }))
    }
}

#[async_trait]
impl Executor for Document {
    async fn describe(self: Arc<Self>, setup: Setup) -> Result<String> {
        let limits = Limits {
            timeout: DESCRIBE_TIMEOUT,
            memory: DESCRIBE_MEMORY,
            output: Size(MAX_MANIFEST_BYTES as u64),
            ..setup.limits
        };
        let setup = Setup { limits, deadline: Instant::now() + DESCRIBE_TIMEOUT, ..setup };
        let invocation = Invocation::DescribeDocument { document: self.file.clone(), options: self.options.clone() };
        match async { self.driver.clone().start(setup).await?.invoke(&invocation).await }.await {
            Ok(Reply::Value(manifest)) => Ok(manifest),
            Ok(_) => Err(anyhow!("its driver gave no manifest")),
            Err(failure) => Err(match failure.code {
                Code::Timeout => anyhow!("its driver did not finish reading it in {DESCRIBE_TIMEOUT:?}. Split it up"),
                Code::MemoryLimit => anyhow!("its driver needs over {DESCRIBE_MEMORY} to read it. Split it up"),
                Code::OutputLimit => anyhow!("its tools come to over {}. Split it up", limits.output),
                _ => anyhow!(failure.for_operator.unwrap_or(failure.message)),
            }),
        }
    }

    fn faults(&self, manifest: &Manifest) -> Vec<String> {
        let unplanned = manifest.tools.iter().filter(|tool| tool.plan.is_none());
        unplanned.map(|tool| format!("its driver gave the tool {} no plan", tool.name)).collect()
    }

    async fn start(self: Arc<Self>, setup: Setup) -> Result<Box<dyn Instance>, Failure> {
        self.driver.clone().start(setup).await
    }
}

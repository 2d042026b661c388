//! Serves a build that is already compiled, under a small file that stands for it in the plugins directory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use async_trait::async_trait;
use egress::{OutboundRequest, OutboundResponse};
use model::{Failure, Manifest, printable};
use parking_lot::Mutex;
use runtime::imports::{Http, Storage};
use runtime::{Description, Executor, Instance, Loader, Setup};
use wasm::section;

use crate::cli::output::say;

/// The keys in `storage` under which an interpreter finds the project's code. The SDKs know this name.
const FILES: &str = "mortise:dev/";

/// The runtime's loader of components, which also knows the latest build's file.
pub struct DevLoader {
    components: Arc<dyn Loader>,
    latest: Mutex<Option<(Vec<u8>, Arc<Build>)>>,
}

/// A compiled component, and the project's files if it is an interpreter that reads them in each call.
pub struct Build {
    component: Arc<dyn Executor>,
    files: Arc<BTreeMap<String, Vec<u8>>>,
}

struct StorageWithFiles {
    storage: Arc<dyn Storage>,
    files: Arc<BTreeMap<String, Vec<u8>>>,
}

/// Shows each request and what became of it. It sees a request before the host attaches any credential.
struct ShownHttp(Arc<dyn Http>);

impl DevLoader {
    pub fn new(components: Arc<dyn Loader>) -> Arc<Self> {
        Arc::new(Self { components, latest: Mutex::default() })
    }

    /// Gives the file that stands for this build from now on: an empty component that differs from every other.
    pub fn file_for(&self, build: Build) -> Vec<u8> {
        let file = section::empty_component(uuid::Uuid::new_v4().as_bytes());
        *self.latest.lock() = Some((file.clone(), Arc::new(build)));
        file
    }

    fn build_of(&self, file: &[u8]) -> Option<Arc<Build>> {
        self.latest.lock().as_ref().filter(|(own, _)| file.starts_with(own)).map(|(_, build)| build.clone())
    }
}

#[async_trait]
impl Loader for DevLoader {
    fn plugin_name<'a>(&self, file_name: &'a str) -> Option<&'a str> {
        self.components.plugin_name(file_name)
    }

    fn read(&self, file: &[u8]) -> Result<Option<Description>> {
        if self.build_of(file).is_some() && section::read(file)?.is_none() {
            return Ok(None);
        }
        self.components.read(file)
    }

    async fn load(&self, file: Arc<[u8]>) -> Result<Arc<dyn Executor>> {
        match self.build_of(&file) {
            Some(build) => Ok(build),
            None => self.components.load(file).await,
        }
    }
}

impl Build {
    pub fn new(component: Arc<dyn Executor>, files: BTreeMap<String, Vec<u8>>) -> Self {
        Self { component, files: Arc::new(files) }
    }

    fn adapt(&self, mut setup: Setup) -> Setup {
        setup.imports.storage =
            Arc::new(StorageWithFiles { storage: setup.imports.storage, files: self.files.clone() });
        setup.imports.http = Arc::new(ShownHttp(setup.imports.http));
        setup
    }
}

#[async_trait]
impl Executor for Build {
    async fn describe(self: Arc<Self>, setup: Setup) -> Result<String> {
        self.component.clone().describe(self.adapt(setup)).await
    }

    fn faults(&self, manifest: &Manifest) -> Vec<String> {
        self.component.faults(manifest)
    }

    async fn start(self: Arc<Self>, setup: Setup) -> Result<Box<dyn Instance>, Failure> {
        self.component.clone().start(self.adapt(setup)).await
    }
}

#[async_trait]
impl Storage for StorageWithFiles {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        match key.strip_prefix(FILES) {
            Some(path) => Ok(self.files.get(path).cloned()),
            None => self.storage.get(key).await,
        }
    }

    fn stage(&self, part: Vec<u8>) -> Result<(), Failure> {
        self.storage.stage(part)
    }

    async fn set(&self, key: &str, last_part: Vec<u8>) -> Result<(), Failure> {
        self.storage.set(key, last_part).await
    }
}

#[async_trait]
impl Http for ShownHttp {
    async fn send(&self, request: OutboundRequest) -> Result<OutboundResponse, Failure> {
        let (asked, start) = (format!("{} {}", request.method, request.url), Instant::now());
        let sent = self.0.send(request).await;
        let outcome = match &sent {
            Ok(reply) => {
                format!(
                    "{}, {} bytes in {} ms",
                    reply.status().as_u16(),
                    reply.body().len(),
                    start.elapsed().as_millis()
                )
            }
            Err(failure) => format!("{}: {}", failure.shown_code(), failure.message),
        };
        say(printable(&format!("{asked} -> {outcome}")));
        sent
    }
}

//! Small stand-ins for table tests, which need plugins and connections but no files and no compiler.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use home::Home;
use jiff::Timestamp;
use model::{Credential, GrantFile, Limits, Manifest, Principal, Scope, Settings, Tenant};
use serde_json::Value;
use store::Connection;

use crate::catalog::{Described, Plugin, Version};
use crate::{Description, Executor, Loader};

/// Takes a file that is just a manifest, and cannot run it.
struct ManifestLoader;

#[async_trait]
impl Loader for ManifestLoader {
    fn plugin_name<'a>(&self, file_name: &'a str) -> Option<&'a str> {
        file_name.strip_suffix(".json")
    }

    fn read(&self, file: &[u8]) -> Result<Option<Description>> {
        Ok(Some(Description { manifest: Manifest::parse(file)?, skipped: Vec::new() }))
    }

    async fn load(&self, _: Arc<[u8]>) -> Result<Arc<dyn Executor>> {
        bail!("a manifest alone cannot run")
    }
}

pub fn home() -> Home {
    Home { root: "/home".into(), plugins: "/plugins".into(), cache: "/cache".into(), settings: Settings::default() }
}

pub fn version(manifest: &Value) -> Arc<Version> {
    let loader: Arc<dyn Loader> = Arc::new(ManifestLoader);
    Version::new(&home(), &loader, &"probe".parse().unwrap(), manifest.to_string().into_bytes().into()).unwrap()
}

pub fn plugin(manifest: &Value, grant: &str) -> Plugin {
    let version = version(manifest);
    let described = Described { offers: version.known_offers().unwrap().clone().unwrap(), version };
    Plugin::new(
        "probe".parse().unwrap(),
        described,
        Some(GrantFile::parse(grant).unwrap()),
        true,
        Limits::default(),
        None,
    )
}

pub fn principal(is_local: bool, workspace: Option<&str>) -> Principal {
    let (id, name) = ("acme".parse().unwrap(), "acme".parse().unwrap());
    let tenant = Tenant { id, name, workspace: workspace.map(Into::into), created_at: Timestamp::UNIX_EPOCH };
    Principal { is_local, ..Principal::remote(tenant.into(), Credential::None, Scope::everything()) }
}

/// Connections from their names, with a `*` after that of the default one.
pub fn connections(names: &str) -> Vec<Connection> {
    let connection = |name: &str| Connection {
        id: name.to_owned(),
        tenant: "acme".parse().unwrap(),
        user: None,
        plugin: "crm".parse().unwrap(),
        name: name.trim_end_matches('*').parse().unwrap(),
        login_id: String::new(),
        settings: Default::default(),
        version: 1,
        updated_at: Timestamp::UNIX_EPOCH,
        is_default: name.ends_with('*'),
    };
    names.split_whitespace().map(connection).collect()
}

//! Reads a file that is about to be installed, as the kind of plugin that it turns out to be.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use home::Home;
use model::{DriverOptions, Name};
use runtime::catalog::{Described, DocumentLoader, Kind, Snapshot, Version};
use runtime::{Loader, Loaders};

/// A file that someone wants to install.
pub struct Candidate<'a> {
    pub home: &'a Home,
    pub loaders: &'a Loaders,
    pub installed: &'a Snapshot,
    pub name: &'a Name,
    /// What the file is called where it comes from.
    pub file_name: &'a str,
    pub bytes: &'a Arc<[u8]>,
    /// The driver that the operator names, if any.
    pub driver: Option<&'a Name>,
    pub options: &'a DriverOptions,
}

impl Candidate<'_> {
    /// Loads and describes the file. Also gives its kind, and the name that it must have in the plugins directory.
    pub async fn read(&self) -> Result<(Described, Kind, String)> {
        let is_driver = |name: &Name| self.installed.drivers().any(|driver| driver.name == *name);
        let present = self.installed.status(self.name).map(|status| self.loaders.identify_named(&status.file).1);
        let kind = match (self.driver, self.loaders.identify(Path::new(self.file_name))) {
            (Some(driver), _) => Some(Kind::Document { driver: driver.clone() }),
            (_, Some((_, Kind::Loaded(loader)))) => Some(Kind::Loaded(loader)),
            _ if self.bytes.starts_with(b"\0asm") => Some(Kind::Loaded(self.loaders.components.clone())),
            (_, Some((_, Kind::Document { driver }))) if is_driver(&driver) => Some(Kind::Document { driver }),
            _ => present.filter(|kind| matches!(kind, Kind::Document { .. })),
        };
        match kind {
            Some(kind) => self.read_as(kind).await,
            None => self.read_with_any_driver().await,
        }
    }

    /// For a file such as `swagger.v1.json`, whose name does not say what it is.
    async fn read_with_any_driver(&self) -> Result<(Described, Kind, String)> {
        let mut refusals = String::new();
        for driver in self.installed.drivers().map(|driver| &driver.name) {
            match self.read_as(Kind::Document { driver: driver.clone() }).await {
                Ok(read) => return Ok(read),
                Err(cause) => refusals += &format!("\n  {driver}: {cause:#}"),
            }
        }
        bail!(
            "the file is not WebAssembly, and no driver takes it{}{refusals}",
            if refusals.is_empty() { "" } else { ":" }
        )
    }

    async fn read_as(&self, kind: Kind) -> Result<(Described, Kind, String)> {
        let (loader, ending): (Arc<dyn Loader>, String) = match &kind {
            Kind::Loaded(loader) => {
                let file_name = self.file_name.to_lowercase();
                let ending = loader.plugin_name(&file_name).map_or(".wasm", |stem| &file_name[stem.len()..]);
                (loader.clone(), ending.to_owned())
            }
            Kind::Document { driver: name } => {
                let driver = self.installed.drivers().find(|driver| driver.name == *name);
                let driver = driver.with_context(|| format!("no driver {name} serves. See: mortise plugin list"))?;
                let is_json = self.bytes.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
                let ending = format!(".{name}.{}", if is_json { "json" } else { "yaml" });
                (DocumentLoader::new(driver.version.clone(), self.options), ending)
            }
        };
        let version = Version::new(self.home, &loader, self.name, self.bytes.clone())?;
        version.executor().await.map_err(|cause| anyhow!(cause))?;
        let offers = version.offers().await.map_err(|cause| anyhow!(cause))?;
        Ok((Described { version, offers }, kind, format!("{}{ending}", self.name)))
    }
}

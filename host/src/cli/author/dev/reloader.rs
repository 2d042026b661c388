//! After each save, builds the project and puts it in the plugins directory with its grant and its connection.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use admin::connections::{self, Draft, Saving};
use anyhow::{Context, Result};
use home::{read_text, remove_durably, write_atomically};
use model::{Digest, GrantFile, Manifest, Name, Tenant};
use runtime::catalog::{Snapshot, Version};
use runtime::{Host, Loader};
use serde_json::{Value, json};
use store::Actor;
use tokio_util::sync::CancellationToken;
use wasm::section;

use super::builder::Builder;
use super::loader::DevLoader;
use super::sources::Sources;
use crate::cli::call::json_object;
use crate::cli::output::{complain, say, say_section};

/// A save counts once two polls agree on it, since an editor may write a file in steps.
const POLL: Duration = Duration::from_millis(60);

pub struct Reloader {
    host: Arc<Host>,
    loader: Arc<DevLoader>,
    builder: Builder,
    tenant: Arc<Tenant>,
    grants_all: bool,
    connection_file: Option<PathBuf>,
    /// The name under which the last good build serves.
    serving: Option<Name>,
    /// The name, the manifest's connection and the fields as they were when the connection was last stored.
    connected: Value,
}

impl Reloader {
    pub fn new(
        host: Arc<Host>,
        loader: Arc<DevLoader>,
        builder: Builder,
        tenant: Arc<Tenant>,
        grants_all: bool,
        connection_file: Option<PathBuf>,
    ) -> Self {
        Self { host, loader, builder, tenant, grants_all, connection_file, serving: None, connected: Value::Null }
    }

    /// Builds now and after each save. It cancels `first_build` once the first has ended, well or badly.
    pub async fn follow(mut self, first_build: &CancellationToken) -> Infallible {
        let (mut last_seen, mut last_built) = (None, None);
        loop {
            let found = Sources::scan(&self.builder.project, self.connection_file.as_deref());
            let seen = Some(found.as_ref().map(Clone::clone).map_err(ToString::to_string));
            if seen == last_seen && seen != last_built {
                last_built.clone_from(&seen);
                if let Err(cause) = async { self.reload(&found?).await }.await {
                    complain(&cause);
                    say(match &self.serving {
                        Some(name) => format!("The last good version of {name} still serves."),
                        None => "Nothing serves until a save builds.".to_owned(),
                    });
                }
                first_build.cancel();
            }
            last_seen = seen;
            tokio::time::sleep(POLL).await;
        }
    }

    async fn reload(&mut self, sources: &Sources) -> Result<()> {
        let (start, home) = (Instant::now(), &self.host.home);
        let mut file = self.loader.file_for(self.builder.build(sources).await?);
        let folder_name = self.builder.project.file_name().and_then(|name| name.to_str()?.parse().ok());
        let folder_name: Name = folder_name.map_or_else(|| "plugin".parse(), Ok)?;
        let loader: Arc<dyn Loader> = self.loader.clone();
        let described = Version::new(home, &loader, &folder_name, file.as_slice().into())?.describe().await;
        let json = described.map_err(without_crash_details)?;
        let manifest = Manifest::parse(json.as_bytes())?;
        section::write(&mut file, json.as_bytes());
        let name = manifest.name.parse().unwrap_or(folder_name);
        let grant = self.grant(&name, &manifest)?;

        let mut snapshots = self.host.catalog.changes();
        if let Some(old) = self.serving.replace(name.clone()).filter(|old| *old != name) {
            remove_durably(&home.plugin_file(&old))?;
        }
        write_atomically(&home.grant_file(&name), toml::to_string(&grant)?.as_bytes(), 0o600)?;
        write_atomically(&home.plugin_file(&name), &file, 0o600)?;
        let digest = Digest::of(&file);
        let snapshot = snapshots.wait_for(|snapshot| has_settled(snapshot, &name, &digest)).await?.clone();

        if let Err(cause) = self.connect(&name, &manifest).await {
            complain(&cause.context("the connection was not stored"));
        }
        let held = grant.allow.phrases();
        let mut lacking = grant.with_all_asked(&manifest).allow.phrases();
        lacking.retain(|phrase| !held.contains(phrase));
        say_section(&format!("Not granted. Add --grant, or write {name}.toml in the project"), &lacking);
        let tools = snapshot.tools.values().filter(|tool| tool.plugin.name == name).count();
        let plural = if tools == 1 { "" } else { "s" };
        say(format!("Loaded {name}, with {tools} tool{plural}, in {:.1} s.", start.elapsed().as_secs_f32()));
        Ok(())
    }

    /// The project's own grant file, as `call --plugin` would use it. A pin would not outlast a save, so it is dropped.
    fn grant(&self, name: &Name, manifest: &Manifest) -> Result<GrantFile> {
        let text = read_text(&self.builder.project.join(format!("{name}.toml")))?.unwrap_or_default();
        let grant =
            GrantFile { digest: None, ..GrantFile::parse(&text).with_context(|| format!("{name}.toml is not valid"))? };
        Ok(if self.grants_all { grant.with_all_asked(manifest) } else { grant })
    }

    async fn connect(&mut self, name: &Name, manifest: &Manifest) -> Result<()> {
        let Some(file) = &self.connection_file else { return Ok(()) };
        let text = read_text(file)?.with_context(|| format!("there is no {}", file.display()))?;
        let fields = json_object(&text).with_context(|| format!("{} is not valid", file.display()))?;
        let wanted = json!([name, manifest.connection, manifest.permissions, fields]);
        if wanted != self.connected {
            let (host, names) = (&self.host, (name.clone(), "default".parse()?));
            let draft = Draft::begin(&host.catalog, &host.store.connections, self.tenant.clone(), names, None).await?;
            let saving = Saving { is_confirmed: true, tests_first: false, unblanked: Vec::new() };
            connections::save(host, &Actor::CommandLine, &draft, &fields, &saving).await?;
            self.connected = wanted;
        }
        Ok(())
    }
}

/// Whether the catalog serves this file, or has found that it cannot, which it says in the log.
fn has_settled(snapshot: &Snapshot, name: &Name, digest: &Digest) -> bool {
    snapshot.status(name).is_some_and(|status| {
        let is_read = status.on_disk.as_ref().is_some_and(|file| file.version.digest == *digest);
        let serves = status.serving.as_ref().is_some_and(|plugin| plugin.version.digest == *digest);
        serves || is_read && status.problem.is_some()
    })
}

/// The log has just shown what a plugin printed as it crashed, so the error need not repeat that.
fn without_crash_details(error: anyhow::Error) -> anyhow::Error {
    let has_crashed = error.to_string().contains("wasm backtrace") && tracing::enabled!(tracing::Level::ERROR);
    if has_crashed { anyhow::anyhow!("the plugin failed as it loaded. Its own message is above") } else { error }
}

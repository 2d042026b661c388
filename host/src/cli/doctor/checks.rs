//! What `doctor` looks at. The text of each finding ends with its fix.

use admin::fetch::TrustedKeys;
use home::Home;
use model::{Name, Settings, Tenant};
use runtime::catalog::{Plugin, PluginState, Snapshot, Source};
use runtime::{command_for, quoted};
use server::auth::OAuth;
use server::mcp::Tls;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use store::{KeyState, Migrating, Store};

use anyhow::{Context as _, Result, anyhow};
use jiff::{SignedDuration, Timestamp};

use super::Findings;
use super::Severity::{Problem, Warning};
use crate::cli::Context;
use crate::cli::connect::some_of;

/// Variables that the host or its clients read, though no setting has their name.
const OTHER_VARIABLES: [&str; 3] = ["MORTISE_HOME", "MORTISE_MASTER_KEY", "MORTISE_API_KEY"];
/// How long before a key expires `doctor` warns of it, which leaves time to hand out a new one.
const EXPIRY_NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub async fn run(context: &Context, findings: &mut Findings) {
    let Some(home) = findings.check("settings", context.home()) else { return };
    settings(home, findings);
    if !home.exists() {
        let text = format!("there is none at {}. Run `mortise init`, or name another with --home", home.root.display());
        return findings.add(Problem, "home", text);
    }
    access(home, findings);
    let store = findings.check("database", Store::open(home, Migrating::UnlessShared).await);
    findings.conclude("database", if home.settings.database_url.is_some() { "PostgreSQL" } else { "SQLite" });
    let snapshot = plugins(context, findings).await;
    let snapshot = findings.check("plugins", snapshot);
    if let Some(store) = store {
        let checked = tenants(home, &store, snapshot.as_deref(), findings).await;
        findings.check("tenants", checked);
        for fault in admin::groups::faults(&home.settings, &store, snapshot.as_deref()).await.unwrap_or_default() {
            findings.add(Warning, "groups", fault);
        }
        let checked = keys(&store, findings).await;
        findings.check("keys", checked);
        store.close().await;
    }
}

fn settings(home: &Home, findings: &mut Findings) {
    let known = Vec::from_iter(Settings::variables().chain(OTHER_VARIABLES.map(str::to_owned)));
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with("MORTISE_") && !known.iter().any(|known| *known == name.trim_end_matches("_FILE")) {
            findings.add(Warning, "settings", format!("{name} is no setting. docs/settings.md lists them"));
        }
    }
    let Settings { server, approval, .. } = &home.settings;
    if server.anonymous_tenant.is_some() && !server.listen.ip().is_loopback() {
        let text = format!("server.anonymous_tenant works only on loopback, not on {}. Unset it", server.listen);
        findings.add(Problem, "settings", text);
    }
    if approval.auto_yes {
        findings.add(Warning, "settings", "approval.auto_yes approves every call unseen. Unset it to be asked");
    }
    findings.check("settings", Tls::load(home));
    findings.check("settings", OAuth::new(&home.settings));
    findings.check("settings", TrustedKeys::read(home));
    findings.conclude("settings", home.settings_file().display());
}

/// Checks who can read and write the home's files. Whoever can write to them runs code as the host, and whoever can
/// read the master key has every credential.
fn access(home: &Home, findings: &mut Findings) {
    let (writable, open) = ((0o022, "write to", "go-w"), (0o077, "open", "go-rwx"));
    let places = [
        (home.root.clone(), writable),
        (home.settings_file(), writable),
        (home.plugins.clone(), writable),
        (home.cache.clone(), writable),
        (home.master_key_file(), open),
        (home.database_file(), open),
    ];
    for (path, (bits, what, change)) in places {
        if path.metadata().is_ok_and(|facts| facts.mode() & bits != 0) {
            let path = path.to_string_lossy();
            let text = format!("other users can {what} {path}. Stop that: chmod {change} {}", quoted(&path));
            findings.add(Problem, "home", text);
        }
    }
    findings.conclude("home", home.root.display());
}

async fn plugins(context: &Context, findings: &mut Findings) -> Result<Arc<Snapshot>> {
    let (home, snapshot) = (context.home()?, context.plugins(Source::Once).await?);
    for status in &snapshot.statuses {
        let level =
            if matches!(status.state, PluginState::Ready | PluginState::NotGranted) { Warning } else { Problem };
        for complaint in crate::cli::plugin::complaints(status) {
            findings.add(level, "plugins", format!("{}: {complaint}", status.file.display()));
        }
        if let Some(plugin) = &status.serving {
            findings.check("plugins", works(home, plugin).await.context(status.file.display().to_string()));
            let optional = &plugin.manifest().optional_permissions.env;
            let is_missing = |name: &&String| std::env::var_os(name).is_none() && !optional.contains(name);
            for name in plugin.policy.variables().filter(is_missing) {
                findings.add(Warning, "plugins", format!("{} may read {name}, which is not set here", plugin.name));
            }
        }
    }
    for file in home.plugins.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_grant = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_grant && !is_hidden && snapshot.statuses.iter().all(|status| status.grant_file != file) {
            let text = format!("{} is the grant of no plugin. Name it as its plugin is, or remove it", file.display());
            findings.add(Warning, "plugins", text);
        }
    }
    if snapshot.statuses.is_empty() {
        let text = format!("{} holds none. Install one: mortise plugin add FILE", home.plugins.display());
        findings.add(Warning, "plugins", text);
    }
    let (count, tools) = (snapshot.plugins.len(), snapshot.tools.len());
    findings.conclude("plugins", format!("{count} in {}, with {tools} tools", home.plugins.display()));
    Ok(snapshot)
}

async fn works(home: &Home, plugin: &Plugin) -> Result<()> {
    plugin.version.executor().await.map_err(anyhow::Error::msg)?;
    for (name, path, access) in plugin.policy.folders() {
        let fix = format!("mortise plugin grant {} --folder {name}=DIR", plugin.name);
        runtime::checked_folder_path(home, path, access).map_err(|cause| anyhow!("{cause:#}. Name another: {fix}"))?;
    }
    Ok(())
}

async fn tenants(home: &Home, store: &Store, snapshot: Option<&Snapshot>, findings: &mut Findings) -> Result<()> {
    let tenants = store.tenants.all().await?;
    for tenant in &tenants {
        let name = &tenant.name;
        if let Some(Err(cause)) = tenant.workspace.as_ref().map(|workspace| home.mountable(workspace)) {
            let text = format!("{name}: {cause:#}. Name another: mortise tenant set {name} --workspace DIR");
            findings.add(Problem, "tenants", text);
        }
        if let Some(snapshot) = snapshot {
            connections(store, tenant, snapshot, findings).await?;
        }
    }
    if let Some(name) = &home.settings.server.anonymous_tenant {
        admin::tenants::find(&store.tenants, name).await.context("server.anonymous_tenant")?;
    }
    findings.conclude("tenants", tenants.len());
    Ok(())
}

async fn connections(store: &Store, tenant: &Tenant, snapshot: &Snapshot, findings: &mut Findings) -> Result<()> {
    let (name, all) = (&tenant.name, admin::connections::all_of(&store.connections, &tenant.id, u32::MAX).await?);
    for connection in all.iter().filter(|connection| snapshot.status(&connection.plugin).is_none()) {
        let fix = command_for("connection remove", name, connection);
        findings.add(Warning, "tenants", format!("{name} is connected to {}, which is gone: {fix}", connection.plugin));
    }
    let spec_of = |plugin: &Name| snapshot.plugins.get(plugin)?.manifest().connection.as_ref();
    let mut outdated = admin::connections::outdated(&store.connections, &all, spec_of).await;
    outdated.sort_by(|a, b| a.plugin.cmp(&b.plugin));
    for of_plugin in outdated.chunk_by(|a, b| a.plugin == b.plugin) {
        let (plugin, names) = (&of_plugin[0].plugin, some_of(of_plugin));
        let cause = format!("{plugin} now sends secrets in another way or elsewhere, so calls fail with {names}");
        let fix = command_for("connect", name, &of_plugin[0]);
        findings.add(Warning, "tenants", format!("{cause}. Make each again, as in: {fix}"));
    }
    Ok(())
}

async fn keys(store: &Store, findings: &mut Findings) -> Result<()> {
    let active = Vec::from_iter(store.keys.list(None).await?.into_iter().filter(|key| key.state() == KeyState::Active));
    for key in &active {
        if let Some(end) = key.expires_at.filter(|end| *end < Timestamp::now() + EXPIRY_NOTICE) {
            let whose = key.tenant.as_ref().map_or("--admin", |tenant| &tenant.name);
            let text = format!("{} expires at {end:.0}. Make the next: mortise key create {whose}", key.id);
            findings.add(Warning, "keys", text);
        }
    }
    findings.conclude("keys", format!("{} active", active.len()));
    Ok(())
}

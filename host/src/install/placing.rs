//! Adds, upgrades and removes a plugin's two files, in the order that keeps a running host serving.

use std::fs::Permissions as Mode;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;

use super::{Changes, Fetched, Location, edit_grant, read_grant};
use crate::catalog::{Code, Offers, Plugin, Snapshot, Status};
use crate::config::{Digest, Home, LimitOverrides, Name, create_private_dir};
use crate::manifest::{GrantFile, Manifest, Permissions, repair_name};
use crate::sandbox::Sandbox;
use crate::store::{Actor, Store};

/// A plugin that compiles, and what installing it would change. Nothing has been written yet.
pub struct Installation {
    pub name: Name,
    pub digest: Digest,
    pub offers: Arc<Offers>,
    pub signed_by: Option<PathBuf>,
    /// The version that it would replace.
    pub old: Option<Arc<Plugin>>,
    pub changes: Changes,
    /// The grant as it would stand.
    pub grant: GrantFile,
    grant_before: GrantFile,
    bytes: Arc<[u8]>,
    file: PathBuf,
    grant_file: PathBuf,
}

/// How to treat the grant file.
#[derive(Debug, Clone, Copy)]
pub struct Granting {
    /// Whether to grant what the plugin newly asks for.
    pub widen: bool,
    pub pin: bool,
}

impl Installation {
    pub async fn prepare(
        home: &Home,
        sandbox: &Arc<Sandbox>,
        now: &Snapshot,
        name: Name,
        fetched: Fetched,
        how: Granting,
    ) -> Result<Self> {
        let status = now.status(&name);
        let file = status.map_or_else(|| home.plugin_file(&name), |status| status.file.clone());
        let grant_file = status.map_or_else(|| home.grant_file(&name), |status| status.grant_file.clone());
        let grant_before = read_grant(&grant_file)?;

        let bytes: Arc<[u8]> = fetched.bytes.into();
        let code = Code::new(home, sandbox, &name, bytes.clone())?;
        code.program().await.map_err(|cause| anyhow!(cause))?;
        let offers = code.offers().await.map_err(|cause| anyhow!(cause))?;

        let old = status.and_then(|status| status.serving.clone());
        // A version that nobody granted is no measure of what is new.
        let nothing = Manifest::default();
        let reviewed = old.as_ref().filter(|old| old.is_granted).map_or(&nothing, |old| old.manifest());
        let mut grant = grant_before.clone();
        if how.widen {
            grant = grant.with_all_asked(&newly_asked(reviewed, &offers.manifest));
        }
        // A file that only holds aliases or restrictions is no decision to trust later versions.
        let was_unpinned = grant_before.digest.is_none() && !grant_before.allow.phrases().is_empty();
        grant.digest = (how.pin && !was_unpinned).then(|| code.digest.clone());
        let changes = Changes::between(reviewed, &offers.manifest);
        let (digest, signed_by) = (code.digest.clone(), fetched.signed_by);
        let installation =
            Self { name, digest, offers, signed_by, old, changes, grant, grant_before, bytes, file, grant_file };
        installation.check_names(now)?;
        Ok(installation)
    }

    pub fn changes_nothing(&self) -> bool {
        let is_installed = self.old.as_ref().is_some_and(|old| old.code.digest == self.digest && old.is_granted);
        is_installed && self.grant == self.grant_before
    }

    /// What the grant would allow. What it did not allow before is marked `+`.
    pub fn permissions(&self) -> Vec<String> {
        let is_in_force = self.old.as_ref().is_some_and(|old| old.is_granted);
        let before = if is_in_force { self.grant_before.allow.phrases() } else { Vec::new() };
        let marked = |phrase: String| format!("{} {phrase}", if before.contains(&phrase) { ' ' } else { '+' });
        self.grant.allow.phrases().into_iter().map(marked).collect()
    }

    pub async fn complete(&self, home: &Home, store: &Store, by: &Actor, from: &Location) -> Result<()> {
        let _one_at_a_time = home.lock()?;
        if read_grant(&self.grant_file)? != self.grant_before {
            bail!("{} has changed meanwhile. Add the plugin again", self.grant_file.display());
        }
        // What can fail for want of room or rights comes first, then the audit row, and then what a host can see.
        create_private_dir(&home.plugins)?;
        let stage = || {
            let mut staged = tempfile::Builder::new().permissions(Mode::from_mode(0o644)).tempfile_in(&home.plugins)?;
            staged.write_all(&self.bytes).and_then(|()| staged.as_file().sync_all()).map(|()| staged)
        };
        let staged = stage().with_context(|| format!("cannot write to {}", home.plugins.display()))?;
        let metadata = json!({
            "plugin": self.name,
            "version": self.offers.manifest.version,
            "digest": self.digest,
            "replaces": self.old.as_ref().map(|old| &old.code.digest),
            "source": from.to_string(),
            "signedBy": self.signed_by,
            "allow": self.grant.allow,
        });
        store.record_change(by, "plugin.added", None, metadata).await?;
        // The grant goes first, so that the new version never serves without it.
        edit_grant(&self.grant_file, |grant| grant.clone_from(&self.grant))?;
        staged.persist(&self.file).with_context(|| format!("cannot write {}", self.file.display()))?;
        Ok(())
    }

    /// Once granted, a newcomer could win a name that clients know as another plugin's.
    fn check_names(&self, now: &Snapshot) -> Result<()> {
        let manifest = &self.offers.manifest;
        let listed = |declared: &String| repair_name(self.grant.name_for(declared));
        let tools = manifest.tools.iter().filter_map(|tool| {
            let taken = now.tools.get(&listed(&tool.name))?;
            Some((&tool.name, &taken.plugin.name))
        });
        let prompts = manifest.prompts.iter().filter_map(|prompt| {
            let taken = now.prompts.get(&listed(&prompt.name))?;
            Some((&prompt.name, &taken.plugin.name))
        });
        let Some((declared, owner)) = tools.chain(prompts).find(|(_, owner)| **owner != self.name) else {
            return Ok(());
        };
        bail!(
            "the plugin {owner} already offers `{declared}`. To upgrade that plugin, pass --name {owner}. To have both, \
             first give this one another name under [aliases] in {}",
            self.grant_file.display()
        )
    }
}

/// Removes the plugin before its grant, so that it never serves without the grant's restrictions.
pub async fn remove_plugin(home: &Home, store: &Store, by: &Actor, status: &Status) -> Result<()> {
    let _one_at_a_time = home.lock()?;
    tempfile::tempfile_in(&home.plugins).with_context(|| format!("cannot write to {}", home.plugins.display()))?;
    let digest = status.serving.as_ref().map(|plugin| &plugin.code.digest);
    let metadata = json!({ "plugin": status.name, "digest": digest, "grant": read_grant(&status.grant_file).ok() });
    store.record_change(by, "plugin.removed", None, metadata).await?;
    for file in [&status.file, &status.grant_file].into_iter().filter(|file| file.symlink_metadata().is_ok()) {
        std::fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
    }
    Ok(())
}

/// Leaves out what the old version asked for too, so that what the operator withheld from it stays withheld.
fn newly_asked(old: &Manifest, new: &Manifest) -> Manifest {
    fn added<T: Clone + PartialEq>(old: &[T], new: &[T]) -> Vec<T> {
        new.iter().filter(|item| !old.contains(item)).cloned().collect()
    }
    let (before, after) = (&old.permissions, &new.permissions);
    let permissions = Permissions {
        http: added(&before.http, &after.http),
        datasets: added(&before.datasets, &after.datasets),
        workspace: after.workspace.filter(|_| after.workspace > before.workspace),
        env: added(&before.env, &after.env),
        commands: added(&before.commands, &after.commands),
        approval: after.approval && !before.approval,
        ..Permissions::default()
    };
    let limits = if new.limits == old.limits { LimitOverrides::default() } else { new.limits };
    Manifest { permissions, limits, ..Manifest::default() }
}

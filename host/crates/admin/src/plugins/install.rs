//! Adds, upgrades and removes a plugin's two files, in the order that keeps a running host serving.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use home::{Home, StagedFile, remove_durably};
use model::{Digest, Event, GrantFile, Manifest, Name, repair_name};
use runtime::Loader;
use runtime::catalog::{Catalog, Described, Offers, Snapshot, Source, Status, Version};
use serde_json::json;
use store::{Actor, AuditEntry, AuditLog};

use super::Changes;
use super::grant_file::{read_grant, stage_grant};
use crate::AdminError;
use crate::fetch::{Fetched, PluginSource};

/// A plugin that compiles, and what installing it would change. Nothing has been written yet.
pub struct Installation {
    pub name: Name,
    pub digest: Digest,
    pub offers: Arc<Offers>,
    pub signed_by: Option<PathBuf>,
    /// The version that it would replace.
    pub old: Option<Described>,
    pub changes: Changes,
    /// The grant as it would stand.
    pub grant: GrantFile,
    grant_before: GrantFile,
    /// Whether that grant was for the old version.
    was_granted: bool,
    bytes: Arc<[u8]>,
    file: PathBuf,
    grant_file: PathBuf,
}

/// How to treat the grant file.
#[derive(Debug, Clone)]
pub struct InstallOptions {
    /// Whether to grant what the plugin newly asks for.
    pub widen: bool,
    pub pin: bool,
    /// The name to list a tool or a prompt under, by the name that the plugin gave it.
    pub aliases: Vec<(String, String)>,
}

impl Installation {
    pub async fn prepare(
        home: &Home,
        loader: &Arc<dyn Loader>,
        name: Name,
        fetched: Fetched,
        options: &InstallOptions,
    ) -> Result<Self> {
        let installed = Catalog::open(home, loader.clone(), Source::Once).await?.complete().await;
        let status = installed.status(&name);
        let file = status.map_or_else(|| home.plugin_file(&name), |status| status.file.clone());
        let grant_file = status.map_or_else(|| home.grant_file(&name), |status| status.grant_file.clone());
        let grant_before = read_grant(&grant_file)?;

        let bytes: Arc<[u8]> = fetched.bytes.into();
        let version = Version::new(home, loader, &name, bytes.clone())?;
        version.executor().await.map_err(|cause| anyhow!(cause))?;
        let offers = version.offers().await.map_err(|cause| anyhow!(cause))?;
        for (declared, alias) in &options.aliases {
            ensure!(
                offers.manifest.has_tool_or_prompt(declared),
                "it has no tool or prompt `{declared}` to give another name"
            );
            ensure!(
                !alias.is_empty() && repair_name(alias) == *alias,
                "{alias:?} cannot be a name: use up to 64 letters, digits, `_` and `-`"
            );
        }

        let old = status.and_then(|status| status.on_disk.clone());
        // A version that nobody granted is no measure of what is new.
        let granted = old.as_ref().filter(|old| grant_file.exists() && grant_before.covers(&old.version.digest));
        let reviewed = granted.map(|old| &*old.offers.manifest);
        let installation = Self {
            grant: grant_for(&grant_before, reviewed, &offers.manifest, &version.digest, options),
            changes: Changes::between(reviewed.unwrap_or(&Manifest::default()), &offers.manifest),
            was_granted: granted.is_some(),
            digest: version.digest.clone(),
            signed_by: fetched.signed_by,
            name,
            offers,
            old,
            grant_before,
            bytes,
            file,
            grant_file,
        };
        installation.check_names(&installed)?;
        Ok(installation)
    }

    pub fn changes_nothing(&self) -> bool {
        let is_installed = self.old.as_ref().is_some_and(|old| old.version.digest == self.digest);
        is_installed && self.was_granted && self.grant == self.grant_before && self.stranded_approvals().is_empty()
    }

    /// What the grant would allow. What it did not allow before is marked `+`, and what it would lose `-`.
    pub fn permissions(&self) -> Vec<String> {
        let before = if self.was_granted { self.grant_before.allow.phrases() } else { Vec::new() };
        let after = self.grant.allow.phrases();
        let kept = after.iter().map(|phrase| format!("{} {phrase}", if before.contains(phrase) { ' ' } else { '+' }));
        kept.chain(before.iter().filter(|phrase| !after.contains(phrase)).map(|phrase| format!("- {phrase}"))).collect()
    }

    /// The `needs_approval` globs that match none of the new file's tools. Each must be replaced or dropped.
    pub fn stranded_approvals(&self) -> Vec<String> {
        self.grant.unmatched_approvals(&self.offers.manifest)
    }

    /// Replaces a `needs_approval` glob, or with an empty `new` drops it.
    pub fn replace_approval(&mut self, old: &str, new: &str) -> Result<()> {
        let globs = &mut self.grant.needs_approval;
        let index = globs.iter().position(|glob| glob.trim() == old);
        let index = index.with_context(|| format!("the grant's `needs_approval` has no {old:?}"))?;
        globs.splice(index..=index, (!new.is_empty()).then(|| new.to_owned()));
        Ok(())
    }

    /// Fails while a `needs_approval` glob is stranded.
    pub fn check_approvals(&self) -> Result<()> {
        self.stranded_approvals()
            .into_iter()
            .next()
            .map_or(Ok(()), |glob| Err(AdminError::StrandedApproval(glob).into()))
    }

    pub async fn complete(
        &self,
        home: &Home,
        loader: &Arc<dyn Loader>,
        audit: &AuditLog,
        by: &Actor,
        from: &PluginSource,
    ) -> Result<()> {
        self.check_approvals()?;
        // Another command may have run while the operator read the changes, so all is checked again under the lock.
        let _one_at_a_time = home.lock_plugins()?;
        let installed = Catalog::open(home, loader.clone(), Source::Once).await?.complete().await;
        self.check_names(&installed)?;
        let old_digest = self.old.as_ref().map(|old| &old.version.digest);
        let on_disk = installed.status(&self.name).and_then(|status| status.on_disk.as_ref());
        if read_grant(&self.grant_file)? != self.grant_before || on_disk.map(|file| &file.version.digest) != old_digest
        {
            return Err(AdminError::ChangedMeanwhile(format!("the plugin {} or its grant", self.name)).into());
        }

        // What can fail for want of room or rights comes first, then the audit row, and then what a host can see.
        let (file, grant) =
            (StagedFile::new(&self.file, &self.bytes, 0o644)?, stage_grant(&self.grant_file, &self.grant)?);
        let metadata = json!({
            "plugin": self.name,
            "version": self.offers.manifest.version,
            "digest": self.digest,
            "replaces": old_digest,
            "source": from.to_string(),
            "signedBy": self.signed_by,
            "allow": self.grant.allow,
        });
        audit.record(AuditEntry::by(by, Event::PluginAdded, None, metadata)).await?;
        // The grant goes first, so that the new version never serves without it.
        grant.put_in_place()?;
        file.put_in_place()
    }

    /// Once granted, a newcomer could win a name that clients know as another plugin's.
    fn check_names(&self, installed: &Snapshot) -> Result<()> {
        let manifest = &self.offers.manifest;
        let listed = |declared: &String| repair_name(self.grant.name_for(declared));
        let tools = manifest
            .tools
            .iter()
            .filter_map(|tool| Some((&tool.name, &installed.tools.get(&listed(&tool.name))?.plugin)));
        let prompts = manifest.prompts.iter();
        let prompts =
            prompts.filter_map(|prompt| Some((&prompt.name, &installed.prompts.get(&listed(&prompt.name))?.plugin)));
        match tools.chain(prompts).find(|(_, owner)| owner.name != self.name) {
            Some((declared, owner)) => {
                Err(AdminError::NameTaken { owner: owner.name.clone(), declared: declared.clone() }.into())
            }
            None => Ok(()),
        }
    }
}

/// Removes the plugin before its grant, so that it never serves without the grant's restrictions.
pub async fn remove(home: &Home, audit: &AuditLog, by: &Actor, status: &Status) -> Result<()> {
    let _one_at_a_time = home.lock_plugins()?;
    if status.file.symlink_metadata().is_err() {
        return Err(AdminError::ChangedMeanwhile(status.file.display().to_string()).into());
    }
    tempfile::tempfile_in(&home.plugins).with_context(|| format!("cannot write to {}", home.plugins.display()))?;
    let digest = status.on_disk.as_ref().map(|file| &file.version.digest);
    let metadata = json!({ "plugin": status.name, "digest": digest, "grant": read_grant(&status.grant_file).ok() });
    audit.record(AuditEntry::by(by, Event::PluginRemoved, None, metadata)).await?;
    remove_durably(&status.file)?;
    remove_durably(&status.grant_file)?;
    // A file whose name is not a valid one never ran, and that name must not be used as a path.
    status.name.parse::<Name>().map_or(Ok(()), |name| home.remove_storage_of_plugin(&name))
}

/// The grant for a new file. `reviewed` is the manifest of the version that the present grant was given to, if any.
fn grant_for(
    before: &GrantFile,
    reviewed: Option<&Manifest>,
    new: &Manifest,
    digest: &Digest,
    options: &InstallOptions,
) -> GrantFile {
    let allow = match reviewed.is_none() && !before.covers(digest) {
        true => before.allow.carried_over_from_unknown(new),
        false => before.allow.carried_over(reviewed, new),
    };
    let mut grant = GrantFile { allow, ..before.clone() };
    if options.widen {
        // What the old version asked for too is left out, so that what the operator withheld from it stays withheld.
        let asked_before = reviewed.map(|old| old.permissions.list()).unwrap_or_default();
        grant
            .allow
            .extend(new.permissions.list().into_iter().filter(|ask| !asked_before.iter().any(|old| old.covers(ask))));
        if reviewed.is_none_or(|old| old.limits != new.limits) {
            grant.limits = grant.limits.or(new.limits);
        }
    }
    // Only permissions that an installed version held with no pin are a decision to trust later versions.
    let stays_unpinned = reviewed.is_some() && before.digest.is_none() && !before.allow.is_empty();
    grant.digest = (options.pin && !stays_unpinned).then(|| digest.clone());
    grant.aliases.extend(options.aliases.iter().cloned());
    grant
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_gains_only_what_is_newly_asked_for_and_a_first_install_is_pinned() {
        let asking = |origins: &[&str]| {
            serde_json::from_value::<Manifest>(json!({ "permissions": { "http": origins } })).unwrap()
        };
        let (digest, new) = (Digest::of(b"new"), asking(&["a.example", "b.example"]));
        let parse = |text: &str| GrantFile::parse(&text.replace("PIN", &format!("digest = '{digest}'\n"))).unwrap();
        let (both, only_b) = ("PIN allow.http = ['a.example', 'b.example']", "PIN allow.http = ['b.example']");
        let cases: [(&str, Option<&[&str]>, bool, &str); 7] = [
            ("", None, true, both),
            ("", None, false, "PIN"),
            ("allow.http = ['a.example']", None, true, both),
            ("allow.http = ['a.example']", Some(&["a.example"]), true, "allow.http = ['a.example', 'b.example']"),
            ("PIN", Some(&["a.example"]), true, only_b),
            ("PIN allow.http = ['gone.example']", Some(&["a.example", "gone.example"]), true, only_b),
            ("PIN", Some(&["*.example"]), true, "PIN"),
        ];
        for (before, reviewed, widen, after) in cases {
            let options = InstallOptions { widen, pin: true, aliases: Vec::new() };
            assert_eq!(
                grant_for(&parse(before), reviewed.map(asking).as_ref(), &new, &digest, &options),
                parse(after),
                "{before}"
            );
        }
    }
}

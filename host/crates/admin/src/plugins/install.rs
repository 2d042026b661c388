//! Adds, upgrades and removes a plugin's two files, in the order that keeps a running host serving.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use home::{Home, StagedFile, remove_durably};
use model::{Digest, Event, GrantFile, Manifest, Name, Permission, repair_name};
use runtime::Loaders;
use runtime::catalog::{Catalog, Described, Kind, Naming, Offers, Snapshot, Source, Status};
use serde_json::json;
use store::{Actor, AuditEntry, AuditLog};

use url::Url;

use super::Changes;
use super::candidate::Candidate;
use super::grant_file::{read_grant, stage_grant};
use super::previous::{self, Previous};
use crate::AdminError;
use crate::fetch::{Fetched, PluginSource};

/// The option that tells a driver where its document came from, so that it can resolve relative addresses.
pub const DOCUMENT_URL: &str = "document_url";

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
    /// The old version's file, if it has another name, as when JSON replaces YAML.
    replaced_file: Option<PathBuf>,
    grant_file: PathBuf,
}

/// How to treat the grant file.
#[derive(Debug, Clone, Default)]
pub struct InstallOptions {
    /// Whether to grant what the plugin newly asks for.
    pub widen: bool,
    pub pin: bool,
    /// The name to list a tool or a prompt under, by the name that the plugin gave it.
    pub aliases: Vec<(String, String)>,
    /// Globs over the tools to serve, in place of the grant's. Without any, the grant's stay.
    pub only: Vec<String>,
    pub read_only: bool,
    /// For a document whose file's name does not say which driver it needs.
    pub driver: Option<Name>,
    /// For a document's driver. An empty value takes the option out.
    pub driver_options: Vec<(String, String)>,
    /// The URLs that the operator typed. If a document's requests go to one, its address is granted, a private one too.
    pub typed_urls: Vec<Url>,
}

impl Installation {
    /// `file_name` is what the file is called where it comes from, which helps to tell its kind.
    pub async fn prepare(
        home: &Home,
        loaders: &Loaders,
        name: Name,
        (file_name, fetched): (&str, Fetched),
        options: &InstallOptions,
    ) -> Result<Self> {
        let installed = Catalog::open(home, loaders, Source::Once).await?.complete().await;
        let status = installed.status(&name);
        let grant_file = status.map_or_else(|| home.grant_file(&name), |status| status.grant_file.clone());
        let grant_before = read_grant(&grant_file)?;
        let mut driver_options = grant_before.options.clone();
        driver_options.extend(options.driver_options.iter().cloned());
        driver_options.retain(|_, value| !value.is_empty());

        let (bytes, driver): (Arc<[u8]>, _) = (fetched.bytes.into(), options.driver.as_ref());
        let candidate = Candidate {
            home,
            loaders,
            installed: &installed,
            name: &name,
            file_name,
            bytes: &bytes,
            driver,
            options: &driver_options,
        };
        let (Described { version, offers }, kind, installed_name) = candidate.read().await?;
        let (file, replaced_file) = place_of(home, loaders, status, &kind, &installed_name)?;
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
        let reviewed = granted.map(|old| Naming { offers: &old.offers, grant: &grant_before }.served_manifest());
        let chosen = with_chosen_tools(&grant_before, options);
        let served = Naming { offers: &offers, grant: &chosen }.served_manifest();
        let mut grant = grant_for(&grant_before, reviewed.as_ref(), &served, &version.digest, options);
        if let Kind::Document { .. } = kind {
            grant.options = driver_options;
            fit_to_document(&mut grant, options).await;
        } else {
            let given = options.driver_options.iter().find(|(key, _)| key != DOCUMENT_URL);
            ensure!(given.is_none(), "it is no document, so it takes no options. Leave them out");
        }
        let naming = Naming { offers: &offers, grant: &grant };
        if let Some(glob) = naming.unmatched(&options.only).first() {
            bail!("{glob:?} matches none of its tools. Write a tool's name, or a label such as tag:NAME or method:GET");
        }
        let installation = Self {
            changes: Changes::between(&reviewed.unwrap_or_default(), &served),
            grant,
            was_granted: granted.is_some(),
            digest: version.digest.clone(),
            signed_by: fetched.signed_by,
            name,
            offers,
            old,
            grant_before,
            bytes,
            file,
            replaced_file,
            grant_file,
        };
        installation.check_names(&installed)?;
        Ok(installation)
    }

    pub fn naming(&self) -> Naming<'_> {
        Naming { offers: &self.offers, grant: &self.grant }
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
        self.naming().unmatched_approvals()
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
        loaders: &Loaders,
        audit: &AuditLog,
        by: &Actor,
        from: &PluginSource,
    ) -> Result<()> {
        self.check_approvals()?;
        // Another command may have run while the operator read the changes, so all is checked again under the lock.
        let _one_at_a_time = home.lock_plugins()?;
        let installed = Catalog::open(home, loaders, Source::Once).await?.complete().await;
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
        let old_file = self.replaced_file.as_ref().unwrap_or(&self.file);
        let previous = Previous::stage(home, &self.name, (old_file, &self.grant_file), &self.digest)?;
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
        previous.map_or_else(|| previous::forget(home, &self.name), Previous::keep)?;
        // The grant goes first, so that the new version never serves without it.
        grant.put_in_place()?;
        file.put_in_place()?;
        self.replaced_file.iter().try_for_each(|old| remove_durably(old))
    }

    /// Once granted, a newcomer could win a name that clients know as another plugin's.
    fn check_names(&self, installed: &Snapshot) -> Result<()> {
        let manifest = &self.offers.manifest;
        let listed = |declared: &String| self.naming().listed_name(declared);
        let tools = manifest
            .tools
            .iter()
            .filter(|tool| self.naming().keeps(tool))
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
    let Ok(name) = status.name.parse::<Name>() else { return Ok(()) };
    previous::forget(home, &name)?;
    home.remove_storage_of_plugin(&name)
}

/// The file to write, and the old version's if that is another. A plugin keeps its kind, so that no file takes over the
/// grant and the connections of a different thing that happens to have its name.
fn place_of(
    home: &Home,
    loaders: &Loaders,
    old: Option<&Status>,
    kind: &Kind,
    file_name: &str,
) -> Result<(PathBuf, Option<PathBuf>)> {
    let Some(Status { file: old_file, name, .. }) = old else { return Ok((home.plugins.join(file_name), None)) };
    ensure!(
        loaders.identify_named(old_file).1 == *kind,
        "the name {name} is taken by another kind of plugin, {}. Choose another with --name",
        old_file.display()
    );
    let new_file = home.plugins.join(file_name);
    let is_yaml = |file: &PathBuf| file.extension().is_some_and(|last| last.to_string_lossy().starts_with(['y', 'Y']));
    Ok(if is_yaml(old_file) == is_yaml(&new_file) {
        (old_file.clone(), None)
    } else {
        (new_file, Some(old_file.clone()))
    })
}

/// Has the host itself hold a read-only document to safe methods, and grants the addresses that the operator typed.
async fn fit_to_document(grant: &mut GrantFile, options: &InstallOptions) {
    if grant.read_only {
        grant.allow.narrow_to_reading();
    }
    for url in options.typed_urls.iter().filter(|_| options.widen) {
        let leads_there =
            |held: &Permission| matches!(held, Permission::Http(requests) if requests.origin().matches(url));
        if grant.allow.list().iter().any(leads_there) {
            grant.allow.extend(egress::private_addresses_of(url).await.into_iter().map(Permission::Address));
        }
    }
}

/// A grant with the options that name and choose its tools.
fn with_chosen_tools(before: &GrantFile, options: &InstallOptions) -> GrantFile {
    let mut grant = before.clone();
    grant.aliases.extend(options.aliases.iter().cloned());
    grant.read_only |= options.read_only;
    if !options.only.is_empty() {
        grant.only.clone_from(&options.only);
    }
    grant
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
    let mut grant = GrantFile { allow, ..with_chosen_tools(before, options) };
    if options.widen {
        // What the old version asked for too is left out, so that what the operator withheld from it stays withheld.
        let asked_before = reviewed.map(|old| old.permissions.list()).unwrap_or_default();
        let asks = new.permissions.list().into_iter().filter(|ask| !asked_before.iter().any(|old| old.covers(ask)));
        // An API that has moved would otherwise get all of its new place, where it had only a part of the old.
        let was_narrowed = asked_before.iter().any(|ask| is_partly_granted(ask, before));
        grant.allow.extend(asks.filter(|ask| !(was_narrowed && matches!(ask, Permission::Http(_)))));
        if reviewed.is_none_or(|old| old.limits != new.limits) {
            grant.limits = grant.limits.or(new.limits);
        }
    }
    // Only permissions that an installed version held with no pin are a decision to trust later versions.
    let stays_unpinned = reviewed.is_some() && before.digest.is_none() && !before.allow.is_empty();
    grant.digest = (options.pin && !stays_unpinned).then(|| digest.clone());
    grant
}

/// Whether the operator has kept a request for HTTP to some of its methods or paths.
fn is_partly_granted(ask: &Permission, grant: &GrantFile) -> bool {
    let Permission::Http(requests) = ask else { return false };
    let whole = Permission::Http(if grant.read_only { requests.clone().for_reading() } else { requests.clone() });
    let held = grant.allow.list();
    held.iter().any(|held| ask.covers(held)) && !held.iter().any(|held| held.covers(&whole))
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
        let cases: [(&str, Option<&[&str]>, bool, &str); 8] = [
            ("", None, true, both),
            ("", None, false, "PIN"),
            ("allow.http = ['a.example']", None, true, both),
            ("allow.http = ['a.example']", Some(&["a.example"]), true, "allow.http = ['a.example', 'b.example']"),
            ("PIN", Some(&["a.example"]), true, only_b),
            ("PIN allow.http = ['gone.example']", Some(&["a.example", "gone.example"]), true, only_b),
            ("PIN", Some(&["*.example"]), true, "PIN"),
            ("PIN allow.http = ['GET https://old.example/orders/**']", Some(&["old.example"]), true, "PIN"),
        ];
        for (before, reviewed, widen, after) in cases {
            let options = InstallOptions { widen, pin: true, ..InstallOptions::default() };
            assert_eq!(
                grant_for(&parse(before), reviewed.map(asking).as_ref(), &new, &digest, &options),
                parse(after),
                "{before}"
            );
        }
    }
}

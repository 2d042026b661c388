//! Grants permissions to a plugin, and takes them back.

use anyhow::{Context, Result};
use home::Home;
use model::{Digest, Event, GrantFile, Granted, LimitOverrides, Manifest, Permission};
use runtime::catalog::{Described, Naming, Status};
use serde_json::json;
use store::{Actor, AuditEntry, AuditLog};

use super::Changes;
use super::grant_file::{read_grant, stage_grant};
use crate::AdminError;

/// What to grant.
pub struct Granting {
    /// Empty for all that the plugin asks for.
    pub only: Vec<Permission>,
    /// Whether the grant is to hold for any later file of this name too.
    pub unpins: bool,
    /// Whether the operator has seen [`unpinned_changes`], and accepts the file.
    pub accepts_file: bool,
}

/// What the file on disk offers and asks for, if granting this would hand it a grant that is pinned to another file.
pub fn unpinned_changes(status: &Status, granting: &Granting) -> Result<Option<Changes>> {
    let Described { version, offers } = on_disk(status)?;
    let takes_over = granting.moves_pin() && !read_grant(&status.grant_file)?.covers(&version.digest);
    Ok(takes_over.then(|| Changes::between(&Manifest::default(), &offers.manifest)))
}

/// Gives the grant as it then stands.
pub async fn grant(
    home: &Home,
    audit: &AuditLog,
    by: &Actor,
    status: &Status,
    mut granting: Granting,
) -> Result<GrantFile> {
    for permission in &mut granting.only {
        if let Permission::Folder { path: Some(path), access, .. } = permission {
            let absolute = std::path::absolute(&*path)?;
            let (granted, base) = runtime::checked_folder_path(home, &absolute, *access)?;
            *path = granted.with_base(base);
        }
    }
    let Described { version, offers } = on_disk(status)?;
    let widen = |grant| {
        let served = Naming { offers, grant: &grant }.served_manifest();
        granted(grant, &granting, &version.digest, &served)
            .ok_or_else(|| AdminError::FileNotPinned(status.name.clone()))
    };
    change(home, audit, by, status, Event::PluginGranted, widen).await
}

/// Makes the plugin's connections personal, or the tenant's again. No connection is removed.
pub async fn set_personal(
    home: &Home,
    audit: &AuditLog,
    by: &Actor,
    status: &Status,
    personal: bool,
) -> Result<GrantFile> {
    let takes_connection = || anyhow::Ok(on_disk(status)?.offers.manifest.connection.is_some());
    anyhow::ensure!(!personal || takes_connection()?, "{} takes no connection, so none can be personal", status.name);
    let event = if personal { Event::PluginGranted } else { Event::PluginRevoked };
    change(home, audit, by, status, event, |grant| Ok(GrantFile { personal, ..grant })).await
}

/// Takes back these permissions, or with none the whole grant. Gives the grant as it then stands.
pub async fn revoke(
    home: &Home,
    audit: &AuditLog,
    by: &Actor,
    status: &Status,
    only: &[Permission],
) -> Result<GrantFile> {
    let narrow = |mut grant: GrantFile| {
        if only.is_empty() {
            (grant.allow, grant.limits) = (Granted::default(), LimitOverrides::default());
        }
        if let Some(absent) = only.iter().find(|permission| !grant.allow.clone().remove(permission)) {
            return Err(AdminError::NotGranted { plugin: status.name.clone(), permission: absent.to_string() });
        }
        only.iter().for_each(|permission| _ = grant.allow.remove(permission));
        Ok(grant)
    };
    change(home, audit, by, status, Event::PluginRevoked, narrow).await
}

async fn change(
    home: &Home,
    audit: &AuditLog,
    by: &Actor,
    status: &Status,
    event: Event,
    edit: impl FnOnce(GrantFile) -> Result<GrantFile, AdminError>,
) -> Result<GrantFile> {
    let _one_at_a_time = home.lock_plugins()?;
    if status.file.symlink_metadata().is_err() {
        return Err(AdminError::ChangedMeanwhile(status.file.display().to_string()).into());
    }
    let grant = edit(read_grant(&status.grant_file)?)?;
    let staged = stage_grant(&status.grant_file, &grant)?;
    let mut metadata = json!({ "plugin": status.name, "digest": grant.digest, "allow": grant.allow });
    if grant.personal {
        metadata["personal"] = true.into();
    }
    audit.record(AuditEntry::by(by, event, None, metadata)).await?;
    staged.put_in_place()?;
    Ok(grant)
}

impl Granting {
    /// A grant of named permissions says nothing about which file is trusted.
    fn moves_pin(&self) -> bool {
        self.only.is_empty() || self.unpins
    }
}

/// The grant afterwards, for the file with this digest and manifest. None if the file must be accepted first.
fn granted(mut grant: GrantFile, granting: &Granting, digest: &Digest, manifest: &Manifest) -> Option<GrantFile> {
    let is_first = grant.digest.is_none() && grant.allow.is_empty();
    if granting.moves_pin() && !grant.covers(digest) {
        grant.allow = granting.accepts_file.then(|| grant.allow.carried_over_from_unknown(manifest))?;
    }
    if granting.moves_pin() || is_first {
        grant.digest = (!granting.unpins).then(|| digest.clone());
    }
    grant.allow.extend(granting.only.clone());
    Some(if granting.only.is_empty() { grant.with_all_asked(manifest) } else { grant })
}

fn on_disk(status: &Status) -> Result<&Described> {
    let problem = status.problem.as_deref().unwrap_or_default();
    status.on_disk.as_ref().with_context(|| format!("{} cannot be loaded: {problem}", status.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_grant_that_the_operator_accepts_moves_a_pin() {
        let (this, other) = (Digest::of(b"this"), Digest::of(b"other"));
        let manifest = serde_json::from_value(json!({ "permissions": { "http": ["new.example"] } })).unwrap();
        let parse = |text: &str| {
            GrantFile::parse(
                &text
                    .replace("THIS", &format!("digest = '{this}'\n"))
                    .replace("OTHER", &format!("digest = '{other}'\n")),
            )
            .unwrap()
        };
        let (old, narrow) = ("OTHER allow.http = ['old.example']", vec![Permission::Approval]);
        let cases = [
            ("", vec![], false, false, Some("THIS allow.http = ['new.example']")),
            ("", narrow.clone(), false, false, Some("THIS allow.approval = true")),
            ("allow.env = ['A']", narrow.clone(), false, false, Some("allow = { env = ['A'], approval = true }")),
            ("THIS", vec![], true, false, Some("allow.http = ['new.example']")),
            (old, vec![], false, false, None),
            (old, narrow.clone(), true, false, None),
            (old, vec![], false, true, Some("THIS allow.http = ['new.example']")),
            (old, narrow, false, true, Some("OTHER allow = { http = ['old.example'], approval = true }")),
        ];
        for (before, only, unpins, accepts_file, after) in cases {
            let granting = Granting { only, unpins, accepts_file };
            assert_eq!(granted(parse(before), &granting, &this, &manifest), after.map(parse), "{before}");
        }
    }
}

//! Keeps the file and the grant that the last `add` replaced, and returns to them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use home::{Home, StagedFile, create_private_dir, read_text, remove_durably, remove_folder, write_atomically};
use model::{Digest, Event, GrantFile, Name};
use runtime::catalog::Status;
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Actor, AuditEntry, AuditLog};

use super::grant_file::{read_grant, rewritten};

const RECORD: &str = "record.json";

/// A plugin's two files as they are now, ready to become its previous version.
pub(super) struct Previous {
    folder: PathBuf,
    /// The plugin's file under its digest, and then the record that names it.
    staged: Vec<StagedFile>,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
struct Record {
    file_name: PathBuf,
    digest: Digest,
    /// The grant file's text, if there was one.
    grant: Option<String>,
    /// The digest of the file that took its place. Once another is installed by hand, the record no longer applies.
    replaced_by: Digest,
}

impl Previous {
    /// Copies the files that are about to be replaced. Gives none for a first installation.
    pub fn stage(
        home: &Home,
        name: &Name,
        (file, grant_file): (&Path, &Path),
        replaced_by: &Digest,
    ) -> Result<Option<Self>> {
        if !file.is_file() {
            return Ok(None);
        }
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let (folder, digest) = (folder_of(home, name), Digest::of(&bytes));
        let record = Record {
            file_name: file.file_name().unwrap_or_default().into(),
            digest: digest.clone(),
            grant: read_text(grant_file)?,
            replaced_by: replaced_by.clone(),
        };
        create_private_dir(&folder)?;
        let staged = vec![
            StagedFile::new(&folder.join(digest.hex()), &bytes, 0o600)?,
            StagedFile::new(&folder.join(RECORD), &serde_json::to_vec(&record)?, 0o600)?,
        ];
        Ok(Some(Self { folder, staged, digest }))
    }

    /// Makes these the previous version, in place of any older one.
    pub fn keep(self) -> Result<()> {
        self.staged.into_iter().try_for_each(StagedFile::put_in_place)?;
        let mut files = self.folder.read_dir()?.flatten().map(|entry| entry.path());
        files.try_for_each(|file| match file.ends_with(RECORD) || file.ends_with(self.digest.hex()) {
            true => Ok(()),
            false => remove_durably(&file),
        })
    }
}

pub(super) fn forget(home: &Home, name: &Name) -> Result<()> {
    remove_folder(&folder_of(home, name))
}

/// Swaps a plugin's files with its previous ones. Gives the digest and the grant that it has now.
pub async fn roll_back(home: &Home, audit: &AuditLog, by: &Actor, status: &Status) -> Result<(Digest, GrantFile)> {
    let _one_at_a_time = home.lock_plugins()?;
    let name: Name = status.name.parse()?;
    let folder = folder_of(home, &name);
    let record = read_text(&folder.join(RECORD))?;
    let record = record.with_context(|| format!("{name} has no earlier version: no `plugin add` has replaced it"))?;
    let damaged =
        || format!("the earlier version of {name} in {} is damaged. Add it from its source", folder.display());
    let mut record: Record = serde_json::from_str(&record).with_context(damaged)?;
    let bytes = std::fs::read(folder.join(record.digest.hex())).ok().filter(|bytes| Digest::of(bytes) == record.digest);
    let bytes = bytes.with_context(damaged)?;
    let mut grant = GrantFile::parse(record.grant.as_deref().unwrap_or_default()).with_context(damaged)?;
    // Connections stay personal, or every user would call with the tenant's.
    let unknown = || {
        format!(
            "nothing was changed, since it is not known whether the connections to {name} are personal. Mend its grant file"
        )
    };
    if !grant.personal && read_grant(&status.grant_file).with_context(unknown)?.personal {
        let personal = GrantFile { personal: true, ..grant.clone() };
        record.grant = Some(rewritten(record.grant.as_deref().unwrap_or_default(), &grant, &personal)?);
        grant = personal;
    }
    let file = status.file.with_file_name(record.file_name.file_name().with_context(damaged)?);
    let present = std::fs::read(&status.file).with_context(|| format!("cannot read {}", status.file.display()))?;
    ensure!(
        Digest::of(&present) == record.replaced_by,
        "{} has been replaced since the last `plugin add`. Add the version that you want",
        status.file.display()
    );

    // Writing to what a link leads to keeps the link.
    let grant_file = status.grant_file.canonicalize().unwrap_or_else(|_| status.grant_file.clone());
    let previous = Previous::stage(home, &name, (&status.file, &grant_file), &record.digest)?;
    let staged = StagedFile::new(&file, &bytes, 0o644)?;
    let mut metadata =
        json!({ "plugin": name, "digest": record.digest, "replaces": record.replaced_by, "allow": grant.allow });
    if grant.personal {
        metadata["personal"] = true.into();
    }
    audit.record(AuditEntry::by(by, Event::PluginRolledBack, None, metadata)).await?;
    let restore_grant = || match &record.grant {
        Some(text) => write_atomically(&grant_file, text.as_bytes(), 0o644),
        None => remove_durably(&status.grant_file),
    };
    // A grant with no pin goes last, since it would apply to the version that is leaving.
    if grant.digest.is_some() {
        restore_grant().and_then(|()| staged.put_in_place())?;
    } else {
        staged.put_in_place().and_then(|()| restore_grant())?;
    }
    if file != status.file {
        remove_durably(&status.file)?;
    }
    previous.map(Previous::keep).transpose()?;
    Ok((record.digest, grant))
}

fn folder_of(home: &Home, name: &Name) -> PathBuf {
    home.root.join("previous").join(&**name)
}

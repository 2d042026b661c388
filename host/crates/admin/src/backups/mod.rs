//! Backs a home up, restores it, and moves its database to PostgreSQL.

mod files;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use home::{Home, create_private_dir, read_text, write_atomically};
use jiff::Timestamp;
use model::Event;
use runtime::Loaders;
use serde_json::json;
use store::{Actor, AuditEntry, Backup, CopyTarget, MasterKey, Store, UseLock};

use self::files::HomeFiles;

/// What a restore did.
pub struct Restored {
    /// False for a backup that holds only the database.
    pub had_files: bool,
    /// The folder with all that the restore replaced, if it replaced anything.
    pub kept_in: Option<PathBuf>,
}

/// Writes one file with the database, the plugins, their grants and the settings. Gives the settings that it left out.
pub async fn back_up(home: &Home, store: &Store, loaders: &Loaders, by: &Actor, file: &Path) -> Result<Vec<String>> {
    let file = std::path::absolute(file)?;
    ensure!(!file.exists(), "{} exists already. Name a new file", file.display());
    let (settings, left_out) = settings::without_private(&read_text(&home.settings_file())?.unwrap_or_default())?;
    let files = {
        let _no_changes = home.plugins.exists().then(|| home.lock_plugins()).transpose()?;
        HomeFiles { settings, plugins: files::read_plugins(home, loaders)? }
    };
    let _room = store.release_disk_reserve();
    store.audit.record(AuditEntry::by(by, Event::DatabaseBackedUp, None, json!({}))).await?;
    store.write_backup(&file, &files.pack()).await.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(left_out)
}

/// Makes a backup this home's database, plugins, grants and settings. Nothing changes until the backup has been checked,
/// and what it replaces is kept. `old_key` is for a backup from before the master key was rotated.
pub async fn restore(
    home: &Home,
    loaders: &Loaders,
    by: &Actor,
    file: &Path,
    old_key: Option<MasterKey>,
) -> Result<Restored> {
    let _one_at_a_time = home.lock()?;
    let is_sqlite = home.settings.database_url.is_none();
    let _alone = (is_sqlite && home.exists()).then(|| UseLock::exclusive(home)).transpose()?;
    let backup =
        Backup::open(home, file, old_key).await.with_context(|| format!("cannot restore {}", file.display()))?;
    let files = backup.files.as_deref().map(HomeFiles::unpack).transpose()?;
    let present_settings = read_text(&home.settings_file())?;
    let settings = files.as_ref().map(|files| settings::with_private(&files.settings, present_settings.as_deref()));
    let settings = settings.transpose()?;
    let target = match &home.settings.database_url {
        Some(url) => Some(CopyTarget::open(url).await?),
        None => None,
    };
    backup.store.audit.record(AuditEntry::by(by, Event::DatabaseRestored, None, json!({}))).await?;

    let kept = home.root.join(format!("before-restore-{}", Timestamp::now().as_millisecond()));
    // The files go first. If this is cut short, the old database is still there, and the command can be run again.
    if let (Some(files), Some(settings)) = (&files, settings) {
        let _no_changes = home.lock_plugins()?;
        let replaced = files::read_plugins(home, loaders)?;
        if !replaced.is_empty() {
            files::replace_plugins(&kept.join("plugins"), &[], &replaced)?;
        }
        if let Some(text) = present_settings {
            create_private_dir(&kept)?;
            write_atomically(&kept.join("mortise.toml"), text.as_bytes(), 0o600)?;
        }
        files::replace_plugins(&home.plugins, &replaced, &files.plugins)?;
        write_atomically(&home.settings_file(), settings.as_bytes(), 0o600)?;
    }
    // The backup does not know the ids of later tenants, so it could give one of them to another tenant.
    home.clear_storage()?;
    match target {
        Some(target) => backup.copy_into(target).await?,
        None => {
            for file in Backup::replaced_files(home) {
                create_private_dir(&kept)?;
                std::fs::rename(&file, kept.join(file.file_name().unwrap_or_default()))?;
            }
            backup.put_in_place(home).await?;
        }
    }
    Ok(Restored { had_files: files.is_some(), kept_in: kept.exists().then_some(kept) })
}

/// Finishes the restoring of a backup that was copied into the home by hand. Without this, a home that has no plugins
/// would get the stock ones, with grants that its operator may have revoked.
pub(crate) async fn unpack_copied_backup(home: &Home, store: &Store, loaders: &Loaders) -> Result<()> {
    let Some(files) = store.backup_files().await? else { return Ok(()) };
    let files = HomeFiles::unpack(&files)?;
    if !home.plugins.exists() {
        files::replace_plugins(&home.plugins, &[], &files.plugins)?;
    }
    ensure!(
        files::grants(&files::read_plugins(home, loaders)?) == files::grants(&files.plugins),
        "the database is a backup, and its grants differ from those in {}, which may allow what was revoked. Move that \
         folder away and run this again, to get the backup's plugins and grants. You can put yours back afterwards",
        home.plugins.display()
    );
    if !files.settings.is_empty() && !home.settings_file().exists() {
        write_atomically(&home.settings_file(), files.settings.as_bytes(), 0o600)?;
        store.drop_backup_files().await?;
        anyhow::bail!("the backup's settings are now in {}. Run this again, with them", home.settings_file().display());
    }
    store.drop_backup_files().await
}

/// Copies the database into an empty PostgreSQL database, and marks this one as moved. Gives the number of rows.
pub async fn move_to_postgres(store: &Store, by: &Actor, url: &str) -> Result<u64> {
    store.use_alone()?;
    let target = CopyTarget::open(url).await?;
    store.audit.record(AuditEntry::by(by, Event::DatabaseCopied, None, json!({}))).await?;
    store.move_to(target).await
}

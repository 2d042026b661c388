//! A backup: one SQLite file with the whole database, and one more table for the home's other files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use home::Home;
use sqlx::{AnyPool, Executor};
use tempfile::TempPath;

use crate::database::Database;
use crate::pool::{self, Location};
use crate::{CopyTarget, Migrating, Store, copy, migrations, sqlite_file};

/// A file of the home's, by its path in a home with the default layout.
#[derive(Debug, Clone, PartialEq)]
pub struct BackupFile {
    pub name: String,
    pub contents: Vec<u8>,
}

/// A private copy of a backup, checked and brought up to date. The home is not touched until it is put in place.
pub struct Backup {
    pub store: Arc<Store>,
    /// None for a backup that holds only the database.
    pub files: Option<Vec<BackupFile>>,
    copy: TempPath,
}

impl Store {
    /// Writes a backup of one moment while hosts run. The file appears only once it is whole.
    pub async fn write_backup(&self, file: &Path, files: &[BackupFile]) -> Result<()> {
        let partial = match self.is_postgres() {
            true => sqlite_file::temporary_beside(file)?,
            false => sqlite_file::copy_beside(&self.database.pool, file).await?,
        };
        let location = Location::Sqlite(partial.to_path_buf());
        let target = pool::connect(&location).await?;
        if self.is_postgres() {
            migrations::migrate(&target, &location, Migrating::Always).await?;
            copy::all_rows(&self.database, &target).await?;
        }
        let mut write = target.begin().await?;
        write.execute("CREATE TABLE backup_files (name TEXT PRIMARY KEY, contents BLOB NOT NULL)").await?;
        for BackupFile { name, contents } in files {
            let insert = sqlx::query("INSERT INTO backup_files (name, contents) VALUES ($1, $2)");
            insert.bind(name).bind(contents).execute(&mut *write).await?;
        }
        write.commit().await?;
        target.close().await;
        partial.persist_noclobber(file)?;
        Ok(home::sync_parent(file)?)
    }

    /// The files in a database that is a backup which someone has copied into place by hand.
    pub async fn backup_files(&self) -> Result<Option<Vec<BackupFile>>> {
        let pool = &self.database.pool;
        let find = sqlx::query("SELECT name FROM sqlite_schema WHERE name = 'backup_files'");
        if self.is_postgres() || find.fetch_optional(pool).await?.is_none() {
            return Ok(None);
        }
        let rows = sqlx::query_as("SELECT name, contents FROM backup_files").fetch_all(pool).await?;
        Ok(Some(rows.into_iter().map(|(name, contents)| BackupFile { name, contents }).collect()))
    }

    pub async fn drop_backup_files(&self) -> Result<()> {
        self.database
            .pool
            .execute("DROP TABLE IF EXISTS backup_files; PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            .await?;
        Ok(())
    }
}

impl Backup {
    /// Fails unless the file is a sound backup that `old_key`, or else this home's master key, opens. The caller holds
    /// the home's lock.
    pub async fn open(home: &Home, file: &Path, old_key: Option<crate::MasterKey>) -> Result<Self> {
        if file.canonicalize().is_ok_and(|file| home.database_file().canonicalize().is_ok_and(|own| own == file)) {
            // The home's own file, as after a move, has a log if the last command on it was refused or killed.
            sqlite_file::take_in_log(&home.database_file()).await?;
        }
        ensure!(
            !sqlite_file::has_log(file),
            "it is not a backup, but a database with changes in a log beside it. Make one: mortise db backup FILE"
        );
        let copy = sqlite_file::temporary_beside(&home.database_file())?;
        std::io::copy(&mut std::fs::File::open(file)?, &mut std::fs::File::create(&copy)?)?;
        let location = Location::Sqlite(copy.to_path_buf());
        let pool = pool::connect(&location).await?;
        ensure!(is_sound(&pool).await, "it is not a backup of Mortise's, or it is damaged");
        migrations::migrate(&pool, &location, Migrating::Always).await?;
        pool.execute("UPDATE revision SET moved_to = NULL").await?;
        crate::master_key::adopt_backup(home, &pool, old_key).await?;
        let store = Store::of(Database::unlock(home, location, pool, None).await?);
        let files = store.backup_files().await?;
        store.drop_backup_files().await?;
        Ok(Self { store, files, copy })
    }

    /// The files of the home's present SQLite database.
    pub fn replaced_files(home: &Home) -> Vec<PathBuf> {
        let file = home.database_file();
        sqlite_file::companions(&file).into_iter().chain([file]).filter(|file| file.exists()).collect()
    }

    /// Makes this the home's SQLite database. The caller has moved [`Backup::replaced_files`] away.
    pub async fn put_in_place(self, home: &Home) -> Result<()> {
        self.store.close().await;
        self.copy.persist_noclobber(home.database_file()).context("cannot put the database in place")?;
        Ok(home::sync_parent(&home.database_file())?)
    }

    pub async fn copy_into(self, target: CopyTarget) -> Result<()> {
        let copied = target.fill(&self.store.database).await;
        self.store.close().await;
        copied.map(drop)
    }
}

/// Leaves the file without a log, as a backup is, and looks for damage and for a key to its data.
async fn is_sound(pool: &AnyPool) -> bool {
    let check = async {
        pool.execute("PRAGMA journal_mode = DELETE").await?;
        sqlx::query("SELECT name FROM data_keys").fetch_one(pool).await?;
        sqlx::query_scalar::<_, String>("PRAGMA integrity_check").fetch_one(pool).await
    };
    check.await.is_ok_and(|verdict| verdict == "ok")
}

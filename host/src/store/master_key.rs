//! The master key only wraps the data key, so changing it rewrites no data. The database holds one wrapped copy for
//! each master key that opens it, and a rotation adds before it removes, so no moment of it can lock anyone out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use sqlx::AnyPool;

use super::database::Kind;
use super::keyring::{Cipher, random};
use super::{Actor, Store, new_id, now};
use crate::config::{Home, read_text, write_atomically};

const VARIABLE: &str = "MORTISE_MASTER_KEY";
const CONTEXT: &[u8] = b"root";

/// What is left for the operator to do after a rotation.
pub enum Rotation {
    /// The file holds the new key, and the old one opens only backups.
    Done { old_key_file: PathBuf },
    /// The file holds the new key. Both open the database until the old one is retired.
    Shared { old_key_file: PathBuf },
    /// As `Shared`, but the key came from the variable, so the operator must put this one there.
    InVariable { new_key: String },
}

struct MasterKey([u8; 32]);

/// The data key, and the row that it was unwrapped from.
pub(super) struct Unwrapped {
    row: String,
    pub data_key: Vec<u8>,
}

impl Store {
    pub async fn rotate_master_key(&self, by: &Actor, home: &Home) -> Result<Rotation> {
        let _one_at_a_time = home.lock()?;
        let (old, new) = (MasterKey::read(home)?.with_context(|| missing(home))?, MasterKey(random()));
        let data_key = old.unwrap_from(home, &self.pool).await?.data_key;
        let insert = sqlx::query("INSERT INTO data_keys VALUES ($1, $2)").bind(new_id());
        insert.bind(new.wrap(&data_key)).execute(&self.pool).await?;
        self.record_change(by, "master_key.added", None, json!({})).await?;
        if from_variable().is_some() {
            return Ok(Rotation::InVariable { new_key: hex::encode(new.0) });
        }
        let old_key_file = home.root.join(format!("master.key.{}.old", now()));
        old.write(&old_key_file)?;
        self.flush().await?;
        new.write(&home.master_key_file())?;
        if self.kind == Kind::Postgres {
            return Ok(Rotation::Shared { old_key_file });
        }
        self.retire_master_keys(by, home).await?;
        Ok(Rotation::Done { old_key_file })
    }

    /// Leaves only the master key that this home has. Gives the number of others.
    pub async fn retire_master_keys(&self, by: &Actor, home: &Home) -> Result<u64> {
        let kept = MasterKey::read(home)?.with_context(|| missing(home))?.unwrap_from(home, &self.pool).await?.row;
        let mut change = self.begin_change().await?;
        if self.kind == Kind::Sqlite {
            sqlx::query("PRAGMA secure_delete = ON").execute(&mut *change).await?;
        }
        let delete = sqlx::query("DELETE FROM data_keys WHERE name <> $1").bind(&kept);
        let retired = delete.execute(&mut *change).await?.rows_affected();
        let is_left = sqlx::query("SELECT name FROM data_keys").fetch_optional(&mut *change).await?.is_some();
        ensure!(is_left, "this master key has just been retired elsewhere");
        self.commit_change(change).await?;
        self.record_change(by, "master_key.retired", None, json!({ "keys": retired })).await?;
        if self.kind == Kind::Postgres {
            // A deleted row stays in the table's file until then.
            sqlx::raw_sql("VACUUM FULL data_keys").execute(&self.pool).await?;
        }
        self.flush().await?;
        Ok(retired)
    }

    /// Puts SQLite's commits on the disk, whatever `audit.durability` says, and empties its log of old pages.
    async fn flush(&self) -> Result<()> {
        if self.kind == Kind::Sqlite {
            let is_blocked: i64 = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.pool).await?;
            ensure!(is_blocked == 0, "a long read, such as a backup, holds the database. Run this again after it");
        }
        Ok(())
    }
}

/// Makes the keys of a new database. The caller holds the home's lock, so two first starts make one master key.
pub(super) async fn unlock(home: &Home, pool: &AnyPool) -> Result<Unwrapped> {
    // In this order, since a replica that starts at the same time adds the key first.
    let has_data = sqlx::query("SELECT id FROM tenants LIMIT 1").fetch_optional(pool).await?.is_some();
    let has_key = sqlx::query("SELECT name FROM data_keys").fetch_optional(pool).await?.is_some();
    ensure!(has_key || !has_data, "the database has data, but its table data_keys is empty. Restore it from a backup");
    let master = match MasterKey::read(home)? {
        Some(master) => master,
        None if has_key => bail!(missing(home)),
        None => {
            let master = MasterKey(random());
            master.write(&home.master_key_file())?;
            master
        }
    };
    if !has_key {
        let insert = sqlx::query("INSERT INTO data_keys VALUES ('root', $1) ON CONFLICT DO NOTHING");
        insert.bind(master.wrap(&random::<32>())).execute(pool).await?;
    }
    master.unwrap_from(home, pool).await
}

impl MasterKey {
    fn read(home: &Home) -> Result<Option<Self>> {
        let text = match from_variable() {
            Some(text) => text,
            None => match read_text(&home.master_key_file())? {
                Some(text) => text,
                None => return Ok(None),
            },
        };
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes)
            .map_err(|_| anyhow!("{} must hold 64 hex digits, as `openssl rand -hex 32` prints", source(home)))?;
        Ok(Some(Self(bytes)))
    }

    /// The folder is synced too: a database that outlived its key's file would be lost.
    fn write(&self, file: &Path) -> Result<()> {
        write_atomically(file, format!("{}\n", hex::encode(self.0)).as_bytes(), 0o600)?;
        Ok(std::fs::File::open(file.parent().unwrap_or(file))?.sync_all()?)
    }

    fn wrap(&self, data_key: &[u8]) -> Vec<u8> {
        Cipher::new(&self.0).seal(data_key, CONTEXT)
    }

    async fn unwrap_from(&self, home: &Home, pool: &AnyPool) -> Result<Unwrapped> {
        let rows: Vec<(String, Vec<u8>)> =
            sqlx::query_as("SELECT name, wrapped FROM data_keys").fetch_all(pool).await?;
        let open = |(row, wrapped): (String, Vec<u8>)| {
            Some(Unwrapped { row, data_key: Cipher::new(&self.0).open(&wrapped, CONTEXT)? })
        };
        let wrong = || format!("this is not the database's master key. Put the right one in {}", source(home));
        rows.into_iter().find_map(open).with_context(wrong)
    }
}

fn from_variable() -> Option<String> {
    std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty())
}

fn source(home: &Home) -> String {
    from_variable().map_or_else(|| home.master_key_file().display().to_string(), |_| VARIABLE.to_owned())
}

fn missing(home: &Home) -> String {
    format!("the database's master key is missing. Restore {}, or set {VARIABLE}", source(home))
}

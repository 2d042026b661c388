//! The master key only wraps the data key, so changing it rewrites no data. The database holds one wrapped copy for
//! each master key that opens it, and a rotation adds before it removes, so no moment of it can lock anyone out.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use home::{Home, read_text, write_atomically};
use sqlx::{AnyConnection, AnyPool};
use uuid::Uuid;

use crate::Change;
use crate::database::Database;
use crate::keyring::{Cipher, random};

const VARIABLE: &str = "MORTISE_MASTER_KEY";
const CONTEXT: &[u8] = b"root";

pub struct MasterKey([u8; 32]);

/// The wrapped copies of the data key.
#[derive(Clone)]
pub struct MasterKeys(pub(crate) Arc<Database>);

/// The data key, as one master key opens it.
struct Unwrapped {
    data_key: Vec<u8>,
    /// The name of the copy that it came from.
    name: String,
    /// The id of the newest copy. The first copy has no id, and counts as zero.
    newest: u128,
}

impl MasterKeys {
    /// Lets `new` open the database too.
    pub async fn add(&self, change: &mut Change<'_>, home: &Home, new: &MasterKey) -> Result<()> {
        let Unwrapped { data_key, newest, .. } = MasterKey::of(home)?.unwrap(home, change.connection()).await?;
        // Later than every other, even if the clock has been put back.
        let name = Uuid::from_u128(Uuid::now_v7().as_u128().max(newest + 1)).to_string();
        let insert = sqlx::query("INSERT INTO data_keys (name, wrapped) VALUES ($1, $2)");
        insert.bind(name).bind(new.wrap(&data_key)).execute(change.connection()).await?;
        Ok(())
    }

    /// Leaves only the master key that this home has, and gives the number of others. Gives none, and changes nothing,
    /// if one of the others is newer.
    pub async fn retire_others(&self, change: &mut Change<'_>, home: &Home) -> Result<Option<u64>> {
        let Unwrapped { name, newest, .. } = MasterKey::of(home)?.unwrap(home, change.connection()).await?;
        if age_rank(&name) < newest {
            return Ok(None);
        }
        let delete = sqlx::query("DELETE FROM data_keys WHERE name <> $1").bind(name);
        Ok(Some(delete.execute(change.connection()).await?.rows_affected()))
    }

    /// Overwrites the retired copies in the database's files.
    pub async fn erase_retired(&self) -> Result<()> {
        match self.0.location.is_postgres() {
            true => Ok(sqlx::raw_sql("VACUUM FULL data_keys").execute(&self.0.pool).await.map(drop)?),
            false => crate::sqlite_file::empty_log(&self.0.pool).await,
        }
    }
}

/// Gives the data key, and makes the keys of a new database. The caller holds the home's lock.
pub(crate) async fn unlock(home: &Home, pool: &AnyPool) -> Result<Vec<u8>> {
    // In this order, since a replica that starts at the same time adds the key first.
    let has_data = sqlx::query("SELECT id FROM tenants LIMIT 1").fetch_optional(pool).await?.is_some();
    let has_key = sqlx::query("SELECT name FROM data_keys").fetch_optional(pool).await?.is_some();
    ensure!(has_key || !has_data, "the database has data, but its table data_keys is empty. Restore it from a backup");
    if !has_key {
        if MasterKey::read(home)?.is_none() {
            MasterKey::generate().write(&home.master_key_file())?;
        }
        let insert = sqlx::query("INSERT INTO data_keys (name, wrapped) VALUES ('root', $1) ON CONFLICT DO NOTHING");
        insert.bind(MasterKey::of(home)?.wrap(&random::<32>())).execute(pool).await?;
    }
    Ok(MasterKey::of(home)?.unwrap(home, &mut *pool.acquire().await?).await?.data_key)
}

impl MasterKey {
    pub fn generate() -> Self {
        Self(random())
    }

    /// The key that a home is opened with: that of the variable or of the file that it names, or else `master.key`.
    pub fn of(home: &Home) -> Result<Self> {
        match Self::read(home)? {
            Some(key) => Ok(key),
            None => bail!("the database's master key is missing. Restore {}, or set {VARIABLE}", source(home)),
        }
    }

    /// The variable that the key comes from, if it does not come from the home's own file.
    pub fn variable() -> Option<String> {
        let is_set = |name: &String| std::env::var(name).is_ok_and(|text| !text.trim().is_empty());
        [VARIABLE.to_owned(), format!("{VARIABLE}_FILE")].into_iter().find(is_set)
    }

    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        write_atomically(file, format!("{}\n", self.to_hex()).as_bytes(), 0o600)
    }

    fn read(home: &Home) -> Result<Option<Self>> {
        let text = match home::variable(VARIABLE)? {
            None => read_text(&home.master_key_file())?,
            text => text,
        };
        let Some(text) = text else { return Ok(None) };
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes)
            .map_err(|_| anyhow!("{} must hold 64 hex digits, as `openssl rand -hex 32` prints", source(home)))?;
        Ok(Some(Self(bytes)))
    }

    fn wrap(&self, data_key: &[u8]) -> Vec<u8> {
        Cipher::new(&self.0).seal(data_key, CONTEXT)
    }

    async fn unwrap(&self, home: &Home, from: &mut AnyConnection) -> Result<Unwrapped> {
        let copies: Vec<(String, Vec<u8>)> =
            sqlx::query_as("SELECT name, wrapped FROM data_keys").fetch_all(from).await?;
        let newest = copies.iter().map(|(name, _)| age_rank(name)).max().unwrap_or_default();
        let open = |(name, wrapped): (String, Vec<u8>)| {
            Some(Unwrapped { data_key: Cipher::new(&self.0).open(&wrapped, CONTEXT)?, name, newest })
        };
        let wrong = || format!("this is not the database's master key. Put the right one in {}", source(home));
        copies.into_iter().find_map(open).with_context(wrong)
    }
}

/// Higher for a newer copy.
fn age_rank(name: &str) -> u128 {
    Uuid::try_parse(name).unwrap_or_default().as_u128()
}

fn source(home: &Home) -> String {
    MasterKey::variable().unwrap_or_else(|| home.master_key_file().display().to_string())
}

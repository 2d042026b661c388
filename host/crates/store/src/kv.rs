//! The values that plugins keep between calls, read and written in optimistic transactions.
//!
//! A transaction takes no lock while its plugin runs. It remembers what it read and holds back what it wrote, and its
//! commit goes through only if what it read is still there. Keys are stored as bytes, which sort alike on both databases.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use model::{Digest, Owner, Size};
use sqlx::any::{AnyArguments, AnyPoolOptions};
use sqlx::{AnyConnection, AnyPool, Arguments};

use crate::pool::Location;
use crate::{Migrating, migrations, personal, tenants};

/// Counted for each entry, so that a bound on bytes bounds their number too.
const ENTRY_OVERHEAD: usize = 128;
/// The keys that one transaction may read, since it must remember each. It is twice the default quota.
const MAX_READ: Size = Size::mib(16);

#[derive(Clone)]
pub struct StoredValues {
    pool: AnyPool,
    quota: Size,
}

#[derive(Debug, thiserror::Error)]
pub enum KvError {
    #[error("it may keep {0} for a tenant. `tenant.kv` raises that")]
    OverQuota(Size),
    #[error("one call may read {MAX_READ} of keys")]
    TooManyReads,
    #[error("another call changed what it had read")]
    Conflict,
    #[error(transparent)]
    Database(#[from] anyhow::Error),
}

pub struct KvTransaction {
    values: StoredValues,
    owner: Owner,
    /// A digest of what was first seen: the value under each key, or none if there was none.
    values_read: BTreeMap<String, Option<Digest>>,
    /// The same for the keys under each prefix.
    keys_read: BTreeMap<String, Digest>,
    /// The same for what was read or written before the last commit. It counts only if the key is written again.
    values_committed: BTreeMap<String, Option<Digest>>,
    bytes_read: usize,
    writes: BTreeMap<String, Write>,
}

struct Write {
    /// None deletes the key.
    value: Option<Vec<u8>>,
    /// The bytes that it adds to what is stored.
    growth: i64,
}

impl StoredValues {
    pub(crate) fn new(pool: AnyPool, quota: Size) -> Self {
        Self { pool, quota }
    }

    /// An empty store for one owner, which is in memory and ends with this process.
    pub async fn throwaway(&self, owner: &Owner) -> Result<Self> {
        let pool = AnyPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
        let pool = pool.connect("sqlite::memory:").await?;
        migrations::migrate(&pool, &Location::Sqlite(":memory:".into()), Migrating::Always).await?;
        let add_tenant = sqlx::query("INSERT INTO tenants (id, name, created_at) VALUES ($1, $1, 0)");
        add_tenant.bind(&*owner.tenant).execute(&pool).await?;
        Ok(Self { pool, quota: self.quota })
    }

    pub fn begin(&self, owner: Owner) -> KvTransaction {
        let (values_read, keys_read, values_committed, writes) = Default::default();
        KvTransaction { values: self.clone(), owner, values_read, keys_read, values_committed, bytes_read: 0, writes }
    }
}

impl KvTransaction {
    pub async fn get(&mut self, key: &str) -> Result<Option<Vec<u8>>, KvError> {
        if let Some(write) = self.writes.get(key) {
            return Ok(write.value.clone());
        }
        let value = read_value(&mut *self.connection().await?, &self.owner, key).await?;
        if !self.values_read.contains_key(key) {
            self.count_read(key)?;
            self.values_read.insert(key.to_owned(), value.as_deref().map(Digest::of));
        }
        Ok(value)
    }

    /// The keys that start with `prefix`, in order.
    pub async fn keys(&mut self, prefix: &str) -> Result<Vec<String>, KvError> {
        let mut keys = read_keys(&mut *self.connection().await?, &self.owner, prefix).await?;
        if !self.keys_read.contains_key(prefix) {
            self.count_read(prefix)?;
            self.keys_read.insert(prefix.to_owned(), digest_of_keys(&keys));
        }
        keys.retain(|key| !self.writes.contains_key(key));
        let written = self.writes.iter().filter(|(key, write)| key.starts_with(prefix) && write.value.is_some());
        keys.extend(written.map(|(key, _)| key.clone()));
        keys.sort();
        Ok(keys)
    }

    /// Stores a value at the next commit, or with none deletes the key.
    pub async fn write(&mut self, key: &str, value: Option<Vec<u8>>) -> Result<(), KvError> {
        let (total, replaced) = read_sizes(&mut *self.connection().await?, &self.owner, key).await?;
        let growth = value.as_deref().map_or(0, |value| entry_size(key, value)) - replaced;
        let others: i64 = self.writes.iter().filter(|(other, _)| *other != key).map(|(_, write)| write.growth).sum();
        if value.is_some() && !self.fits(total + others + growth) {
            return Err(KvError::OverQuota(self.values.quota));
        }
        self.writes.insert(key.to_owned(), Write { value, growth });
        Ok(())
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Stores all the writes so far, or on a conflict none of them. The transaction can go on afterwards.
    pub async fn commit(&mut self) -> Result<(), KvError> {
        let writes = std::mem::take(&mut self.writes);
        if !self.try_commit(&writes).await? {
            return Err(KvError::Conflict);
        }
        self.keys_read.clear();
        self.values_committed.append(&mut self.values_read);
        for (key, write) in writes {
            // A key that was only ever written is not checked: the last write wins.
            self.values_committed.entry(key).and_modify(|seen| *seen = write.value.as_deref().map(Digest::of));
        }
        Ok(())
    }

    async fn try_commit(&self, writes: &BTreeMap<String, Write>) -> Result<bool> {
        let (mut commit, owner) = (self.values.pool.begin().await?, &self.owner);
        if !tenants::lock(&mut commit, &owner.tenant).await? {
            return Err(anyhow!("the tenant {} was removed", owner.tenant));
        }
        if let Some(user) = &owner.user
            && !personal::has_user(&mut commit, &owner.tenant, user).await?
        {
            // The user was removed, or their first connection is only being tried. Either way nothing of theirs is kept.
            return Ok(true);
        }
        let is_rewritten = |key: &String| writes.contains_key(key) && !self.values_read.contains_key(key);
        for (key, seen) in self.values_committed.iter().filter(|(key, _)| is_rewritten(key)).chain(&self.values_read) {
            if read_value(&mut commit, owner, key).await?.as_deref().map(Digest::of) != *seen {
                return Ok(false);
            }
        }
        for (prefix, seen) in &self.keys_read {
            if digest_of_keys(&read_keys(&mut commit, owner, prefix).await?) != *seen {
                return Ok(false);
            }
        }
        for (key, write) in writes {
            let statement = match &write.value {
                None => sqlx::query_with(
                    "DELETE FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key = $3 AND user_id = $4",
                    at(owner, key)?,
                ),
                Some(value) => {
                    let upsert = "INSERT INTO kv (tenant_id, plugin, key, user_id, size, value) \
                        VALUES ($1, $2, $3, $4, $5, $6) \
                        ON CONFLICT (tenant_id, user_id, plugin, key) DO UPDATE SET size = $5, value = $6";
                    sqlx::query_with(upsert, at(owner, key)?).bind(entry_size(key, value)).bind(value)
                }
            };
            statement.execute(&mut *commit).await?;
        }
        // Another call may have taken the room since `write` looked.
        let stores_any = writes.values().any(|write| write.value.is_some());
        if stores_any && !self.fits(read_sizes(&mut commit, owner, "").await?.0) {
            return Ok(false);
        }
        commit.commit().await?;
        Ok(true)
    }

    fn fits(&self, bytes: i64) -> bool {
        bytes.max(0).unsigned_abs() <= self.values.quota.0
    }

    fn count_read(&mut self, key: &str) -> Result<(), KvError> {
        self.bytes_read += key.len() + ENTRY_OVERHEAD;
        if self.bytes_read as u64 <= MAX_READ.0 { Ok(()) } else { Err(KvError::TooManyReads) }
    }

    async fn connection(&self) -> Result<sqlx::pool::PoolConnection<sqlx::Any>> {
        Ok(self.values.pool.acquire().await?)
    }
}

/// The first four parameters of every statement here. A plugin's values are the same for all of a tenant's accounts.
fn at(Owner { tenant, plugin, connection: _, user }: &Owner, key: &str) -> Result<AnyArguments> {
    let mut arguments = AnyArguments::default();
    let added = arguments.add(&**tenant).and(arguments.add(&**plugin)).and(arguments.add(key.as_bytes()));
    added.and(arguments.add(personal::user_column(user.as_ref()))).map_err(anyhow::Error::from_boxed)?;
    Ok(arguments)
}

async fn read_value(from: &mut AnyConnection, owner: &Owner, key: &str) -> Result<Option<Vec<u8>>> {
    let select = "SELECT value FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key = $3 AND user_id = $4";
    Ok(sqlx::query_scalar_with(select, at(owner, key)?).fetch_optional(from).await?)
}

async fn read_keys(from: &mut AnyConnection, owner: &Owner, prefix: &str) -> Result<Vec<String>> {
    let select = "SELECT key FROM kv WHERE tenant_id = $1 AND plugin = $2 AND user_id = $4 AND key >= $3 AND key < $5 ORDER BY key";
    // No byte of UTF-8 is 0xff, so every key with the prefix sorts before this one.
    let end = [prefix.as_bytes(), &[0xff]].concat();
    let keys: Vec<Vec<u8>> = sqlx::query_scalar_with(select, at(owner, prefix)?).bind(end).fetch_all(from).await?;
    keys.into_iter().map(|key| Ok(String::from_utf8(key)?)).collect()
}

/// The bytes of all that the owner has stored, and of the entry under `key`.
async fn read_sizes(from: &mut AnyConnection, owner: &Owner, key: &str) -> Result<(i64, i64)> {
    let select = "SELECT CAST(coalesce(sum(size), 0) AS BIGINT), CAST(coalesce(sum(size) FILTER (WHERE key = $3), 0) AS BIGINT) \
        FROM kv WHERE tenant_id = $1 AND plugin = $2 AND user_id = $4";
    Ok(sqlx::query_as_with(select, at(owner, key)?).fetch_one(from).await?)
}

fn entry_size(key: &str, value: &[u8]) -> i64 {
    (key.len() + value.len() + ENTRY_OVERHEAD) as i64
}

fn digest_of_keys(keys: &[String]) -> Digest {
    Digest::of(&serde_json::to_vec(keys).expect("text serializes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs steps such as `a get x` and `b set x`, and says whether the last step, a commit, went through.
    async fn commits(steps: &str) -> bool {
        sqlx::any::install_default_drivers();
        let owner =
            Owner { tenant: "acme".parse().unwrap(), plugin: "probe".parse().unwrap(), connection: None, user: None };
        let unused = AnyPool::connect_lazy("sqlite::memory:").unwrap();
        let values = StoredValues::new(unused, Size(2 * ENTRY_OVERHEAD as u64 + 20)).throwaway(&owner).await.unwrap();
        let (mut transactions, mut went_through) = ([values.begin(owner.clone()), values.begin(owner)], true);
        for (index, step) in steps.split(", ").enumerate() {
            let words = Vec::from_iter(step.split(' '));
            let transaction = &mut transactions[usize::from(words[0] == "b")];
            match words[1] {
                "get" => drop(transaction.get(words[2]).await.unwrap()),
                "keys" => drop(transaction.keys("").await.unwrap()),
                "set" => transaction.write(words[2], Some(vec![index as u8])).await.unwrap(),
                "delete" => transaction.write(words[2], None).await.unwrap(),
                _ => went_through = transaction.commit().await.is_ok(),
            }
        }
        went_through
    }

    #[tokio::test]
    async fn a_commit_goes_through_only_if_what_it_read_is_unchanged() {
        for (steps, expected) in [
            ("a get x, a set x, a commit", true),
            ("a get x, b set x, b commit, a set x, a commit", false),
            ("a get x, b set x, b commit, a set y, a commit", false),
            ("a get x, b set y, b commit, a set x, a commit", true),
            ("a set x, b set x, b commit, a commit", true),
            ("b set x, b commit, a get x, b delete x, b commit, a set y, a commit", false),
            ("a keys, b set x, b commit, a set y, a commit", false),
            ("a get x, a set x, a commit, b set x, b commit, a set y, a commit", true),
            ("a get x, a set x, a commit, b set x, b commit, a set x, a commit", false),
            ("a get x, a set x, a commit, b set x, b commit, a get x, a set x, a commit", true),
            ("a set x, a set y, b set z, b commit, a commit", false),
        ] {
            assert_eq!(commits(steps).await, expected, "{steps}");
        }
    }
}

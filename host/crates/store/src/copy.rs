//! Copies a whole database, as it stood at one moment, into an empty one.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Column, Row, ValueRef};
use url::{Position, Url};

use crate::database::Database;
use crate::pool::{self, Location};
use crate::{Migrating, Store, UseLock, migrations};

/// Rows in one statement. A cached report can be megabytes.
const BATCH: usize = 32;

/// A PostgreSQL database that has the schema, and that no host has used.
pub struct CopyTarget {
    pool: AnyPool,
    /// Its server and its name, without any password.
    name: String,
}

impl CopyTarget {
    pub async fn open(url: &str) -> Result<Self> {
        let location = Location::Postgres(url.trim().to_owned());
        let pool = pool::connect(&location).await.with_context(|| format!("cannot open {location}"))?;
        let is_used = migrations::version(&mut *pool.acquire().await?, true).await? > 0
            && sqlx::query("SELECT name FROM data_keys").fetch_optional(&pool).await?.is_some();
        ensure!(!is_used, "a host has used that database already. Name a new one, before any host starts on it");
        migrations::migrate(&pool, &location, Migrating::Always).await?;
        let url: Url = url.trim().parse()?;
        Ok(Self { pool, name: format!("PostgreSQL at {}", &url[Position::BeforeHost..Position::AfterPath]) })
    }

    pub(crate) async fn fill(self, source: &Database) -> Result<u64> {
        let rows = all_rows(source, &self.pool).await;
        self.pool.close().await;
        rows
    }
}

impl Store {
    /// Fails if another process uses this home's SQLite file, and from then on keeps others out.
    pub fn use_alone(&self) -> Result<()> {
        self.database.use_lock.iter().try_for_each(UseLock::make_exclusive)
    }

    /// Copies every row, and marks this database as moved, so that nobody goes on changing it by mistake. Gives the
    /// number of rows. The target gets all of them or none.
    pub async fn move_to(&self, target: CopyTarget) -> Result<u64> {
        // The mark is written first and committed last. Until then it holds back every other change.
        let mut mark = self.database.pool.begin().await?;
        sqlx::query("UPDATE revision SET moved_to = $1").bind(&target.name).execute(&mut *mark).await?;
        let rows = target.fill(&self.database).await?;
        mark.commit().await?;
        Ok(rows)
    }
}

pub async fn all_rows(source: &Database, target: &AnyPool) -> Result<u64> {
    let (mut source, mut target, mut rows) = (source.snapshot().await?, target.begin().await?, 0);
    sqlx::query("DELETE FROM revision").execute(&mut *target).await?;
    for table in migrations::tables() {
        // Every column is wanted, whatever the migrations have added, and `insert` names each one that it finds.
        let select = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).persistent(false);
        let mut batches = select.fetch(&mut *source).try_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let batch = batch.map_err(|failed| failed.1)?;
            insert(&mut target, table, &batch).await.with_context(|| format!("cannot copy the table {table}"))?;
            rows += batch.len() as u64;
        }
    }
    target.commit().await?;
    Ok(rows)
}

async fn insert(target: &mut AnyConnection, table: &str, rows: &[AnyRow]) -> Result<()> {
    let (mut arguments, mut tuples, mut count) = (sqlx::any::AnyArguments::default(), Vec::new(), 0);
    for row in rows {
        let mut tuple = Vec::new();
        for index in 0..row.len() {
            let value = row.try_get_raw(index)?;
            // SQLite's nulls have no type, and PostgreSQL wants one for each parameter.
            if value.is_null() {
                tuple.push("NULL".to_owned());
                continue;
            }
            let added = match value.type_info().kind() {
                AnyTypeInfoKind::Text => sqlx::Arguments::add(&mut arguments, row.try_get::<String, _>(index)?),
                AnyTypeInfoKind::Blob => sqlx::Arguments::add(&mut arguments, row.try_get::<Vec<u8>, _>(index)?),
                _ => sqlx::Arguments::add(&mut arguments, row.try_get::<i64, _>(index)?),
            };
            added.map_err(sqlx::Error::Encode)?;
            count += 1;
            tuple.push(format!("${count}"));
        }
        tuples.push(format!("({})", tuple.join(",")));
    }
    let columns = Vec::from_iter(rows[0].columns().iter().map(|column| format!("\"{}\"", column.name()))).join(",");
    let statement = AssertSqlSafe(format!("INSERT INTO {table} ({columns}) VALUES {}", tuples.join(",")));
    sqlx::query_with(statement, arguments).execute(target).await?;
    Ok(())
}

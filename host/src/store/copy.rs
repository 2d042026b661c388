//! Copies the whole database as it stood at one moment: into a file, or into an empty PostgreSQL database.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Column, Row, ValueRef};

use super::database::{self, Kind, Place};
use super::{Actor, Store};
use crate::config::Durability;

/// Rows in one statement. A cached report can be megabytes.
const BATCH: usize = 32;

impl Store {
    /// Writes a SQLite file, which appears only once it is whole.
    pub async fn back_up(&self, by: &Actor, file: &Path) -> Result<()> {
        let file = std::path::absolute(file)?;
        ensure!(!file.exists(), "{} exists already. Name a new file", file.display());
        let unwritable = || format!("cannot write {}", file.display());
        let folder = tempfile::tempdir_in(file.parent().with_context(unwritable)?).with_context(unwritable)?;
        let partial = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        self.record_change(by, "database.backed_up", None, json!({})).await?;
        match self.kind {
            Kind::Sqlite => {
                let name = partial.to_str().context("the folder's name is not UTF-8")?;
                sqlx::query("VACUUM INTO $1").bind(name).execute(&self.pool).await.with_context(unwritable)?;
            }
            Kind::Postgres => {
                let target = database::open(&Place::Sqlite(partial.to_path_buf()), Durability::Power).await?;
                self.copy_into(&target).await?;
                sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&target).await.with_context(unwritable)?;
                target.close().await;
            }
        }
        std::fs::File::open(&partial)?.sync_all()?;
        partial.persist_noclobber(&file).with_context(unwritable)
    }

    /// Gives the number of rows. The target gets all of them or none.
    pub async fn copy_to_postgres(&self, by: &Actor, url: &str) -> Result<u64> {
        let target = database::open(&Place::Postgres(url.trim().to_owned()), Durability::Power).await?;
        let is_empty = sqlx::query("SELECT name FROM data_keys").fetch_optional(&target).await?.is_none();
        ensure!(is_empty, "a host has used that database already. Copy into a new one, before any host starts on it");
        self.record_change(by, "database.copied", None, json!({})).await?;
        let rows = self.copy_into(&target).await;
        target.close().await;
        rows
    }

    async fn copy_into(&self, target: &AnyPool) -> Result<u64> {
        let (mut source, mut target, mut rows) = (self.snapshot().await?, target.begin().await?, 0);
        sqlx::query("DELETE FROM revision").execute(&mut *target).await?;
        for table in database::tables() {
            let select = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")));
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

//! Appends audit rows to PostgreSQL, a group in one statement.

use sqlx::{AnyPool, AssertSqlSafe};

use super::{AuditEntry, AuditRow};

const COLUMNS: usize = 12;

pub async fn append(pool: &AnyPool, rows: Vec<AuditRow>) -> anyhow::Result<()> {
    let values = |row: usize| {
        let places = Vec::from_iter((1..=COLUMNS).map(|column| format!("${}", row * COLUMNS + column)));
        format!("({})", places.join(","))
    };
    let statement = format!("INSERT INTO audit VALUES {}", Vec::from_iter((0..rows.len()).map(values)).join(","));
    let insert = rows.into_iter().fold(sqlx::query(AssertSqlSafe(statement)), |insert, row| {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata } = row.entry;
        let insert = insert.bind(row.writer).bind(row.seq).bind(row.time).bind(event).bind(tenant).bind(tool);
        insert.bind(request_id).bind(key_id).bind(plugin_digest).bind(duration_us).bind(metadata).bind(row.mac)
    });
    insert.execute(pool).await?;
    Ok(())
}

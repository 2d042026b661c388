//! Inserts audit rows through sqlx, a group in one statement. It works on both databases.

use anyhow::Result;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::row::{AuditRow, Cell, insert_statement};

/// `ending` is more SQL for the end of the statement.
pub async fn insert_rows(into: &mut AnyConnection, rows: &[AuditRow], ending: &str) -> Result<()> {
    let mut insert = sqlx::query(AssertSqlSafe(format!("{} {ending}", insert_statement(rows.len()))));
    for row in rows {
        for cell in row.cells() {
            insert = match cell {
                Cell::Text(text) => insert.bind(text),
                Cell::Number(number) => insert.bind(number),
            };
        }
        insert = insert.bind(&row.mac);
    }
    insert.execute(into).await?;
    Ok(())
}

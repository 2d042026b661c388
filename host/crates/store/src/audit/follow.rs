//! Gives each new audit row once, whichever process wrote it and whatever its clock said.

use std::collections::HashMap;

use anyhow::Result;

use super::{AuditFilter, AuditLog, AuditRow};

/// The most rows of one chain that are read at once.
const PAGE: usize = 1000;

pub struct AuditFollower {
    log: AuditLog,
    filter: AuditFilter,
    /// For each writer, the number of the last row that has been dealt with.
    ends: HashMap<i64, i64>,
}

impl AuditLog {
    /// Follows the rows that are committed from now on.
    pub async fn follow(&self, filter: AuditFilter) -> Result<AuditFollower> {
        let ends = self.chains().await?.iter().map(|chain| (chain.writer, chain.last_seq)).collect();
        Ok(AuditFollower { log: self.clone(), filter, ends })
    }
}

impl AuditFollower {
    /// Whether [`Self::new_rows`] is still to give this row. A list that comes before it leaves such rows out.
    pub fn will_give(&self, row: &AuditRow) -> bool {
        self.ends.get(&row.writer).is_none_or(|end| row.seq > *end)
    }

    /// Some of the rows that are new, oldest first, and none only if there are none. An error loses no row.
    pub async fn new_rows(&mut self) -> Result<Vec<AuditRow>> {
        self.log.ensure_reachable()?;
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        for chain in self.log.chains().await? {
            let end = self.ends.get(&chain.writer).copied().unwrap_or(-1);
            if chain.last_seq <= end {
                continue;
            }
            let select = self.filter.query(|condition| {
                let range = "writer = $8 AND seq > $9 AND seq <= $10";
                self.log.select_rows(&format!("WHERE {range} AND {condition} ORDER BY seq LIMIT {PAGE}"))
            });
            let select = select.bind(chain.writer).bind(end).bind(chain.last_seq);
            let page = select.fetch_all(&self.log.database.pool).await?;
            let page = page.iter().map(AuditRow::from_row).collect::<Result<Vec<_>>>()?;
            ends.push((chain.writer, page.get(PAGE - 1).map_or(chain.last_seq, |last| last.seq)));
            rows.extend(page);
        }
        self.ends.extend(ends);
        rows.sort_by_key(AuditRow::place);
        Ok(rows)
    }
}

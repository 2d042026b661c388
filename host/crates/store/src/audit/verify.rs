//! Walks every chain, and names each row that is not as it was written.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use sqlx::{AssertSqlSafe, Row};

use super::row::{Link, select_statement, writer_name};
use super::{AuditLog, AuditRow, Checkpoint};

const PAGE: i64 = 1000;
const FAULTS_LISTED: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub rows: u64,
    pub writers: u64,
    /// Rows that retention removed.
    pub pruned: u64,
    /// The first 100. None means that the log is sound.
    pub faults: Vec<AuditFault>,
    pub fault_count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, thiserror::Error)]
#[error("Row {seq} of writer {writer} {problem}")]
pub struct AuditFault {
    /// As `audit list --json` shows it.
    pub writer: String,
    pub seq: i64,
    pub problem: String,
}

impl AuditLog {
    /// Only a checkpoint shows that a chain's last rows, or all of them, were removed.
    pub async fn verify(&self, checkpoint: Option<&Checkpoint>) -> Result<Verification> {
        let witnessed =
            checkpoint.map(|checkpoint| checkpoint.ends(&self.database.keyring)).transpose()?.unwrap_or_default();
        let (mut snapshot, mut found) = (self.database.snapshot().await?, Verification::default());
        let mut ends = BTreeMap::new();
        for (writer, mark) in self.pruning_marks(&mut snapshot).await? {
            match mark {
                Ok(link) => {
                    found.pruned += link.seq.unsigned_abs();
                    ends.insert(writer, link);
                }
                Err(seq) => found.fault(writer, seq, "is marked as pruned, but not by Mortise"),
            }
        }
        let mut after = (i64::MIN, i64::MIN);
        loop {
            let page = select_statement("WHERE (writer, seq) > ($1, $2) ORDER BY writer, seq LIMIT $3");
            let page = sqlx::query(AssertSqlSafe(page));
            let page = page.bind(after.0).bind(after.1).bind(PAGE).fetch_all(&mut *snapshot).await?;
            if page.is_empty() {
                break;
            }
            for stored in &page {
                let (writer, seq) = (stored.try_get("writer")?, stored.try_get("seq")?);
                let (end, row) = (ends.entry(writer).or_default(), AuditRow::from_row(stored).ok());
                let link = Link { seq, mac: stored.try_get("mac").unwrap_or_default() };
                if seq <= end.seq {
                    found.fault(writer, seq, "is before the start of its chain");
                } else if seq > end.seq + 1 {
                    found.missing(writer, end.seq + 1, seq - 1);
                } else if !row.is_some_and(|row| row.follows(end, &self.database.keyring)) {
                    found.fault(writer, seq, "was changed or moved");
                } else if witnessed.get(&writer).is_some_and(|seen| seen.seq == seq && seen.mac != link.mac) {
                    found.fault(writer, seq, "is not the row that the checkpoint saw");
                }
                if seq > end.seq {
                    *end = link;
                }
                (after, found.rows) = ((writer, seq), found.rows + 1);
            }
        }
        for (writer, seen) in witnessed {
            let last = ends.get(&writer).map_or(0, |end: &Link| end.seq);
            if last < seen.seq {
                found.missing(writer, last + 1, seen.seq);
            }
        }
        Ok(Verification { writers: ends.len() as u64, ..found })
    }
}

impl Verification {
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    fn missing(&mut self, writer: i64, first: i64, last: i64) {
        match first == last {
            true => self.fault(writer, first, "is missing"),
            false => self.fault(writer, first, &format!("is missing, and so is each up to row {last}")),
        }
    }

    fn fault(&mut self, writer: i64, seq: i64, problem: &str) {
        self.fault_count += 1;
        if self.faults.len() < FAULTS_LISTED {
            self.faults.push(AuditFault { writer: writer_name(writer), seq, problem: problem.to_owned() });
        }
    }
}

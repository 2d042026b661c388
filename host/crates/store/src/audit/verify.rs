//! Walks every chain, and names each row that is not as it was written.
//!
//! It reads a page at a time, outside any transaction, since a long read keeps SQLite from reusing its write-ahead log.
//! So rows may be pruned meanwhile, and a row counts as missing only if its chain's mark does not explain that.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use sqlx::AssertSqlSafe;

use super::row::{Link, writer_name};
use super::{AuditLog, AuditRow, Checkpoint};

const PAGE: i64 = 500;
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
        let (pool, mut found) = (&self.database.pool, Verification::default());
        let mut ends = BTreeMap::new();
        let marks = self.pruning_marks(&mut *pool.acquire().await?).await?;
        for (writer, mark) in marks {
            match mark {
                Ok(link) => {
                    found.pruned += link.seq.unsigned_abs();
                    ends.insert(writer, link);
                }
                Err(seq) => found.fault(writer, seq, "is marked as pruned, but not by Mortise"),
            }
        }
        let mut after = (i64::MIN, i64::MIN);
        'pages: loop {
            let page = self.select_rows("WHERE (writer, seq) > ($1, $2) ORDER BY writer, seq LIMIT $3");
            let page = sqlx::query(AssertSqlSafe(page));
            let page = page.bind(after.0).bind(after.1).bind(PAGE).fetch_all(pool).await?;
            for stored in &page {
                let row = AuditRow::from_row(stored)?;
                let (writer, seq) = (row.writer, row.seq);
                ensure!(
                    writer < i64::MAX && seq < i64::MAX,
                    "the log is damaged: a row's writer or number is no number"
                );
                let end = ends.entry(writer).or_default();
                if seq > end.seq + 1 && self.skip_pruned(writer, end, &mut found).await? {
                    after = (writer, end.seq);
                    continue 'pages;
                }
                let link = Link { seq, mac: row.mac.clone() };
                if seq <= end.seq {
                    found.fault(writer, seq, "is before the start of its chain");
                } else if seq > end.seq + 1 {
                    found.missing(writer, end.seq + 1, seq - 1);
                } else if !row.follows(end, &self.database.keyring) {
                    found.fault(writer, seq, "was changed or moved");
                } else if witnessed.get(&writer).is_some_and(|seen| seen.seq == seq && seen.mac != link.mac) {
                    found.fault(writer, seq, "is not the row that the checkpoint saw");
                }
                if seq > end.seq {
                    *end = link;
                }
                (after, found.rows) = ((writer, seq), found.rows + 1);
            }
            // A busy host adds rows all the time, so there may never be an empty page.
            if page.len() < PAGE as usize {
                break;
            }
        }
        for (writer, seen) in witnessed {
            let mut end = Link { seq: ends.get(&writer).map_or(0, |end: &Link| end.seq), mac: Vec::new() };
            if end.seq < seen.seq {
                self.skip_pruned(writer, &mut end, &mut found).await?;
            }
            if end.seq < seen.seq {
                found.missing(writer, end.seq + 1, seen.seq);
            }
        }
        Ok(Verification { writers: ends.len() as u64, ..found })
    }

    /// Moves a chain's end past the rows that have been pruned since it was read, and says whether there were any.
    async fn skip_pruned(&self, writer: i64, end: &mut Link, found: &mut Verification) -> Result<bool> {
        let Some(mark) = self.pruning_mark(writer).await?.filter(|mark| mark.seq > end.seq) else { return Ok(false) };
        found.pruned += mark.seq.abs_diff(end.seq);
        *end = mark;
        Ok(true)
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

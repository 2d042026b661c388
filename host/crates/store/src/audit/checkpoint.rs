//! Where each chain ended at one moment, to be kept where the database's keepers cannot reach.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::AuditLog;
use super::row::{Link, writer_name};
use crate::{Keyring, now, time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    time: Timestamp,
    /// The number and the mac of each writer's last row.
    writers: BTreeMap<String, (i64, String)>,
    seal: String,
}

impl AuditLog {
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let select = "SELECT writer, seq, mac FROM audit \
                      JOIN (SELECT writer, max(seq) AS seq FROM audit GROUP BY writer) AS ends USING (writer, seq)";
        let ends: Vec<(i64, i64, Vec<u8>)> = sqlx::query_as(select).fetch_all(&self.database.pool).await?;
        let writers = ends.into_iter().map(|(writer, seq, mac)| (writer_name(writer), (seq, hex::encode(mac))));
        let unsealed = Checkpoint { time: time(now())?, writers: writers.collect(), seal: String::new() };
        Ok(Checkpoint { seal: unsealed.expected_seal(&self.database.keyring), ..unsealed })
    }
}

impl Checkpoint {
    pub(super) fn ends(&self, keyring: &Keyring) -> Result<BTreeMap<i64, Link>> {
        ensure!(
            self.seal == self.expected_seal(keyring),
            "the checkpoint was edited, or it is from another database. Use one that `mortise audit checkpoint` printed here"
        );
        let read = |(writer, (seq, mac)): (&String, &(i64, String))| {
            Ok((u64::from_str_radix(writer, 16)?.cast_signed(), Link { seq: *seq, mac: hex::decode(mac)? }))
        };
        self.writers.iter().map(read).collect()
    }

    fn expected_seal(&self, keyring: &Keyring) -> String {
        let message = serde_json::json!(["checkpoint", self.time.as_millisecond(), self.writers]).to_string();
        hex::encode(hmac::sign(&keyring.audit, message.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use home::Home;
    use model::{Event, Settings};

    use crate::{AuditEntry, Migrating, Store};

    #[tokio::test]
    async fn a_well_signed_row_that_is_not_the_one_which_a_checkpoint_saw_is_a_fault() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_owned();
        let home =
            Home { plugins: root.join("plugins"), cache: root.join("cache"), root, settings: Settings::default() };
        let audit = Store::open(&home, Migrating::Always).await.unwrap().audit.clone();
        audit.record(AuditEntry::new(Event::CacheCleared, serde_json::json!({}))).await.unwrap();
        let mut checkpoint = audit.checkpoint().await.unwrap();
        assert!(audit.verify(Some(&checkpoint)).await.unwrap().is_sound());

        checkpoint.writers.values_mut().for_each(|(_, mac)| *mac = "00".repeat(32));
        checkpoint.seal = checkpoint.expected_seal(&audit.database.keyring);
        let faults = audit.verify(Some(&checkpoint)).await.unwrap().faults;
        assert_eq!(
            Vec::from_iter(faults.iter().map(|fault| &*fault.problem)),
            ["is not the row that the checkpoint saw"]
        );
    }
}

//! The audit log: one keyed hash chain for each writer.

mod checkpoint;
mod list;
mod postgres;
mod retention;
mod sqlite;
mod verify;
mod writer;

use anyhow::Result;
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};

pub use self::checkpoint::Checkpoint;
pub use self::list::AuditFilter;
pub use self::verify::{AuditFault, Verification};
pub(super) use self::writer::Writer;
use super::{Keyring, Store};

/// Something that happened.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AuditEntry<Metadata = Value> {
    pub event: String,
    pub tenant: Option<String>,
    /// The name of a tool, a prompt or a resource.
    pub tool: Option<String>,
    pub request_id: Option<String>,
    pub key_id: Option<String>,
    pub plugin_digest: Option<String>,
    pub duration_us: Option<i64>,
    pub metadata: Metadata,
}

/// An entry in its place in a chain, with its metadata as the text that was signed.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditRow {
    pub writer: i64,
    /// From 1.
    pub seq: i64,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    pub entry: AuditEntry<String>,
    pub mac: Vec<u8>,
}

/// A row as the next in its chain sees it. The default stands before a chain's first row.
#[derive(Default)]
struct Link {
    seq: i64,
    mac: Vec<u8>,
}

impl Store {
    /// Returns once the row is committed.
    pub async fn record(&self, entry: AuditEntry) -> Result<()> {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata } = entry;
        self.ensure_reachable()?;
        // PostgreSQL refuses a NUL, and with it the other rows of the group.
        let tool = tool.map(|name| if name.contains('\0') { name.replace('\0', "\u{fffd}") } else { name });
        let metadata = metadata.to_string();
        self.audit
            .append(AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata })
            .await
    }
}

impl AuditRow {
    /// The row as `audit list --json` prints it.
    pub fn to_json(&self) -> Value {
        let entry = &self.entry;
        json!({
            "time": Timestamp::from_millisecond(self.time).ok().map(|time| format!("{time:.3}")),
            "event": entry.event,
            "tenant": entry.tenant,
            "requestId": entry.request_id,
            "tool": entry.tool,
            "durationMs": entry.duration_us.map(|microseconds| microseconds as f64 / 1000.0),
            "metadata": serde_json::from_str(&entry.metadata).unwrap_or_else(|_| json!(entry.metadata)),
            "keyId": entry.key_id,
            "pluginDigest": entry.plugin_digest,
            "writer": writer_name(self.writer),
            "seq": self.seq,
        })
    }

    fn follows(&self, previous: &Link, keyring: &Keyring) -> bool {
        self.seq == previous.seq + 1 && self.mac == self.sign(&keyring.audit, &previous.mac)
    }

    /// Covers every column, and the mac of the row before, which is empty for a chain's first.
    fn sign(&self, key: &hmac::Key, previous: &[u8]) -> Vec<u8> {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata } = &self.entry;
        let place = (self.writer, self.seq, self.time);
        let columns = (place, event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata);
        let mut message = serde_json::to_vec(&columns).expect("text and numbers serialize");
        message.extend_from_slice(previous);
        hmac::sign(key, &message).as_ref().to_vec()
    }
}

fn writer_name(writer: i64) -> String {
    format!("{writer:016x}")
}

//! An audit row: its columns, and the signature that chains it to the row before.
//!
//! To add a column, write its migration, append it to [`COLUMNS`], [`StoredEntry`] and [`AuditRow::cells`], and read it
//! in [`AuditRow::from_row`]. It is then stored and signed, and older rows still verify.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use model::{Event, TenantId, User};
use ring::hmac;
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::{Row, ValueRef};

use super::AuditLog;
use crate::keyring::random;
use crate::{Actor, Keyring, now};

/// Every column but `mac`.
const COLUMNS: [&str; 13] = [
    "writer",
    "seq",
    "time",
    "event",
    "tenant",
    "tool",
    "request_id",
    "key_id",
    "plugin_digest",
    "duration_us",
    "metadata",
    "user_id",
    "user_name",
];
/// The columns of schema 1, which are signed by their position.
const FIRST_COLUMNS: usize = 11;
const NUMBER_COLUMNS: [&str; 4] = ["writer", "seq", "time", "duration_us"];

/// Something that happened.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditEntry {
    pub event: Event,
    pub tenant: Option<String>,
    /// The name of a tool, a prompt or a resource.
    pub tool: Option<String>,
    pub request_id: Option<String>,
    pub key_id: Option<String>,
    pub plugin_digest: Option<String>,
    pub duration_us: Option<i64>,
    pub metadata: Value,
    /// The person who called, or who made the change.
    pub user: Option<Arc<User>>,
}

/// An entry as the text that was signed. Another version of Mortise may have written its event.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredEntry {
    pub event: String,
    pub tenant: Option<String>,
    pub tool: Option<String>,
    pub request_id: Option<String>,
    pub key_id: Option<String>,
    pub plugin_digest: Option<String>,
    pub duration_us: Option<i64>,
    pub metadata: String,
    pub user_id: Option<String>,
    pub user_name: Option<String>,
}

/// An entry in its place in a chain.
#[derive(Debug, Clone, PartialEq)]
pub struct AuditRow {
    pub writer: i64,
    /// From 1.
    pub seq: i64,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    pub entry: StoredEntry,
    pub mac: Vec<u8>,
    /// Whether a column holds what Mortise cannot have written, such as text for a number. The rest is read all the same.
    pub is_unreadable: bool,
}

/// The value of one column.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Number(Option<i64>),
}

/// A row as the next in its chain sees it. The default stands before a chain's first row.
#[derive(Default)]
pub struct Link {
    pub seq: i64,
    pub mac: Vec<u8>,
}

/// The end of a chain that this process writes.
pub struct Chain {
    writer: i64,
    time: i64,
    last: Link,
}

impl AuditEntry {
    pub fn new(event: Event, metadata: Value) -> Self {
        let (tenant, tool, request_id, key_id, plugin_digest, duration_us, user) = Default::default();
        Self { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata, user }
    }

    /// Something that an operator did.
    pub fn by(actor: &Actor, event: Event, tenant: Option<&TenantId>, metadata: Value) -> Self {
        let (key_id, user) = match actor {
            Actor::CommandLine => (None, None),
            Actor::Console { key_id, user } => (key_id.clone(), user.clone()),
            Actor::User(user) => (None, Some(user.clone())),
        };
        Self { tenant: tenant.map(TenantId::to_string), key_id, user, ..Self::new(event, metadata) }
    }
}

impl From<AuditEntry> for StoredEntry {
    fn from(entry: AuditEntry) -> Self {
        let AuditEntry { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata, user } = entry;
        // PostgreSQL refuses a NUL, and with it the other rows of the group.
        let tool = tool.map(|name| if name.contains('\0') { name.replace('\0', "\u{fffd}") } else { name });
        let (event, metadata) = (event.as_str().to_owned(), metadata.to_string());
        let (user_id, user_name) = user.map(|user| (user.id().into(), user.name.clone())).unzip();
        Self { event, tenant, tool, request_id, key_id, plugin_digest, duration_us, metadata, user_id, user_name }
    }
}

impl AuditRow {
    /// The row as `audit list --json` prints it.
    pub fn to_json(&self) -> Value {
        let entry = &self.entry;
        let mut row = json!({
            "time": Timestamp::from_millisecond(self.time).ok().map(|time| format!("{time:.3}")),
            "event": entry.event,
            "tenant": entry.tenant,
            "requestId": entry.request_id,
            "tool": entry.tool,
            "durationMs": entry.duration_us.map(|microseconds| microseconds as f64 / 1000.0),
            "metadata": serde_json::from_str(&entry.metadata).unwrap_or_else(|_| json!(entry.metadata)),
            "keyId": entry.key_id,
            "user": entry.user_id,
            "userName": entry.user_name,
            "pluginDigest": entry.plugin_digest,
            "writer": writer_name(self.writer),
            "seq": self.seq,
        });
        if self.is_unreadable {
            row["unreadable"] = true.into();
        }
        row
    }

    /// The values of [`COLUMNS`].
    pub(super) fn cells(&self) -> [Cell<'_>; COLUMNS.len()] {
        let StoredEntry {
            event,
            tenant,
            tool,
            request_id,
            key_id,
            plugin_digest,
            duration_us,
            metadata,
            user_id,
            user_name,
        } = &self.entry;
        [
            Cell::Number(Some(self.writer)),
            Cell::Number(Some(self.seq)),
            Cell::Number(Some(self.time)),
            Cell::Text(Some(event)),
            Cell::Text(tenant.as_deref()),
            Cell::Text(tool.as_deref()),
            Cell::Text(request_id.as_deref()),
            Cell::Text(key_id.as_deref()),
            Cell::Text(plugin_digest.as_deref()),
            Cell::Number(*duration_us),
            Cell::Text(Some(metadata)),
            Cell::Text(user_id.as_deref()),
            Cell::Text(user_name.as_deref()),
        ]
    }

    /// Reads a row of [`AuditLog::select_rows`], whose columns come in the order of [`COLUMNS`].
    pub(super) fn from_row(row: &AnyRow) -> Result<Self> {
        let is_unreadable = std::cell::Cell::new(false);
        let text = |index: usize| {
            read_text(row, index).unwrap_or_else(|mended| {
                is_unreadable.set(true);
                Some(mended)
            })
        };
        let number = |index: usize| row.try_get(index).inspect_err(|_| is_unreadable.set(true)).unwrap_or(None);
        let entry = StoredEntry {
            event: text(3).unwrap_or_default(),
            tenant: text(4),
            tool: text(5),
            request_id: text(6),
            key_id: text(7),
            plugin_digest: text(8),
            duration_us: number(9),
            metadata: text(10).unwrap_or_default(),
            user_id: text(11),
            user_name: text(12),
        };
        // SQLite sorts such a value after all numbers.
        let [writer, seq, time] = [0, 1, 2].map(|index| number(index).unwrap_or(i64::MAX));
        Ok(Self { writer, seq, time, entry, mac: row.try_get(COLUMNS.len())?, is_unreadable: is_unreadable.get() })
    }

    /// Whether this row is as it was written, right after `previous`.
    pub(super) fn follows(&self, previous: &Link, keyring: &Keyring) -> bool {
        !self.is_unreadable && self.seq == previous.seq + 1 && self.mac == self.sign(keyring, previous)
    }

    fn sign(&self, keyring: &Keyring, previous: &Link) -> Vec<u8> {
        let mut message = signed_text(&COLUMNS, &self.cells());
        message.extend_from_slice(&previous.mac);
        hmac::sign(&keyring.audit, &message).as_ref().to_vec()
    }
}

impl Chain {
    pub fn new() -> Self {
        // The time, so that later writers sort later, and 20 random bits.
        let writer = now() << 20 | i64::from(u32::from_le_bytes(random()) >> 12);
        Self { writer, time: 0, last: Link::default() }
    }

    /// Makes an entry the chain's next row. If the clock has been set back, a new chain starts, since pruning needs the
    /// rows of each to be in the order of their times.
    pub fn link(&mut self, entry: StoredEntry, keyring: &Keyring) -> AuditRow {
        let time = now();
        if time < self.time {
            *self = Self::new();
        }
        self.time = time;
        let (writer, seq) = (self.writer, self.last.seq + 1);
        let mut row = AuditRow { writer, seq, time, entry, mac: Vec::new(), is_unreadable: false };
        row.mac = row.sign(keyring, &self.last);
        self.last.seq = row.seq;
        self.last.mac.clone_from(&row.mac);
        row
    }
}

impl AuditLog {
    /// A query for whole rows, which ends with `rest`.
    ///
    /// A column of SQLite's can hold any type, and text that is not UTF-8. One such value would fail the whole query, so
    /// text is fetched as bytes, and a value of the wrong type as a byte that is neither a number nor UTF-8.
    pub(super) fn select_rows(&self, rest: &str) -> String {
        if self.database.location.is_postgres() {
            return format!("SELECT {}, mac FROM audit {rest}", COLUMNS.join(", "));
        }
        let columns = COLUMNS.map(|column| match NUMBER_COLUMNS.contains(&column) {
            true => format!("CASE WHEN typeof({column}) IN ('integer', 'null') THEN {column} ELSE x'ff' END"),
            false => self.text_column(column),
        });
        format!("SELECT {}, CAST(mac AS BLOB) FROM audit {rest}", columns.join(", "))
    }

    /// A column of text as [`read_text`] takes it.
    pub(super) fn text_column(&self, column: &str) -> String {
        match self.database.location.is_postgres() {
            true => column.to_owned(),
            false => format!("CASE WHEN typeof({column}) = 'blob' THEN x'ff' ELSE CAST({column} AS BLOB) END"),
        }
    }
}

/// Reads text that may come as bytes. The error has what can be read of damaged text.
pub fn read_text(row: &AnyRow, index: usize) -> Result<Option<String>, String> {
    let value = row.try_get_raw(index).map_err(|_| String::new())?;
    if value.is_null() || value.type_info().kind() != AnyTypeInfoKind::Blob {
        return row.try_get(index).map_err(|_| String::new());
    }
    let text = String::from_utf8(row.try_get(index).map_err(|_| String::new())?);
    text.map(Some).map_err(|damaged| String::from_utf8_lossy(damaged.as_bytes()).into_owned())
}

/// Its parameters are each row's cells, and then that row's mac.
pub fn insert_statement(rows: usize) -> String {
    let width = COLUMNS.len() + 1;
    let values = |row: usize| Vec::from_iter((1..=width).map(|column| format!("${}", row * width + column))).join(",");
    format!(
        "INSERT INTO audit ({}, mac) VALUES ({})",
        COLUMNS.join(", "),
        Vec::from_iter((0..rows).map(values)).join("),(")
    )
}

pub fn writer_name(writer: i64) -> String {
    format!("{writer:016x}")
}

/// A JSON array: the row's place, the other first columns in order, and then `[name, value]` for each later column that
/// is not null. A row from before a column existed has null there, and so keeps the text that it was signed with.
fn signed_text(names: &[&str], cells: &[Cell<'_>]) -> Vec<u8> {
    fn append(text: &mut Vec<u8>, separator: u8, value: impl Serialize) {
        text.push(separator);
        serde_json::to_writer(text, &value).expect("text and numbers serialize");
    }
    let mut text = Vec::with_capacity(512);
    append(&mut text, b'[', &cells[..3]);
    cells[3..FIRST_COLUMNS].iter().for_each(|cell| append(&mut text, b',', cell));
    let later = names.iter().zip(cells).skip(FIRST_COLUMNS);
    let filled = later.filter(|(_, cell)| !matches!(cell, Cell::Text(None) | Cell::Number(None)));
    filled.for_each(|column| append(&mut text, b',', column));
    text.push(b']');
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_row(keyring: &Keyring) -> AuditRow {
        Chain::new().link(AuditEntry::new(Event::KeyCreated, json!({})).into(), keyring)
    }

    #[test]
    fn a_later_column_is_signed_and_leaves_older_rows_as_they_were() {
        let row = first_row(&Keyring::new(b"key"));
        let with_user =
            |user| signed_text(&[&COLUMNS[..], &["user"]].concat(), &[&row.cells()[..], &[Cell::Text(user)]].concat());
        assert_eq!(with_user(None), signed_text(&COLUMNS, &row.cells()));
        assert!(with_user(Some("ada")) != with_user(None) && with_user(Some("ada")) != with_user(Some("eve")));
    }

    #[test]
    fn a_change_to_any_column_breaks_the_signature() {
        let keyring = Keyring::new(b"key");
        let (row, start) = (first_row(&keyring), Link::default());
        assert!(row.follows(&start, &keyring) && !row.follows(&start, &Keyring::new(b"other")));
        assert!(!row.follows(&Link { seq: 0, mac: vec![1] }, &keyring));
        let changes: [fn(&mut AuditRow); COLUMNS.len()] = [
            |row| row.writer += 1,
            |row| row.seq += 1,
            |row| row.time += 1,
            |row| row.entry.event.push('x'),
            |row| row.entry.tenant = Some(String::new()),
            |row| row.entry.tool = Some(String::new()),
            |row| row.entry.request_id = Some(String::new()),
            |row| row.entry.key_id = Some(String::new()),
            |row| row.entry.plugin_digest = Some(String::new()),
            |row| row.entry.duration_us = Some(0),
            |row| row.entry.metadata.push(' '),
            |row| row.entry.user_id = Some(String::new()),
            |row| row.entry.user_name = Some(String::new()),
        ];
        for (column, change) in COLUMNS.iter().zip(changes) {
            let mut changed = row.clone();
            change(&mut changed);
            assert_ne!(changed.sign(&keyring, &start), row.mac, "{column}");
        }
    }
}

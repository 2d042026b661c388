//! How an upstream server differs from the definitions that the operator approved.
//!
//! A server may list other things for each tenant and connection, so each has a record of its own. They are files in
//! the home, so that they outlast the process that found them, and `doctor` needs no server to read them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use home::{Home, create_private_dir, remove_durably, write_atomically};
use model::{Digest, Name, TenantId};
use serde::{Deserialize, Serialize};

/// How many names a complaint gives for each kind of change.
const NAMED: usize = 10;
/// A folder's time is coarse, so one that changed more lately than this may change again without a new time.
const SETTLED: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    pub plugin: Name,
    /// The version of the plugin's file that was compared. The record says nothing about any other.
    pub digest: Digest,
    pub tenant: TenantId,
    pub tenant_name: Name,
    /// None for the connection that calls use without naming it.
    pub connection: Option<Name>,
    pub difference: Difference,
}

/// By the names that the server gives.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub tools: BTreeMap<String, Change>,
    pub prompts: BTreeMap<String, Change>,
    /// What differs in the first of them, under `tool NAME` or `prompt NAME`. It is for the operator alone.
    #[serde(default)]
    pub fields: BTreeMap<String, Vec<FieldChange>>,
}

/// One field of a definition as text, which may be cut short. A side that lacks the field has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub field: String,
    pub approved: Option<String>,
    pub listed: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Changed,
    New,
    Gone,
}

/// The records as they were last read.
#[derive(Default)]
pub(crate) struct Records {
    pub all: Vec<Drift>,
    folder_time: Option<SystemTime>,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.prompts.is_empty()
    }
}

impl Drift {
    /// The tools and prompts that the tenant's lists leave out. What one named account lacks, another may have.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = &String> {
        let hides =
            |change: &Change| *change == Change::Changed || *change == Change::Gone && self.connection.is_none();
        let changes = self.difference.tools.iter().chain(&self.difference.prompts);
        changes.filter(move |(_, change)| hides(change)).map(|(name, _)| name)
    }

    pub fn complaint(&self) -> String {
        let Self { tenant_name, difference: Difference { tools, prompts, .. }, .. } = self;
        let kinds = [(Change::Changed, "changed"), (Change::New, "new"), (Change::Gone, "gone")];
        let parts = kinds.into_iter().filter_map(|(kind, word)| {
            let names =
                tools.iter().chain(prompts).filter(|(_, change)| **change == kind).map(|(name, _)| name.as_str());
            let names = Vec::from_iter(names);
            let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
            (!names.is_empty()).then(|| format!("{word}: {}{more}", names[..names.len().min(NAMED)].join(", ")))
        });
        format!(
            "its server no longer lists what was approved, so these are withheld from {tenant_name} ({}). To review \
             them: {}",
            Vec::from_iter(parts).join("; "),
            self.review_command()
        )
    }

    pub fn review_command(&self) -> String {
        let option = self.connection.as_ref().map(|name| format!(" --connection {name}")).unwrap_or_default();
        format!("mortise upstream refresh {} --tenant {}{option}", self.plugin, self.tenant_name)
    }

    fn file(&self, home: &Home) -> PathBuf {
        let connection = self.connection.as_deref().unwrap_or_default();
        folder(home).join(format!("{}+{}+{connection}.json", self.plugin, self.tenant))
    }
}

impl Records {
    /// Reads them again if the folder has changed, and says whether they have.
    pub fn update(&mut self, home: &Home) -> bool {
        let time = folder(home).metadata().and_then(|facts| facts.modified()).ok();
        if time.is_some() && time == self.folder_time {
            return false;
        }
        self.folder_time = time.filter(|time| time.elapsed().is_ok_and(|age| age > SETTLED));
        let before = std::mem::replace(&mut self.all, read_all(home));
        before != self.all
    }
}

/// Whether the files say this already.
pub(crate) fn is_recorded(home: &Home, drift: &Drift) -> bool {
    read(drift.file(home)).map_or(drift.difference.is_empty(), |recorded| recorded == *drift)
}

pub(crate) fn record(home: &Home, drift: &Drift) -> Result<()> {
    if drift.difference.is_empty() {
        return remove_durably(&drift.file(home));
    }
    create_private_dir(&folder(home))?;
    write_atomically(&drift.file(home), &serde_json::to_vec(drift)?, 0o600)
}

/// Removes some records. A difference that still holds is recorded again by the next session that reads the lists.
pub fn forget(home: &Home, is_meant: impl Fn(&Drift) -> bool) -> Result<()> {
    read_all(home).iter().filter(|drift| is_meant(drift)).try_for_each(|drift| remove_durably(&drift.file(home)))
}

fn read_all(home: &Home) -> Vec<Drift> {
    let mut files = Vec::from_iter(folder(home).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    files.into_iter().filter_map(read).collect()
}

fn read(file: PathBuf) -> Option<Drift> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

fn folder(home: &Home) -> PathBuf {
    home.root.join("upstream-changes")
}

//! Asks through two files, for when another program owns the keyboard: it takes `PREFIX.req`, and writes `PREFIX.res`.

use std::fs::{File, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Decision;
use crate::config::write_atomically;

const POLL: Duration = Duration::from_millis(10);

pub struct Pipe {
    request: PathBuf,
    response: PathBuf,
    /// Several hosts may be given one prefix, as when agents work side by side.
    lock: PathBuf,
    /// Whether a question was given up on, so that its answer may still come.
    is_behind: bool,
}

/// One host's turn at the files. Its end withdraws a question that was not taken.
struct Turn<'a> {
    _lock: File,
    files: [&'a Path; 2],
}

impl Pipe {
    pub fn new(prefix: &str) -> Self {
        let file = |extension| std::path::absolute(format!("{prefix}.{extension}")).unwrap_or_default();
        Self { request: file("req"), response: file("res"), lock: file("lock"), is_behind: false }
    }

    pub async fn ask(&mut self, request: &Value) -> Result<Decision> {
        let lock = lock(&self.lock).await.with_context(|| format!("cannot lock {}", self.lock.display()))?;
        let _turn = Turn { _lock: lock, files: [&self.request, &self.lock] };
        let _ = std::fs::remove_file(&self.response);
        write_atomically(&self.request, request.to_string().as_bytes(), 0o600)?;
        let was_behind = std::mem::replace(&mut self.is_behind, true);
        loop {
            tokio::time::sleep(POLL).await;
            // What does not parse may be half written.
            let Some(decision) = std::fs::read(&self.response).ok().and_then(|json| serde_json::from_slice(&json).ok())
            else {
                continue;
            };
            // The files carry no id. An answer is to an earlier question if this one has not been taken yet, or if one
            // is owed and it allows anything but this input. Only a yes to this input shows that none is owed any more.
            let (is_yes, repeats_input) = match &decision {
                Decision::Allow { updated_input } => (true, updated_input.as_ref() == Some(&request["input"])),
                Decision::Deny { .. } => (false, false),
            };
            let is_stale = self.request.exists() || was_behind && is_yes && !repeats_input;
            std::fs::remove_file(&self.response)?;
            if !is_stale {
                self.is_behind = was_behind && !repeats_input;
                return Ok(decision);
            }
        }
    }
}

async fn lock(path: &Path) -> std::io::Result<File> {
    loop {
        let file = File::options().append(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            // The last holder may have deleted this file since it was opened.
            Ok(()) if file.metadata()?.nlink() > 0 => return Ok(file),
            Ok(()) | Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        for file in self.files {
            let _ = std::fs::remove_file(file);
        }
    }
}

//! Asks through two files, for when another program owns the keyboard: it takes `PREFIX.req`, and writes `PREFIX.res`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::Decision;
use crate::config::write_atomically;

const POLL: Duration = Duration::from_millis(10);

pub struct Pipe {
    request: PathBuf,
    response: PathBuf,
    /// Whether a question was given up on, so that its answer may still come.
    is_behind: bool,
}

/// Withdraws a question that ends unanswered.
struct Posted<'a>(&'a Path);

impl Pipe {
    pub fn new(prefix: &str) -> Self {
        let file = |extension| std::path::absolute(format!("{prefix}.{extension}")).unwrap_or_default();
        Self { request: file("req"), response: file("res"), is_behind: false }
    }

    pub async fn ask(&mut self, request: &Value) -> Result<Decision> {
        let _ = std::fs::remove_file(&self.response);
        write_atomically(&self.request, request.to_string().as_bytes(), 0o600)?;
        let _posted = Posted(&self.request);
        let was_behind = std::mem::replace(&mut self.is_behind, true);
        loop {
            tokio::time::sleep(POLL).await;
            // What does not parse may be half written.
            let Some(decision) = std::fs::read(&self.response).ok().and_then(|json| serde_json::from_slice(&json).ok())
            else {
                continue;
            };
            // The files carry no id. An answer is to an earlier question if this one has not been taken yet, or if one
            // is owed and it allows anything but this input.
            let allows_other = matches!(&decision, Decision::Allow { updated_input } if updated_input.as_ref() != Some(&request["input"]));
            let is_stale = self.request.exists() || was_behind && allows_other;
            std::fs::remove_file(&self.response)?;
            if !is_stale {
                self.is_behind = false;
                return Ok(decision);
            }
        }
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0);
    }
}

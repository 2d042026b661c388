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
        let mut is_taken = false;
        loop {
            tokio::time::sleep(POLL).await;
            // Before the answer is read, since a program answers one question before it takes the next.
            let was_taken = std::mem::replace(&mut is_taken, !self.request.exists());
            // What does not parse may be half written.
            let Some(decision) = std::fs::read(&self.response).ok().and_then(|json| serde_json::from_slice(&json).ok())
            else {
                continue;
            };
            // The files carry no id. While an answer is owed, a yes must repeat this input, and a no must come after this
            // question was seen to be taken. Only such a yes shows that none is owed any more.
            let (is_yes, repeats_input) = match &decision {
                Decision::Allow { updated_input } => (true, updated_input.as_ref() == Some(&request["input"])),
                Decision::Deny { .. } => (false, false),
            };
            let may_be_owed = was_behind && if is_yes { !repeats_input } else { !was_taken };
            let is_stale = may_be_owed || self.request.exists();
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn until(holds: impl Fn() -> bool) {
        while !holds() {
            tokio::time::sleep(POLL).await;
        }
    }

    #[tokio::test]
    async fn a_late_no_does_not_answer_the_question_that_is_taken_right_after_it() {
        let folder = tempfile::tempdir().unwrap();
        let mut pipe = Pipe::new(folder.path().join("ask").to_str().unwrap());
        let (request, response, question) = (pipe.request.clone(), pipe.response.clone(), json!({ "input": 1 }));
        tokio::time::timeout(POLL, pipe.ask(&question)).await.unwrap_err();

        let answer = |message| std::fs::write(&response, json!(Decision::deny(message)).to_string()).unwrap();
        let program = async {
            until(|| request.exists()).await;
            answer("Late.");
            std::fs::remove_file(&request).unwrap();
            until(|| !response.exists()).await;
            answer("Its own.");
        };
        let (decision, ()) = tokio::join!(pipe.ask(&question), program);
        assert_eq!(decision.unwrap(), Decision::deny("Its own."));
    }
}

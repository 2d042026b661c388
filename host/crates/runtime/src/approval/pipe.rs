//! Asks through files, for when another program owns the keyboard: it takes `PREFIX.req`, and writes `PREFIX.res`.
//! All of this waits on the disk, so it runs on a blocking thread.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use home::write_atomically;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Decision;
use super::owed::{AskedQuestion, OwedAnswers, PipeReply};

const POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Pipe {
    request: PathBuf,
    response: PathBuf,
    /// Several hosts may be given one prefix, as when agents work side by side. They take turns by this file.
    lock: PathBuf,
    /// The answers that may still come, whichever host asked for them.
    owed: PathBuf,
    /// The request, the response and the owed answers of questions with choices.
    pub choice_files: [PathBuf; 3],
}

impl Pipe {
    pub fn new(prefix: &str) -> Self {
        let file = |extension| std::path::absolute(format!("{prefix}.{extension}")).unwrap_or_default();
        let choice_files = ["qreq", "qres", "qowed"].map(file);
        Self { request: file("req"), response: file("res"), lock: file("lock"), owed: file("owed"), choice_files }
    }

    /// Runs `exchange` while no other host uses the pipe. It is given a function that waits a moment, and says whether
    /// to go on. Gives none if the time runs out first.
    pub fn in_turn<T>(
        &self,
        timeout: Duration,
        cancel: &CancellationToken,
        exchange: impl FnOnce(&Self, &dyn Fn() -> bool) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let started = Instant::now();
        let pause = || {
            std::thread::sleep(POLL);
            !cancel.is_cancelled() && started.elapsed() < timeout
        };
        let locked = lock(&self.lock, pause).with_context(|| format!("cannot lock {}", self.lock.display()))?;
        let Some(_lock) = locked else { return Ok(None) };
        let answer = exchange(self, &pause);
        let _ = fs::remove_file(&self.lock);
        answer
    }

    /// Asks for an approval. It must be called within [`Self::in_turn`], which gives `pause`.
    pub fn ask(&self, mut request: Value, timeout: Duration, pause: impl Fn() -> bool) -> Result<Decision> {
        let mut owed = self.read_owed();
        let question = AskedQuestion::new(&request["input"]);
        request["id"] = question.id.as_str().into();
        // The question counts as owed from the start, since this process may be killed while it waits.
        self.write_owed(&owed.with(&question))?;
        write_atomically(&self.request, request.to_string().as_bytes(), 0o600)?;

        let mut passed_over_one = false;
        while pause() {
            let Some(reply) = self.take_reply() else { continue };
            // Looked at after the reply is read: a program takes a question before it answers it.
            let is_taken = !self.request.exists();
            if owed.is_for(&reply, is_taken.then_some(&question)) {
                return self.write_owed(&owed).map(|()| reply.decision);
            }
            passed_over_one |= is_taken;
            self.write_owed(&owed.with(&question))?;
        }
        // Nobody can answer a question that nobody took.
        if fs::remove_file(&self.request).is_ok() {
            self.write_owed(&owed)?;
        }
        Ok(match Decision::unanswered(timeout) {
            Decision::Deny { message } if passed_over_one => Decision::deny(&format!(
                "{message} One reply was passed over, since it may have been for an earlier question. The answering \
                 program should repeat the question's `id`. If it has been restarted, delete {}.",
                self.owed.file_name().unwrap_or_default().display()
            )),
            unanswered => unanswered,
        })
    }

    /// The owed answers, less those that the files left by earlier questions account for.
    fn read_owed(&self) -> OwedAnswers {
        let mut owed: OwedAnswers = read_json(&self.owed).unwrap_or_default();
        owed.forget_old();
        if let Some(never_taken) = read_json::<Value>(&self.request) {
            owed.forget(never_taken["id"].as_str().unwrap_or_default());
        }
        if let Some(late) = self.take_reply() {
            owed.is_for(&late, None);
        }
        let _ = fs::remove_file(&self.response);
        owed
    }

    fn write_owed(&self, owed: &OwedAnswers) -> Result<()> {
        match owed.is_empty() {
            true => home::remove_durably(&self.owed),
            false => write_atomically(&self.owed, &serde_json::to_vec(owed)?, 0o600),
        }
    }

    /// A file that does not parse is left alone, since it may be half written.
    fn take_reply(&self) -> Option<PipeReply> {
        read_json(&self.response).filter(|_| fs::remove_file(&self.response).is_ok())
    }
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(model::without_bom(&fs::read(file).ok()?)).ok()
}

/// Gives none if `pause` says to stop waiting.
fn lock(path: &Path, pause: impl Fn() -> bool) -> std::io::Result<Option<File>> {
    loop {
        let file = File::options().append(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            // The last holder may have deleted this file since it was opened.
            Ok(()) if file.metadata()?.nlink() > 0 => return Ok(Some(file)),
            Err(TryLockError::Error(cause)) => return Err(cause),
            Ok(()) | Err(TryLockError::WouldBlock) if !pause() => return Ok(None),
            Ok(()) | Err(TryLockError::WouldBlock) => {}
        }
    }
}

//! The process between the host and a child. It is the `mortise` program again, started with a first argument of its
//! own.
//!
//! It confines itself, starts the child in its own process group, and stops that group when the child ends, when the
//! host says so, or when the host has died. The host itself could not do the last, and could not confine without
//! `unsafe`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use super::confine::confine;

const FIRST_ARGUMENT: &str = "--supervise-upstream";
/// How soon the host's death is noticed.
const POLL: Duration = Duration::from_millis(200);
/// How long the child has to end once its stdin is closed, and then once it has had SIGTERM.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(300), Duration::from_secs(2));

#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// The host's process id.
    pub host: u32,
    /// What the child may neither read nor write. None if it runs without Landlock.
    pub closed: Option<Vec<PathBuf>>,
    pub cwd: PathBuf,
    /// The child's `TMPDIR`.
    pub temporary: PathBuf,
}

impl Orders {
    /// The command that starts a supervisor. The child's own command follows as further arguments.
    pub fn command(&self) -> std::io::Result<std::process::Command> {
        let mut command = home::own_program()?;
        command.arg(FIRST_ARGUMENT).arg(serde_json::to_string(self)?);
        Ok(command)
    }
}

/// Supervises a child, if this process was started for that. Call it before any thread is started, since Landlock binds
/// only the thread that applies it.
pub fn supervise_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next()? != FIRST_ARGUMENT || getpgrp() != getpid() {
        return None;
    }
    if let Err(cause) = supervise(&Vec::from_iter(arguments)) {
        say(format!("{cause:#}"));
    }
    Some(ExitCode::FAILURE)
}

fn supervise(arguments: &[OsString]) -> Result<()> {
    let [orders, program, arguments @ ..] = arguments else { anyhow::bail!("there is no command to start") };
    let orders: Orders = serde_json::from_slice(orders.as_encoded_bytes())?;
    if let Some(closed) = &orders.closed {
        confine(closed).context("it could not be confined with Landlock")?;
    }
    std::env::set_current_dir(&orders.cwd).with_context(|| format!("cannot enter {}", orders.cwd.display()))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut told_to_stop = signal(SignalKind::terminate())?;
        let child = tokio::process::Command::new(program).args(arguments).spawn();
        let mut child = child.with_context(|| {
            format!("`{}` must be on the host's PATH, and outside Mortise's own folders. It did not start", program.display())
        })?;
        let host_has_died = async {
            while parent_id() == orders.host {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            status = child.wait() => status.iter().filter(|status| !status.success()).for_each(|status| say(format!("it ended with {status}"))),
            _ = told_to_stop.recv() => {}
            () = host_has_died => {}
        }
        let _ = timeout(PATIENCE.0, child.wait()).await;
        let _ = kill_current_process_group(Signal::TERM);
        let _ = timeout(PATIENCE.1, child.wait()).await;
        let _ = std::fs::remove_dir_all(&orders.temporary);
        Ok(kill_current_process_group(Signal::KILL)?)
    })
}

/// Writes to the host's log. `eprintln!` would panic if the host had died.
fn say(text: String) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

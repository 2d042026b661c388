//! A server that runs as a child process. It is started under a supervisor, in a process group of its own.

mod confine;
mod output;
mod supervisor;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use home::Home;
use model::{Code, Fields};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use self::confine::is_confined;
pub use self::output::{ChildLog, Line, Lines};
use self::supervisor::Orders;
pub use self::supervisor::supervise_if_asked;
use crate::Reach;
use crate::fault::{Fault, FaultKind};
use crate::router::Router;

/// The folders in the user's home that these programs make on their first run, which a confined child may be unable to.
const FIRST_RUN_FOLDERS: [(&str, &str); 5] =
    [("npx", ".npm"), ("uvx", ".cache/uv"), ("uvx", ".local/share/uv"), ("uv", ".cache/uv"), ("uv", ".local/share/uv")];
/// How long the supervisor gets to stop its group, which is more than it needs.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for output after the end, since a process that left the group may hold the pipes open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub struct Child {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub log: Arc<ChildLog>,
    /// Dropping this stops the child and all that it started.
    pub stop: DropGuard,
}

/// Starts a child. `work` ends only once it has.
pub fn start(home: &Home, reach: &Reach, router: &Arc<Router>, work: &TaskTracker) -> Result<Child, Fault> {
    let failed = |cause: std::io::Error| {
        Fault::new(FaultKind::Other, Code::Process, &reach.name, format!("could not be started: {cause}."))
    };
    let (server, no_secrets) = (&reach.server, Fields::new());
    let secrets = reach.login.as_ref().map_or(&no_secrets, |login| &login.fields);
    let temporary = tempfile::Builder::new().prefix("mortise-child-").tempdir().map_err(failed)?;
    make_first_run_folders(&server.command[0]);
    let orders = Orders {
        host: std::process::id(),
        closed: (!server.unconfined).then(|| own_paths(home)),
        cwd: server.cwd.clone().unwrap_or_else(|| temporary.path().to_owned()),
        temporary: temporary.path().to_owned(),
    };
    let mut command = Command::from(orders.command().map_err(failed)?);
    command.arg(&server.command[0]).args(server.command[1..].iter().map(|argument| server.filled(argument, secrets)));
    command.env_clear().envs(home::inherited_variables());
    if reach.is_personal {
        give_own_home(&mut command, temporary.path());
    }
    command.env("TMPDIR", temporary.path()).envs(reach.variables.iter().cloned());
    command.envs(server.env.iter().map(|(name, value)| (name, server.filled(value, secrets))));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut supervisor = command.spawn().map_err(failed)?;

    let piped = "its streams are piped";
    let (stdin, stdout) = (supervisor.stdin.take().expect(piped), supervisor.stdout.take().expect(piped));
    let (log, stop) = (Arc::new(ChildLog::new(router.clone())), CancellationToken::new());
    let logging = tokio::spawn(log.clone().follow(supervisor.stderr.take().expect(piped)));
    let (stopped, lost) = (stop.clone(), router.lost.clone());
    work.spawn(async move {
        end(supervisor, &stopped).await;
        lost.cancel();
        let _ = tokio::time::timeout(LAST_OUTPUT_WAIT, tokio_util::task::AbortOnDropHandle::new(logging)).await;
        drop(temporary);
    });
    Ok(Child { stdin, stdout, log, stop: stop.drop_guard() })
}

/// Servers keep logins and results in their home, which users must not share. Only the caches of packages stay shared, so
/// that `npx` and `uvx` need not fetch them for each user.
fn give_own_home(command: &mut Command, folder: &Path) {
    let caches = [("npm_config_cache", ".npm"), ("UV_CACHE_DIR", ".cache/uv")];
    command.envs(caches.into_iter().filter_map(|(name, cache)| Some((name, std::env::home_dir()?.join(cache)))));
    command.env("HOME", folder);
}

/// Waits for the supervisor to end, and tells it to once `stopped` is cancelled.
async fn end(mut supervisor: tokio::process::Child, stopped: &CancellationToken) {
    let Some(group) = supervisor.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
    if stopped.run_until_cancelled(supervisor.wait()).await.is_none() {
        let _ = kill_process(group, Signal::TERM);
        let _ = tokio::time::timeout(STOP_TIMEOUT, supervisor.wait()).await;
    }
    // The supervisor does this itself, unless it was killed. The error means that no process is left.
    let _ = kill_process_group(group, Signal::KILL);
    let _ = supervisor.wait().await;
}

/// Mortise's own files and folders. Those that are often links to elsewhere are named too.
fn own_paths(home: &Home) -> Vec<PathBuf> {
    let mut paths = vec![home.root.clone(), home.plugins.clone(), home.cache.clone()];
    paths.extend(home.settings.tls.key.iter().map(|key| home.root.join(key)));
    for folder in [&home.root, &home.plugins] {
        paths.extend(
            folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| path.is_symlink()),
        );
    }
    let names_secret = |name: &str| name.starts_with("MORTISE_") && name.ends_with("_FILE");
    let secret_files = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(names_secret));
    paths.extend(secret_files.filter_map(|(_, file)| std::path::absolute(file.to_str()?.trim()).ok()));
    paths
}

fn make_first_run_folders(program: &str) {
    let needed = FIRST_RUN_FOLDERS.iter().filter(|(name, _)| Path::new(program).ends_with(name));
    for folder in needed.filter_map(|(_, folder)| Some(std::env::home_dir()?.join(folder))) {
        // If this fails, so will the program, with a message of its own.
        let _ = std::fs::create_dir_all(folder);
    }
}

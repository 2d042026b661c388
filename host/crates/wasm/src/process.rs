//! Granted commands. They run outside the sandbox, with no shell, in a process group that ends with the call.

use model::{Code, Failure};
use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;
use wasmtime::component::Resource;

use super::State;
use super::bindings::{ImportResult, process};

/// How long to wait for output after a command ends, since a process that left the group may hold its pipes open.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(2);
const MAX_KEPT_OUTPUT: u64 = 2 << 20;

pub struct Child {
    task: Option<AbortOnDropHandle<std::io::Result<process::Output>>>,
    group: ProcessGroup,
}

/// A process group that is ended only once, since its id may afterwards be given to another.
#[derive(Clone)]
struct ProcessGroup(Arc<Mutex<Option<Pid>>>);

impl ProcessGroup {
    fn end(&self) {
        if let Some(group) = self.0.lock().take() {
            // The error is ignored: it means that no process is left in the group.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.end();
    }
}

impl process::Host for State {
    async fn start(&mut self, command: Vec<String>, directory: Option<String>) -> ImportResult<Resource<Child>> {
        match self.spawn(&command, directory).await {
            Ok(child) => Ok(Ok(self.table.push(child)?)),
            Err(failure) => self.give(Err(failure)),
        }
    }
}

impl process::HostChild for State {
    async fn wait(&mut self, child: Resource<Child>) -> ImportResult<process::Output> {
        let Some(task) = self.table.get_mut(&child)?.task.take() else {
            return self.give(Err(Failure::new(Code::Process, "This command was waited for already.")));
        };
        let output = task.await?;
        self.give(output.map_err(|cause| Failure::new(Code::Process, format!("The command was lost: {cause}."))))
    }

    async fn drop(&mut self, child: Resource<Child>) -> wasmtime::Result<()> {
        self.table.delete(child)?;
        Ok(())
    }
}

impl State {
    async fn spawn(&mut self, command: &[String], directory: Option<String>) -> Result<Child, Failure> {
        let (program, arguments) =
            command.split_first().ok_or_else(|| Failure::new(Code::Process, "The command is empty."))?;
        let workspace = self.outside.imports.commands.allow(command).await?;
        let directory = inside(&workspace, directory.as_deref().unwrap_or(".")).await?;
        self.outside.count_request()?;
        let mut starter = Command::new(program);
        starter.args(arguments).current_dir(directory).env_clear().envs(home::inherited_variables());
        starter.envs(self.variables.iter().cloned());
        starter.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let child = starter.spawn().map_err(|cause| {
            Failure::new(
                Code::Process,
                format!("`{program}` did not start: {cause}. Is it installed, and on the host's PATH?"),
            )
        })?;
        let group = ProcessGroup(Arc::new(Mutex::new(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)))));
        let kept = (self.outside.limits.output.0 / 4).min(MAX_KEPT_OUTPUT) as usize;
        // A task reads from the start, so that several commands can run at once without filling their pipes.
        let task = AbortOnDropHandle::new(tokio::spawn(finish(child, group.clone(), kept)));
        Ok(Child { task: Some(task), group })
    }
}

/// The real path of a folder that the plugin names, which must be in the workspace.
async fn inside(workspace: &Path, directory: &str) -> Result<PathBuf, Failure> {
    // The trailing dot makes the lookup fail for anything but a folder.
    let real = tokio::fs::canonicalize(workspace.join(directory).join("."))
        .await
        .ok()
        .filter(|real| real.starts_with(workspace));
    real.ok_or_else(|| Failure::new(Code::Denied, format!("{directory} is not a folder inside the workspace.")))
}

async fn finish(
    mut child: tokio::process::Child,
    group: ProcessGroup,
    kept: usize,
) -> std::io::Result<process::Output> {
    let (mut stdout, mut stderr) = (HeadAndTail::new(kept), HeadAndTail::new(kept));
    let read = futures::future::join(stdout.read(child.stdout.take()), stderr.read(child.stderr.take()));
    let status = {
        let mut read = std::pin::pin!(futures::future::maybe_done(read));
        let status = tokio::select! {
            status = child.wait() => status,
            () = &mut read => child.wait().await,
        };
        group.end();
        let _ = tokio::time::timeout(LAST_OUTPUT_WAIT, read).await;
        status?
    };
    let exit_code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1);
    Ok(process::Output {
        exit_code,
        truncated: stdout.was_cut || stderr.was_cut,
        stdout: stdout.text(),
        stderr: stderr.text(),
    })
}

/// Keeps the start and the end of a long stream, which is where tools put what matters.
struct HeadAndTail {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    was_cut: bool,
}

impl HeadAndTail {
    fn new(kept: usize) -> Self {
        Self { half: kept / 2, start: Vec::new(), end: VecDeque::new(), was_cut: false }
    }

    async fn read(&mut self, stream: Option<impl AsyncRead + Unpin>) {
        let (Some(mut stream), mut buffer) = (stream, vec![0; 16 << 10]) else { return };
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (early, late) = buffer[..length].split_at(length.min(self.half - self.start.len()));
            self.start.extend(early);
            self.end.extend(late);
            self.was_cut |= self.end.len() > self.half;
            self.end.drain(..self.end.len().saturating_sub(self.half));
        }
    }

    fn text(mut self) -> String {
        let gap = if self.was_cut { "\n…\n" } else { "" };
        String::from_utf8_lossy(&[&self.start, gap.as_bytes(), self.end.make_contiguous()].concat()).into_owned()
    }
}

//! Runs a plugin once: waits for a sandbox, sets the deadline, and keeps long computations off the serving threads.

use std::sync::Arc;

use jiff::Timestamp;
use model::Failure;
use telemetry::TRACES;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::adapter::Adapter;
use super::call::Call;
use super::job::{PluginPart, ReportJob};
use super::launcher::{Launch, Launcher};
use super::questions::RoundState;
use crate::admission::{SandboxPermit, SpareSandbox, Ticket};
use crate::imports::Accounts;
use crate::scheduler::Scheduler;
use crate::{Invocation, LongRunFlag, Reply, accounts};

pub struct Runner {
    launcher: Arc<Launcher>,
    scheduler: Scheduler,
    work: TaskTracker,
}

impl Runner {
    pub fn new(launcher: Launcher, work: TaskTracker) -> Self {
        Self { launcher: Arc::new(launcher), scheduler: Scheduler::default(), work }
    }

    pub async fn run(
        &self,
        call: &Arc<Call>,
        part: PluginPart,
        invocation: Invocation,
        round: RoundState,
    ) -> Result<Reply, Failure> {
        let launch = Launch { round, ..launch(call, part).await? };
        if !launch.executor.is_sandboxed() {
            let span = tracing::trace_span!(target: TRACES, "plugin", plugin = &*launch.part.plugin.name);
            return Box::pin(self.launcher.start_and_invoke(&launch, &invocation).instrument(span)).await?.0;
        }
        let permit = ticket_of(call).wait_for_sandbox(&launch.part.plugin, launch.deadline).await?;
        self.schedule(permit, launch, invocation, None).await.map(|(reply, _)| reply)
    }

    /// Runs a tool that may wait for reports on its caller's accounts. `accounts` is given the tool's deadline, and the
    /// sandbox that is kept for those reports.
    pub async fn run_with_accounts<A: Accounts + 'static>(
        &self,
        call: &Arc<Call>,
        part: PluginPart,
        invocation: Invocation,
        round: RoundState,
        accounts: impl FnOnce(Instant, Arc<SpareSandbox>) -> A,
    ) -> Result<Reply, Failure> {
        let launch = Launch { round, ..launch(call, part).await? };
        let (permit, spare) = ticket_of(call).wait_for_sandbox_and_spare(&launch.part.plugin, launch.deadline).await?;
        let launch = Launch { accounts: Some(Arc::new(accounts(launch.deadline, spare))), ..launch };
        self.schedule(permit, launch, invocation, None).await.map(|(reply, _)| reply)
    }

    /// Runs a report's tool with its adapter. Also gives the time until which the adapter's pages hold.
    pub async fn run_report(
        &self,
        call: &Arc<Call>,
        part: PluginPart,
        invocation: Invocation,
        report: &ReportJob,
    ) -> Result<(Reply, Timestamp), Failure> {
        // Both are compiled before the time of either starts.
        report.adapter.plugin.executor().await?;
        let folder_account = report.adapter.chosen_connection().and_then(accounts::folder_account).cloned();
        let part = PluginPart { folder_account, ..part };
        let (tool, adapter) = (launch(call, part).await?, launch(call, report.adapter.clone()).await?);
        let adapter =
            Launch { deadline: adapter.deadline.min(tool.deadline), long_run: tool.long_run.clone(), ..adapter };
        let permit = match &report.spare {
            Some(spare) => spare.or_another(ticket_of(call), &report.adapter.plugin, tool.deadline).await?,
            None => ticket_of(call).wait_for_sandbox(&report.adapter.plugin, tool.deadline).await?,
        };
        self.schedule(
            permit,
            tool,
            invocation,
            Some(Adapter::new(self.launcher.clone(), adapter, report.tool.item.offer.clone())),
        )
        .await
    }

    /// One permit covers a tool and its adapter, so that no tool holds a sandbox while it waits for another.
    async fn schedule(
        &self,
        permit: SandboxPermit,
        launch: Launch,
        invocation: Invocation,
        adapter: Option<Adapter>,
    ) -> Result<(Reply, Timestamp), Failure> {
        let (call, long_run) = (launch.call.clone(), launch.long_run.clone());
        let (ticket, held) = (ticket_of(&call), (permit, self.work.token()));
        let span = tracing::trace_span!(target: TRACES, "plugin", plugin = &*launch.part.plugin.name);
        let launcher = self.launcher.clone();
        let work = async move {
            // Declared first, so that the permits outlive the sandboxes and the commands that those started.
            let _held = held;
            let adapter = adapter.map(Arc::new);
            let launch = Launch { adapter: adapter.clone().map(|adapter| adapter as _), ..launch };
            let (reply, _) = launcher.start_and_invoke(&launch, &invocation).await?;
            Ok((reply?, adapter.map_or(Timestamp::MAX, |adapter| adapter.valid_until())))
        };
        self.scheduler.run(&ticket.cpu_usage, &long_run, Box::pin(work.instrument(span).in_current_span())).await
    }
}

fn ticket_of(call: &Call) -> &Ticket {
    call.ticket.get().expect("`prepare` admits the call")
}

/// A plugin's time starts once it is compiled, and covers the wait for a sandbox.
async fn launch(call: &Arc<Call>, part: PluginPart) -> Result<Launch, Failure> {
    let executor = part.plugin.executor().await?;
    let (deadline, long_run) = (Instant::now() + part.plugin.limits.timeout, LongRunFlag::default());
    Ok(Launch {
        call: call.clone(),
        part,
        executor,
        round: RoundState::default(),
        adapter: None,
        accounts: None,
        deadline,
        long_run,
    })
}

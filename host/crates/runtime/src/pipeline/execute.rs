//! The second half of a call: approve, write the started row, read the cache, run, ask, and check.

use std::sync::Arc;

use egress::Egress;
use model::Failure;
use serde_json::json;

use super::across_accounts::{AcrossAccounts, CallersAccounts};
use super::call::Call;
use super::job::{Job, JobKind};
use super::questions::Questions;
use super::report::ReportCache;
use super::runner::Runner;
use super::{checking, fixed_resource, results};
use crate::{Output, Reply};

/// The parts of the host that [`execute`] uses.
pub struct Executing {
    pub questions: Questions,
    pub reports: Arc<ReportCache>,
    pub accounts: Arc<AcrossAccounts>,
    pub egress: Arc<Egress>,
    pub runner: Arc<Runner>,
}

/// The steps that few calls take are boxed, since every call copies a future that is as large as its largest step.
pub async fn execute(host: &Executing, call: &Arc<Call>, job: Job) -> Result<Output, Failure> {
    // A view, or a text in the manifest, is read with no permissions, so it takes none of the steps below.
    if let Some(resource) = fixed_resource::of(&job) {
        return Box::pin(fixed_resource::read(call, &job, resource)).await;
    }

    // A request may continue a call that had questions for the client.
    let mut round = host.questions.resume(call, &job).await?;

    // Approve: a tool that the grant file marks waits for the operator's yes.
    if let Some(tool) = job.tool_to_approve().filter(|_| !round.is_approved) {
        Box::pin(host.questions.require_approval(call, &tool.name)).await?;
        round.is_approved = true;
    }

    // Started row: no effect outside the host without a row before it.
    if job.may_have_effects() {
        Box::pin(call.record(call.request.target.events().started, json!({}))).await?;
        call.facts().may_have_effect = true;
    }

    // Cache: a report that is cached runs nothing. One that is not is run and checked once, for all who wait for it.
    if let JobKind::Report(report) = job.kind {
        return Box::pin(host.reports.get_or_fetch(call, job.part, job.invocation, *report)).await;
    }

    // A connection's test starts with a new token, since the last one may outlive the login that it came from.
    if let JobKind::ConnectionTest { renews_token: true, .. } = job.kind
        && let (Some(connection), Some(spec)) = (job.part.chosen_connection(), &job.part.plugin.manifest().connection)
    {
        Box::pin(host.egress.renew_token(&job.part.plugin.policy, connection, spec)).await?;
    }

    loop {
        // Run: in a fresh sandbox, with the answers so far.
        let (part, invocation) = (job.part.clone(), job.invocation.clone());
        let mut reply = if job.uses_accounts() {
            let accounts = |deadline, spare| {
                let (host, call, part) = (host.accounts.clone(), call.clone(), job.part.clone());
                CallersAccounts { host, call, part, deadline, spare }
            };
            Box::pin(host.runner.run_with_accounts(call, part, invocation, round.clone(), accounts)).await?
        } else {
            host.runner.run(call, part, invocation, round.clone()).await?
        };

        // Ask: a plugin asks by returning its questions, so no sandbox waits on a person.
        if let Reply::NeedsInput { questions, state } = reply {
            match Box::pin(host.questions.ask(call, &job, &mut round, &questions, state)).await? {
                Some(questions_in_reply) => return Ok(questions_in_reply),
                None => continue,
            }
        }

        // Check: the result must fit the tool's output schema and MCP's shapes.
        let (output, memory) = checking::reply(call, &mut reply, |reply| results::check(&job, reply)).await?;
        if memory.is_some() {
            call.facts().result_memory = memory;
        }
        return Ok(output);
    }
}

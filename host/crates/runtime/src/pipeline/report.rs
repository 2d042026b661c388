//! Caches reports. Callers who miss at the same time share one fetch: in this process by joining it, and across
//! processes by a lease.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use model::{Code, Digest, Failure, JsonText, Owner, Principal};
use serde_json::{Value, json};
use store::{CachedReport, Leases, Reports, Store};
use telemetry::METRICS;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::call::{Call, host_stopped};
use super::checking::{self, COPIES_OF_A_RESULT};
use super::job::{PluginPart, ReportJob};
use super::outcome::shows_blanking;
use super::results;
use super::runner::Runner;
use super::single_flight::SingleFlight;
use crate::catalog::Plugin;
use crate::{Invocation, LARGE, Output};

/// How long an account's fetch goes on at least, once the tool that asked for it has stopped waiting. Such a tool tells
/// its caller to ask again, which takes longer than a client's own retry.
const GRACE_OF_ACCOUNTS: Duration = Duration::from_secs(60);
/// A grace is cut to this, so that its end cannot overflow the clock.
const LONGEST_GRACE: Duration = Duration::from_secs(24 * 60 * 60);
/// How far replicas' clocks may differ.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub struct ReportCache {
    reports: Reports,
    leases: Leases,
    runner: Arc<Runner>,
    /// Each fetch gives the report, and whether plugins ran for it.
    fetches: SingleFlight<(Arc<CachedReport>, bool)>,
    fetch_grace: Duration,
    abort: CancellationToken,
}

/// One report for one account, ready to be fetched.
struct ReportFetch {
    call: Arc<Call>,
    part: PluginPart,
    invocation: Invocation,
    job: ReportJob,
    runner: Arc<Runner>,
    /// Its turns at the adapter's origins, if it is one of many.
    _turns: Vec<OwnedSemaphorePermit>,
}

impl ReportCache {
    pub fn new(
        store: &Store,
        runner: Arc<Runner>,
        fetch_grace: Duration,
        work: TaskTracker,
        abort: CancellationToken,
    ) -> Self {
        Self {
            reports: store.reports.clone(),
            leases: store.leases.clone(),
            runner,
            fetches: SingleFlight::new(work),
            fetch_grace: fetch_grace.min(LONGEST_GRACE),
            abort,
        }
    }

    pub async fn get_or_fetch(
        &self,
        call: &Arc<Call>,
        part: PluginPart,
        invocation: Invocation,
        job: ReportJob,
    ) -> Result<Output, Failure> {
        let (report, cache) = self.get(call, part, invocation, job, std::future::ready(Vec::new())).await?;
        call.note("cache", cache);
        if report.data.len() > LARGE {
            let mut memory = call.memory();
            Box::pin(memory.grow_to(COPIES_OF_A_RESULT * report.data.len())).await?;
            call.facts().result_memory = Some(memory);
        }
        let reply = || JsonText::checked(format!(r#"{{"data":{},"cache":"{cache}"}}"#, report.data));
        Ok(Output::Value(if cache == "miss" { reply() } else { report.hit.get_or_init(reply).clone() }))
    }

    /// Gives the report, and `hit` or `miss`. Only a report that is not cached waits for `turns`, and holds them while it
    /// is fetched.
    pub async fn get(
        &self,
        call: &Arc<Call>,
        part: PluginPart,
        invocation: Invocation,
        job: ReportJob,
        turns: impl Future<Output = Vec<OwnedSemaphorePermit>>,
    ) -> Result<(Arc<CachedReport>, &'static str), Failure> {
        // What a file that is only tried gives must neither come from the cache nor go into it.
        let is_cacheable = part.plugin.is_installed && job.adapter.plugin.is_installed;
        let key = is_cacheable.then(|| cache_key(call, &part, &job));
        let ttl = ttl(&job);
        let fetch =
            |_turns| ReportFetch { call: call.clone(), part, invocation, job, runner: self.runner.clone(), _turns };
        let (report, is_miss) = match key {
            None => (Box::pin(fetch(turns.await).run()).await?, true),
            Some(key) => match read(&self.reports, &key, ttl).await {
                Some(cached) => (cached, false),
                None => Box::pin(self.fetch_once(key, fetch(turns.await))).await?,
            },
        };
        let cache = if is_miss { "miss" } else { "hit" };
        call.facts().has_blanked |= report.is_blanked;
        METRICS.count_report(cache);
        Ok((report, cache))
    }

    /// Also says whether this call has a miss, which only the one whose plugins ran does.
    async fn fetch_once(&self, key: String, fetch: ReportFetch) -> Result<(Arc<CachedReport>, bool), Failure> {
        let (reports, leases, abort, own_key) =
            (self.reports.clone(), self.leases.clone(), self.abort.clone(), key.clone());
        let grace = self.fetch_grace.max(if fetch.job.spare.is_some() { GRACE_OF_ACCOUNTS } else { Duration::ZERO });
        let work = move |abandoned: CancellationToken| async move {
            let unwanted = || Failure::new(Code::Cancelled, "Nobody waits for the report any more.");
            let leased = async {
                // Without a lease, the worst that can happen is a second fetch.
                let name = format!("report {own_key}");
                let lease = abandoned.run_until_cancelled(leases.acquire(&name)).await.ok_or_else(unwanted)?.ok();
                let outcome = abandoned.run_until_cancelled(read_or_fetch(&reports, &own_key, &fetch)).await;
                if let Some(lease) = lease {
                    lease.release().await;
                }
                outcome.ok_or_else(unwanted)?
            };
            abort.run_until_cancelled(leased).await.unwrap_or_else(|| Err(host_stopped()))
        };
        let ((report, has_run), is_first) = self.fetches.run(key, grace, work).await?;
        Ok((report, has_run && is_first))
    }
}

impl ReportFetch {
    async fn run(&self) -> Result<Arc<CachedReport>, Failure> {
        let fetched = match self.attempt().await {
            Err(failure) if failure.code == Code::Restart => self.attempt().await,
            fetched => fetched,
        };
        fetched.map_err(|failure| match failure.code {
            Code::Unsupported => {
                self.job.tool.item.unsupported_platform(&self.job.adapter.plugin.name, &failure.message)
            }
            _ => failure,
        })
    }

    async fn attempt(&self) -> Result<Arc<CachedReport>, Failure> {
        let (tool, started) = (&self.job.tool, Timestamp::now());
        let run = self.runner.run_report(&self.call, self.part.clone(), self.invocation.clone(), &self.job);
        let (mut reply, valid_until) = run.await?;
        let (output, _memory) = checking::reply(&self.call, &mut reply, |reply| results::of_tool(tool, reply)).await?;
        let Output::Value(data) = output else {
            return Err(results::invalid(&tool.plugin, "a report that is not a JSON object"));
        };
        let expires_at = started.checked_add(ttl(&self.job)).unwrap_or(Timestamp::MAX).min(valid_until);
        let has_blanked = self.call.facts().has_blanked;
        Ok(Arc::new(CachedReport::new(data.text().to_owned(), expires_at, has_blanked && shows_blanking(data.text()))))
    }
}

/// Another process may have fetched the report while this one waited for the lease.
async fn read_or_fetch(
    reports: &Reports,
    key: &str,
    fetch: &ReportFetch,
) -> Result<(Arc<CachedReport>, bool), Failure> {
    if let Some(cached) = read(reports, key, ttl(&fetch.job)).await {
        return Ok((cached, false));
    }
    let (fetched, parts) = (fetch.run().await?, [&fetch.job.adapter, &fetch.part]);
    let known_caller = parts.iter().any(|part| part.plugin.policy.may_learn_user()).then_some(&fetch.call.principal);
    if fetched.expires_at > Timestamp::now()
        && let Err(cause) = reports.put(parts.map(|part| &part.owner), known_caller, key, &fetched).await
    {
        tracing::warn!("A report could not be cached: {cause:#}");
    }
    Ok((fetched, true))
}

/// A report that would last longer than its `ttl` from now was cached while the clock was ahead, and is passed over.
async fn read(reports: &Reports, key: &str, ttl: Duration) -> Option<Arc<CachedReport>> {
    let read = reports.get(key).await.inspect_err(|cause| tracing::warn!("The cache could not be read: {cause:#}"));
    let latest = Timestamp::now().checked_add(ttl.saturating_add(CLOCK_SKEW)).unwrap_or(Timestamp::MAX);
    read.ok()?.filter(|report| report.expires_at <= latest)
}

/// The grant file's `ttl` for the report, or else its author's.
fn ttl(job: &ReportJob) -> Duration {
    let (tool, grant) = (&job.tool, job.tool.plugin.grant.as_ref());
    let set = grant.and_then(|grant| grant.ttl.get(&tool.item.offer.declared.name).or(grant.ttl.get(&tool.name)));
    set.map_or(Duration::from_secs(job.report().ttl_seconds.into()), |ttl| **ttl)
}

/// A digest of all that a report's result can depend on, so that it never reaches a caller who could not have computed it.
fn cache_key(call: &Call, part: &PluginPart, job: &ReportJob) -> String {
    let (tool, adapter, report) = (&part.plugin, &job.adapter.plugin, job.report());
    let version_of =
        |part: &PluginPart| json!(part.chosen_connection().map(|connection| (&connection.id, connection.version)));
    let datasets = report.needs().map(|need| &need.dataset).filter(|dataset| tool.policy.dataset(dataset).is_ok());
    // Every field is named, so that a new one cannot be left out. The connection is in the key with its version, below.
    let Owner { tenant, plugin: platform, connection: _, user } = &job.adapter.owner;
    let what = (tenant, platform, &report.report_type, &job.tool.item.offer.declared.name);
    let how = (
        &tool.version.digest,
        &adapter.version.digest,
        version_of(&job.adapter),
        Vec::from_iter(datasets),
        ttl(job).as_secs(),
    );
    let mut parts = vec![json!(what), job.arguments.clone(), json!(how)];
    parts.extend(part.chosen_connection().map(|_| json!({ "toolConnection": version_of(part) })));
    parts.extend(user.as_ref().or(part.owner.user.as_ref()).map(|user| json!({ "owner": user })));
    parts.extend(call.result_budget.map(|bytes| json!({ "resultBudget": bytes })));
    for (role, plugin) in [("tool", tool), ("adapter", adapter)] {
        parts.extend(access(&call.principal, plugin).into_iter().map(|fact| json!([role, fact])));
    }
    let mut key = Value::from(parts);
    key.sort_all_objects();
    Digest::of(key.to_string().as_bytes()).hex().to_owned()
}

/// What a plugin can reach for this caller, beyond what its digest tells. The digest covers what it asks for, so of its
/// grant only the differences count.
fn access(principal: &Principal, plugin: &Plugin) -> Vec<Value> {
    let policy = &plugin.policy;
    let mut facts = Vec::from_iter(plugin.grant_differences.iter().map(|difference| json!(difference)));
    facts.extend(policy.folders().map(|(name, path, _)| json!({ "folder": name, "path": path.to_string_lossy() })));
    facts.extend(plugin.variables().into_iter().map(|variable| json!({ "variable": variable })));
    if policy.may_learn_user() {
        facts.push(json!({ "user": principal.user }));
    }
    if policy.workspace_access().is_some() || policy.may_run_commands() {
        facts.push(json!({ "workspace": principal.workspace.as_ref().map(|folder| folder.to_string_lossy()) }));
        facts.push(json!({ "isLocal": principal.is_local }));
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{plugin, principal};

    #[test]
    fn callers_share_a_report_only_if_its_plugin_can_reach_the_same_for_both() {
        let manifest = json!({
            "permissions": { "http": ["a.example"] },
            "optionalPermissions": { "workspace": "read", "commands": ["make"], "folders": { "notes": "read" } },
        });
        let (plain, workspace, commands) = ("", "workspace = 'read'", "commands = ['make']");
        let folder = |path: &str| format!("folders.notes = {{ path = '{path}', access = 'read' }}");
        let reach = |(granted, is_local, at): (&str, bool, &str)| {
            access(
                &principal(is_local, Some(at)),
                &plugin(&manifest, &format!("[allow]\nhttp = ['a.example']\n{granted}")),
            )
        };
        for (one, other, is_shared) in [
            ((plain, true, "/a"), (plain, false, "/b"), true),
            ((workspace, false, "/a"), (workspace, false, "/a"), true),
            ((workspace, false, "/a"), (workspace, false, "/b"), false),
            ((workspace, false, "/a"), (plain, false, "/a"), false),
            ((commands, true, "/a"), (commands, false, "/a"), false),
            (("addresses = ['10.0.0.7']", false, "/a"), (plain, false, "/a"), false),
            ((&folder("/x"), false, "/a"), (&folder("/y"), false, "/a"), false),
        ] {
            assert_eq!(reach(one) == reach(other), is_shared, "{one:?} {other:?}");
        }
        assert_ne!(access(&principal(false, None), &plugin(&manifest, "")), reach((plain, false, "/a")));
    }
}

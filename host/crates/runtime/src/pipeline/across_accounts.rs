//! Lets a tool list its caller's accounts, and run one of its plugin's `accountReports` on many of them at once.
//!
//! Each account's run is an ordinary report: it has its own sandboxes, its adapter's grant and its own entry in the
//! cache. The tool gets only the results, so it never holds a credential or another account's failure.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use model::{Code, Failure, Name, Permission, TenantId, coerce};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::Connections;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Duration, Instant, timeout_at};

use super::call::Call;
use super::job::{PluginPart, ReportJob};
use super::prepare::{check_datasets, unreadable_connections};
use super::report::ReportCache;
use crate::Invocation;
use crate::admission::SpareSandbox;
use crate::catalog::{Catalog, Listed, Plugin, ServedTool};
use crate::imports::Accounts;

/// The most accounts in one request, each of which is a waiting task and a name in the audit row.
const MAX_ACCOUNTS: usize = 1000;
/// The tool keeps this fraction of its time for what it does with the results.
const TIME_KEPT: u32 = 10;
/// It keeps no less than this, unless that is over half of its time.
const LEAST_TIME_KEPT: Duration = Duration::from_secs(5);

/// The parts of the host that all such calls share.
pub struct AcrossAccounts {
    pub catalog: Catalog,
    pub connections: Connections,
    pub reports: Arc<ReportCache>,
    pub origin_turns: OriginTurns,
}

/// Bounds how many of a tenant's accounts are fetched from one origin at once, over all of its calls.
pub struct OriginTurns {
    most: usize,
    free: Mutex<HashMap<(TenantId, String), Arc<Semaphore>>>,
}

/// One call's use of its caller's accounts.
pub struct CallersAccounts {
    pub host: Arc<AcrossAccounts>,
    pub call: Arc<Call>,
    pub part: PluginPart,
    pub deadline: Instant,
    pub spare: Arc<SpareSandbox>,
}

/// An account as a plugin names it. An adapter that takes no connection has one account, without a name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AccountName {
    platform: String,
    #[serde(default)]
    account: Option<String>,
}

#[async_trait]
impl Accounts for CallersAccounts {
    async fn list(&self, report: &str) -> Result<String, Failure> {
        let reachable = self.reachable(&*self.report(report).await?).await?;
        Ok(json!(Vec::from_iter(reachable.into_iter().map(|(name, _)| name))).to_string())
    }

    async fn run(&self, report: &str, arguments: &str, accounts: &str, patience: Duration) -> Result<String, Failure> {
        let tool = self.report(report).await?;
        let check =
            || crate::off_serving_threads(arguments.len() > crate::LARGE, || checked_arguments(&tool, arguments));
        let (arguments, wanted) = (super::checking::arguments(&self.call, check).await?, checked_names(accounts)?);
        let reachable = self.reachable(&tool).await?;
        let adapter_of = |name| reachable.iter().find(|(known, _)| known == name).map(|(_, adapter)| adapter);
        let adapters = Vec::from_iter(wanted.iter().map(adapter_of));
        self.record_start(&adapters).await?;

        let timeout = self.part.plugin.limits.timeout;
        let kept = (timeout / TIME_KEPT).max(LEAST_TIME_KEPT).min(timeout / 2);
        let deadline = (Instant::now() + patience).min(self.deadline - kept);
        let runs = adapters.iter().map(async |adapter| {
            let adapter =
                adapter.ok_or_else(|| Failure::new(Code::NotConnected, "The caller has no such account."))?.clone();
            let run = timeout_at(deadline, self.run_on(&tool, adapter, &arguments)).await;
            run.unwrap_or_else(|_| Err(Failure::new(Code::Timeout, "The account did not answer in time. Ask again.")))
        });
        let results = join_all(Vec::from_iter(runs)).await;

        // Only the names that the operator gave reach the row, and none that a plugin made up.
        let known = wanted.iter().zip(&results).zip(&adapters).filter(|(_, adapter)| adapter.is_some());
        let mut facts = self.call.facts();
        for ((AccountName { platform, account }, result), _) in known {
            let name = account.iter().fold(platform.clone(), |platform, account| format!("{platform}/{account}"));
            let outcome = result.as_ref().map_or_else(|failure| failure.code.as_str(), |(_, cache)| *cache);
            facts.metadata.entry("accounts").or_insert(json!({}))[name] = outcome.into();
        }
        let as_json = |result: Result<(String, &str), Failure>| match result {
            Ok((data, cache)) => format!(r#"{{"data":{data},"cache":"{cache}"}}"#),
            Err(failure) => failure.to_json().to_string(),
        };
        Ok(format!("[{}]", Vec::from_iter(results.into_iter().map(as_json)).join(",")))
    }
}

impl CallersAccounts {
    /// One of the plugin's own reports, with the adapters that can serve it.
    async fn report(&self, name: &str) -> Result<Arc<Listed<ServedTool>>, Failure> {
        let plugin = &self.part.plugin;
        let offer = plugin.offers.account_reports.iter().find(|offer| offer.declared.name == name);
        let unknown = || Failure::new(Code::Denied, "The plugin's `accountReports` have no report of that name.");
        let (offer, snapshot) = (offer.ok_or_else(unknown)?.clone(), self.host.catalog.complete().await);
        let can_serve = |adapter: &&Arc<Plugin>| offer.declared.report.as_ref().is_some_and(|it| adapter.can_serve(it));
        let adapters =
            snapshot.plugins.values().filter(|adapter| adapter.is_offered()).filter(can_serve).cloned().collect();
        let item = ServedTool { offer, adapters };
        let (name, plugin) = (name.to_owned(), plugin.clone());
        Ok(Arc::new(Listed { name, plugin, item, listing: Value::Null, text: Default::default() }))
    }

    /// The caller's accounts on the report's adapters, each with its adapter's part in a run.
    async fn reachable(&self, tool: &Listed<ServedTool>) -> Result<Vec<(AccountName, PluginPart)>, Failure> {
        let principal = &self.call.principal;
        let snapshot = self.host.catalog.current();
        let connections = crate::accounts::usable(&self.host.connections, &snapshot, principal, Duration::ZERO).await;
        let connections = connections.map_err(unreadable_connections)?;
        let connections = crate::accounts::visible(connections.iter(), principal, &self.call.listed_name());
        let mut reachable = Vec::new();
        for adapter in &tool.item.adapters {
            let name = |account: Option<&Name>| AccountName {
                platform: adapter.name.to_string(),
                account: account.map(Name::to_string),
            };
            let part = |owner, connection| PluginPart {
                plugin: adapter.clone(),
                owner,
                connection,
                folder_account: None,
                is_read_only: true,
            };
            if adapter.manifest().connection.is_none() {
                reachable.push((name(None), part(principal.owner(&adapter.name), None)));
                continue;
            }
            let own = connections.iter().filter(|connection| connection.plugin == adapter.name);
            // A user's connection that was made during this call is left out, since the tool's stored values are not theirs.
            let own = own.filter(|connection| connection.user.is_none() || connection.user == self.part.owner.user);
            reachable.extend(own.map(|own| (name(Some(&own.name)), part(own.owner(), Some(Ok(own.clone()))))));
        }
        Ok(reachable)
    }

    /// Writes a started row if an adapter may have an effect outside the host.
    async fn record_start(&self, adapters: &[Option<&PluginPart>]) -> Result<(), Failure> {
        if adapters.iter().flatten().any(|adapter| adapter.may_have_effects()) {
            self.call.record(self.call.request.target.events().started, json!({})).await?;
            self.call.facts().may_have_effect = true;
        }
        Ok(())
    }

    /// One account's result as JSON, and whether that was a cache `hit` or a `miss`.
    async fn run_on(
        &self,
        tool: &Arc<Listed<ServedTool>>,
        adapter: PluginPart,
        arguments: &Value,
    ) -> Result<(String, &'static str), Failure> {
        let (plugin, spare) = (adapter.plugin.clone(), Some(self.spare.clone()));
        let job = ReportJob { tool: tool.clone(), adapter, arguments: arguments.clone(), spare };
        check_datasets(&tool.plugin, job.report(), &plugin).inspect_err(|_| self.call.note("denied", true))?;
        let invocation = Invocation::of_tool(&tool.item.offer.declared, arguments.to_string());
        let turns = self.host.origin_turns.take(&self.call.principal.tenant.id, &plugin);
        let (report, cache) =
            Box::pin(self.host.reports.get(&self.call, self.part.clone(), invocation, job, turns)).await?;
        Ok((report.data.clone(), cache))
    }
}

impl OriginTurns {
    pub fn new(most: usize) -> Self {
        Self { most: most.min(Semaphore::MAX_PERMITS), free: Mutex::default() }
    }

    /// Waits for a turn at each origin that the adapter may reach. All take them in one order, so none waits for ever.
    async fn take(&self, tenant: &TenantId, adapter: &Plugin) -> Vec<OwnedSemaphorePermit> {
        let origin_of = |permission| match permission {
            Permission::Http(requests) => Some(requests.origin().to_string()),
            _ => None,
        };
        let (origins, mut turns) =
            (BTreeSet::from_iter(adapter.policy.granted().list().into_iter().filter_map(origin_of)), Vec::new());
        for origin in origins {
            let new = || Arc::new(Semaphore::new(self.most));
            let free = self.free.lock().entry((tenant.clone(), origin)).or_insert_with(new).clone();
            turns.push(free.acquire_owned().await.expect("never closed"));
        }
        turns
    }
}

fn checked_arguments(tool: &Listed<ServedTool>, json: &str) -> Result<Value, Failure> {
    let (offer, wrong) = (&tool.item.offer, |cause: String| Failure::new(Code::InvalidArguments, cause));
    let mut arguments =
        serde_json::from_str(json).map_err(|cause| wrong(format!("`arguments` is no JSON: {cause}")))?;
    coerce(&offer.declared.input_schema, &mut arguments);
    offer.input.check(&arguments).map_err(wrong)?;
    Ok(arguments)
}

fn checked_names(json: &str) -> Result<Vec<AccountName>, Failure> {
    let names = serde_json::from_str::<Vec<AccountName>>(json).ok().filter(|names| names.len() <= MAX_ACCOUNTS);
    let message = || format!("`accounts` must be a list of up to {MAX_ACCOUNTS} of the entries that `accounts` gave.");
    names.ok_or_else(|| Failure::new(Code::InvalidArguments, message()))
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::testing::plugin;

    #[test]
    fn a_tenants_turns_at_one_origin_are_bounded_and_hold_up_nobody_else() {
        let adapter = |origins: &str| plugin(&json!({}), &format!("allow.http = [{origins}]"));
        let (turns, [acme, globex]) = (OriginTurns::new(1), ["acme", "globex"].map(|name| name.parse().unwrap()));
        let take = |tenant, origins| turns.take(tenant, &adapter(origins)).now_or_never();
        let first = take(&acme, "'GET a.example/x', 'PUT a.example'").unwrap();
        assert!(take(&acme, "'b.example', 'a.example'").is_none());
        assert!(take(&acme, "'b.example'").is_some() && take(&globex, "'a.example'").is_some());
        drop(first);
        assert!(take(&acme, "'a.example'").is_some());
    }

    #[test]
    fn a_request_names_a_thousand_accounts_at_most() {
        let names = |count| checked_names(&json!(vec![json!({ "platform": "a" }); count]).to_string());
        assert!(names(1000).is_ok() && names(1001).is_err() && checked_names("[1]").is_err());
    }
}

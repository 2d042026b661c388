//! Reports: the host picks the adapter and the account, and caches the result.

mod flights;
mod platform;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

pub use self::flights::Flights;
pub use self::platform::Platform;
use super::asking::Memory;
use super::dispatch::checked_arguments;
use super::lists::accounts;
use super::run::{Invocation, Run};
use super::{Call, Output, results};
use crate::catalog::{Listed, Plugin, Tool};
use crate::config::{Digest, Failure, JsonText};
use crate::manifest::Report;
use crate::store::{Cached, Connection};
use crate::telemetry::METRICS;

/// One report for one account, ready to fetch.
struct Order {
    call: Arc<Call>,
    tool: Arc<Listed<Tool>>,
    adapter: Arc<Plugin>,
    connection: Option<Connection>,
    arguments: Value,
    ttl: Duration,
}

impl Call {
    pub(super) async fn report(self: &Arc<Self>, tool: &Arc<Listed<Tool>>) -> Result<Output, Failure> {
        let declared = &tool.item.offer.declared;
        let report = declared.report.as_ref().expect("dispatch checked that it is a report");
        self.note("reportType", report.report_type.as_str());
        let mut arguments = self.request.arguments.clone();
        let adapter = take_adapter(&tool.item, &mut arguments)?;
        self.note("platform", &*adapter.name);
        let account = arguments.shift_remove("account").filter(|account| !account.is_null());
        let arguments = checked_arguments(tool, arguments)?;
        if !adapter.can_serve(report) {
            return Err(unsupported(&adapter));
        }
        let readable = self.readable_datasets(tool, report, &adapter)?;
        let connection =
            self.pick_connection(|all| self.choose_account(&tool.item, &adapter, all, account.as_ref())).await?;
        if let Some(connection) = &connection {
            self.note("account", &*connection.name);
        }
        self.before_running(tool, &mut Memory::default()).await?;

        let set_ttl =
            tool.plugin.grant.as_ref().and_then(|grant| grant.ttl.get(&declared.name).or(grant.ttl.get(&tool.name)));
        let ttl = set_ttl.map_or(Duration::from_secs(report.ttl_seconds.into()), |ttl| **ttl);
        let order = Order { call: self.clone(), tool: tool.clone(), adapter, connection, arguments, ttl };
        let (cached, cache) = self.host.flights.get(order.key(report, &readable), order).await?;
        self.note("cache", cache);
        METRICS.count_report(cache);
        let reply = || JsonText::checked(format!(r#"{{"data":{},"cache":"{cache}"}}"#, cached.data));
        Ok(Output::Value(if cache == "hit" { cached.hit.get_or_init(reply).clone() } else { reply() }))
    }

    /// Checked before the cache is, so that revoking a dataset also withholds what was cached from it.
    fn readable_datasets<'a>(
        self: &Arc<Self>,
        tool: &Listed<Tool>,
        report: &'a Report,
        adapter: &Plugin,
    ) -> Result<Vec<&'a str>, Failure> {
        let policy = &tool.plugin.policy;
        for group in &report.requires {
            let supplied = group.iter().filter(|need| adapter.manifest().supplies(&need.dataset));
            if let Some(denied @ Err(_)) = supplied.map(|need| policy.dataset(&need.dataset)).reduce(Result::or) {
                Run::new(self, &tool.plugin).noting_denial(denied)?;
            }
        }
        Ok(report.needs().map(|need| need.dataset.as_str()).filter(|dataset| policy.dataset(dataset).is_ok()).collect())
    }

    fn choose_account(
        &self,
        tool: &Tool,
        adapter: &Plugin,
        all: &[Connection],
        account: Option<&Value>,
    ) -> Result<Option<Connection>, Failure> {
        if account.is_some() && accounts(tool, all).is_empty() {
            return Err(Failure::new("invalid_arguments", "`account` is only for a tenant with several connections."));
        }
        // A name of digits may come as a number.
        let name =
            account.map(|account| account.as_str().map_or_else(|| account.to_string(), |name| name.trim().to_owned()));
        adapter.manifest().connection.as_ref().map(|_| self.choose(all, &adapter.name, name.as_deref())).transpose()
    }
}

impl Order {
    fn key(&self, report: &Report, readable: &[&str]) -> String {
        let connection = self.connection.as_ref().map(|connection| (&connection.id, connection.version));
        let what =
            (&self.call.caller.tenant.id, &self.adapter.name, &report.report_type, &self.tool.item.offer.declared.name);
        let versions =
            (&self.tool.plugin.code.digest, &self.adapter.code.digest, connection, readable, self.ttl.as_secs());
        let mut key = json!([what, self.arguments, versions]);
        key.sort_all_objects();
        Digest::of(key.to_string().as_bytes()).hex().to_owned()
    }

    async fn fetch(&self) -> Result<Arc<Cached>, Failure> {
        let fetched = match self.attempt().await {
            Err(failure) if failure.code == "restart" => self.attempt().await,
            fetched => fetched,
        };
        fetched.map_err(|failure| if failure.code == "unsupported" { unsupported(&self.adapter) } else { failure })
    }

    async fn attempt(&self) -> Result<Arc<Cached>, Failure> {
        let (tool, started) = (&self.tool, Timestamp::now());
        let adapter = Run::new(&self.call, &self.adapter).with_connection(self.connection.clone());
        let platform = Arc::new(Platform::new(adapter, self.adapter.program().await?, tool.item.offer.clone()));
        let invocation =
            Invocation::Tool { name: tool.item.offer.declared.name.clone(), arguments: self.arguments.to_string() };
        let reply = Run::new(&self.call, &tool.plugin).with_platform(platform.clone()).execute(invocation).await?;
        match results::of_tool(tool, reply)? {
            Output::Value(data) => {
                let ttl_ends = started.checked_add(self.ttl).unwrap_or(Timestamp::MAX);
                Ok(Arc::new(Cached::new(data.text().to_owned(), ttl_ends.min(platform.valid_until()))))
            }
            _ => Err(results::invalid(&tool.plugin, "a report that is not a JSON object")),
        }
    }
}

fn take_adapter(tool: &Tool, arguments: &mut Map<String, Value>) -> Result<Arc<Plugin>, Failure> {
    let platform = arguments.shift_remove("platform").unwrap_or_default();
    tool.adapters.iter().find(|adapter| platform == *adapter.name).cloned().ok_or_else(|| {
        let names = json!(Vec::from_iter(tool.adapters.iter().map(|adapter| &adapter.name)));
        Failure::new("invalid_arguments", format!("`platform` must be one of {names}"))
    })
}

fn unsupported(adapter: &Plugin) -> Failure {
    Failure::new("unsupported_platform", "").with("platform", &*adapter.name)
}

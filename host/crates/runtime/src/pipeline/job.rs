//! A call that has been admitted, found, authorized and validated. It is plain data, ready to be executed.

use std::sync::Arc;

use model::{Failure, Name, Owner, Permission, Policy, Report};
use serde_json::Value;
use store::Connection;

use crate::Invocation;
use crate::admission::SpareSandbox;
use crate::catalog::{Listed, LocatedResource, Plugin, ServedTool};

pub struct Job {
    pub part: PluginPart,
    pub invocation: Invocation,
    pub kind: JobKind,
}

/// One plugin's part in a call. A report has two: its tool's and its adapter's.
#[derive(Clone)]
pub struct PluginPart {
    /// The version that was found. The call keeps it, and its grant, whatever is swapped in meanwhile.
    pub plugin: Arc<Plugin>,
    pub owner: Owner,
    /// None if the plugin takes no connection. An error is for the plugin to get if it turns out to need one.
    pub connection: Option<Result<Connection, Failure>>,
    /// The account whose part it sees of a folder that is split by account, if that is not its connection.
    pub folder_account: Option<Name>,
    /// False only for a tool whose author does not say that it changes nothing.
    pub is_read_only: bool,
}

pub enum JobKind {
    Tool(Arc<Listed<ServedTool>>),
    Report(Box<ReportJob>),
    Prompt,
    Resource { resource: LocatedResource, uri: String },
    Completion,
    ConnectionTest { renews_token: bool, lists_accounts: bool },
}

pub struct ReportJob {
    pub tool: Arc<Listed<ServedTool>>,
    pub adapter: PluginPart,
    /// Less those that the host has taken: the platform and the account.
    pub arguments: Value,
    /// The sandbox that is kept for it, if a tool waits for this report.
    pub spare: Option<Arc<SpareSandbox>>,
}

impl Job {
    /// The tool that is called, if the grant file makes it wait for the operator's yes.
    pub fn tool_to_approve(&self) -> Option<&Listed<ServedTool>> {
        let tool = match &self.kind {
            JobKind::Tool(tool) => tool,
            JobKind::Report(report) => &report.tool,
            _ => return None,
        };
        self.part.plugin.needs_approval.contains(&tool.item.offer.declared.name).then_some(tool)
    }

    /// Whether it is a tool that may run reports on its caller's accounts.
    pub fn uses_accounts(&self) -> bool {
        let plugin = &self.part.plugin;
        matches!(self.kind, JobKind::Tool(_))
            && !plugin.offers.account_reports.is_empty()
            && plugin.policy.check(&Permission::Accounts).is_ok()
    }

    /// Whether running it may change something outside the host, which must leave a row even if the host is killed.
    pub fn may_have_effects(&self) -> bool {
        let adapter = match &self.kind {
            JobKind::Report(report) => Some(&report.adapter),
            _ => None,
        };
        [&self.part].into_iter().chain(adapter).any(PluginPart::may_have_effects)
    }
}

impl PluginPart {
    pub fn may_have_effects(&self) -> bool {
        may_have_effects(&self.plugin.policy, self.is_read_only)
    }

    pub fn chosen_connection(&self) -> Option<&Connection> {
        self.connection.as_ref()?.as_ref().ok()
    }
}

impl ReportJob {
    pub fn report(&self) -> &Report {
        self.tool.item.offer.declared.report.as_ref().expect("only a report's tool is given a report's job")
    }
}

fn may_have_effects(policy: &Policy, is_read_only: bool) -> bool {
    let may_write_elsewhere = policy.may_use_network() || policy.may_write_database();
    policy.may_run_commands() || policy.may_write_files() || may_write_elsewhere && !is_read_only
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::plugin;

    #[test]
    fn only_the_network_and_the_database_are_excused_by_being_read_only() {
        let asks = json!({ "permissions": { "http": ["a.example"], "commands": ["make"], "workspace": "write", "sql": "write" } });
        for (granted, if_read_only, otherwise) in [
            ("", false, false),
            ("workspace = 'read'", false, false),
            ("http = ['a.example']", false, true),
            ("sql = 'read'", false, false),
            ("sql = 'write'", false, true),
            ("commands = ['make']", true, true),
            ("workspace = 'write'", true, true),
        ] {
            let policy = plugin(&asks, &format!("[allow]\n{granted}")).policy;
            assert_eq!([may_have_effects(&policy, true), may_have_effects(&policy, false)], [if_read_only, otherwise]);
        }
    }
}

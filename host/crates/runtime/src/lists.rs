//! What a caller sees in MCP's lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::Principal;
use serde_json::Value;
use store::Connection;

use crate::catalog::{Listed, Plugin, ServedTool, Snapshot};
use crate::{accounts, search};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

/// The entries of one list. `connections` are the tenant's, which only the list of tools needs.
pub fn entries(snapshot: &Snapshot, principal: &Principal, kind: ListKind, connections: &[Connection]) -> Vec<Value> {
    fn plain<T>(table: &BTreeMap<String, Arc<Listed<T>>>, principal: &Principal) -> Vec<Value> {
        let visible = table.values().filter(|entry| sees(principal, &entry.name, &entry.plugin));
        visible.map(|entry| entry.listing.clone()).collect()
    }
    match kind {
        ListKind::Tools => {
            let visible = snapshot.tools.values().filter(|tool| sees(principal, &tool.name, &tool.plugin));
            let is_always_listed = |tool: &Listed<ServedTool>| {
                let naming = tool.plugin.naming();
                naming.means(&naming.grant.always_listed, &tool.item.offer.declared) && !search::is_own_name(&tool.name)
            };
            let listed = visible.filter(|tool| !principal.searches || is_always_listed(tool));
            let own = principal.searches.then(search::listings).into_iter().flatten();
            own.chain(listed.map(|tool| with_accounts(tool, connections))).collect()
        }
        ListKind::Prompts => plain(&snapshot.prompts, principal),
        ListKind::Resources => plain(&snapshot.resources, principal),
        ListKind::Templates => plain(&snapshot.templates, principal),
    }
}

/// Whether the caller's scope has this name, and the plugin could work for this caller at all.
pub fn sees(principal: &Principal, name: &str, plugin: &Plugin) -> bool {
    let needs = &plugin.manifest().permissions;
    let can_work = principal.is_local
        || !plugin.manifest().needs_local_person() && (needs.workspace.is_none() || principal.workspace.is_some());
    can_work && principal.scope.allows(name)
}

/// A tool's entry, with the argument that chooses among the tenant's connections.
pub fn with_accounts(tool: &Listed<ServedTool>, connections: &[Connection]) -> Value {
    let to = |plugin: &Arc<Plugin>| Vec::from_iter(connections.iter().filter(|own| own.plugin == plugin.name).cloned());
    let own = Vec::from_iter(tool.plugin.manifest().connection.as_ref().map(|_| to(&tool.plugin)));
    let mut listing = tool.listing.clone();
    let by_plugin = match &tool.item.offer.declared.report {
        Some(report) => {
            accounts::offer_choice(&mut listing["inputSchema"], accounts::REPORTS_OWN_ARGUMENT, &own);
            tool.item.adapters.iter().filter(|adapter| adapter.can_serve(report)).map(to).collect()
        }
        None => own,
    };
    accounts::offer_choice(&mut listing["inputSchema"], accounts::argument_name(&tool.item.offer.declared), &by_plugin);
    listing
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{plugin, principal};

    #[test]
    fn a_plugin_is_hidden_only_from_callers_for_whom_none_of_it_can_work() {
        let callers = [principal(true, None), principal(false, Some("/srv/acme")), principal(false, None)];
        for (permissions, seen_by) in [
            (json!({}), [true, true, true]),
            (json!({ "commands": ["make"] }), [true, true, true]),
            (json!({ "workspace": "read" }), [true, true, false]),
            (json!({ "approval": true }), [true, false, false]),
        ] {
            let plugin = plugin(&json!({ "permissions": permissions }), "");
            assert_eq!(callers.each_ref().map(|caller| sees(caller, "a", &plugin)), seen_by, "{permissions}");
        }
    }
}

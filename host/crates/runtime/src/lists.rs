//! What a caller sees in MCP's lists.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use model::{Principal, views};
use serde_json::Value;
use store::Connection;

use crate::catalog::{Listed, Plugin, ServedTool, Snapshot};
use crate::{accounts, search};

/// The entries on one page. Many clients read only the first, so it holds the largest of real APIs whole.
const PAGE: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

/// Which page of which list a client asks for.
#[derive(Clone, Copy)]
pub struct ListQuery<'a> {
    pub kind: ListKind,
    /// The `last` of the page before.
    pub after: Option<&'a str>,
    /// Whether the client takes an output schema of anything but an object.
    pub takes_any_output: bool,
    /// Without this, the list has no views, and none of the tools that are only for them.
    pub shows_views: bool,
}

pub struct ListPage {
    /// A JSON array.
    pub entries: String,
    /// The key of its last entry, if there are more.
    pub last: Option<String>,
}

/// One entry of a list, as one caller sees it.
pub struct Entry<'a> {
    /// Entries are in the order of their keys.
    key: &'a str,
    pub listing: Cow<'a, Value>,
    /// The listing as JSON, which all callers share for as long as it is not changed for one.
    shared_text: Option<&'a OnceLock<String>>,
}

/// The entries of one list. `connections` are those that the caller can use, which only the list of tools needs.
pub fn entries<'a>(
    snapshot: &'a Snapshot,
    principal: &Principal,
    kind: ListKind,
    connections: &[Connection],
) -> Vec<Entry<'a>> {
    fn plain<'a, T>(table: &'a BTreeMap<String, Arc<Listed<T>>>, principal: &Principal) -> Vec<Entry<'a>> {
        let visible = table.iter().filter(|(_, entry)| sees(principal, &entry.name, &entry.plugin));
        visible
            .map(|(key, entry)| Entry { key, listing: Cow::Borrowed(&entry.listing), shared_text: Some(&entry.text) })
            .collect()
    }
    match kind {
        ListKind::Tools => {
            let is_always_listed = |tool: &Listed<ServedTool>| {
                let naming = tool.plugin.naming();
                naming.means(&naming.grant.always_listed, &tool.item.offer.declared) && !search::is_own_name(&tool.name)
            };
            let visible = snapshot.tools.values().filter(|tool| sees(principal, &tool.name, &tool.plugin));
            let listed = visible.filter(|tool| !principal.searches || is_always_listed(tool));
            let listed = listed.map(|tool| Entry {
                key: &tool.name,
                listing: with_accounts(tool, principal, connections),
                shared_text: Some(&tool.text),
            });
            let own = principal.searches.then(search::listings).into_iter().flatten();
            own.map(|listing| Entry { key: "", listing: Cow::Borrowed(listing), shared_text: None })
                .chain(listed)
                .collect()
        }
        ListKind::Prompts => plain(&snapshot.prompts, principal),
        ListKind::Resources => {
            let mut entries = plain(&snapshot.resources, principal);
            entries.retain(|entry| {
                let plugin = &snapshot.resources[entry.key].plugin;
                let is_own = |owner: &model::Name| *owner == principal.tenant.name && !plugin.is_personal();
                plugin.manifest().resources_for.as_ref().is_none_or(is_own) || views::is_view(entry.key)
            });
            entries
        }
        ListKind::Templates => plain(&snapshot.templates, principal),
    }
}

pub fn page(mut entries: Vec<Entry<'_>>, query: ListQuery<'_>) -> ListPage {
    entries.retain(|entry| query.after.is_none_or(|after| entry.key > after));
    if !query.shows_views {
        entries.retain(|entry| !views::is_view(entry.key) && views::is_visible_to(&entry.listing["_meta"], "model"));
    }
    let last = (entries.len() > PAGE).then(|| entries[PAGE - 1].key.to_owned());
    entries.truncate(PAGE);
    for entry in entries.iter_mut().filter(|_| !query.takes_any_output) {
        if entry.listing.get("outputSchema").is_some_and(|schema| schema["type"] != "object") {
            entry.listing.to_mut().as_object_mut().map(|listing| listing.shift_remove("outputSchema"));
        }
    }
    ListPage { entries: ["[", &Vec::from_iter(entries.iter().map(Entry::text)).join(","), "]"].concat(), last }
}

impl Entry<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        match (&self.listing, self.shared_text) {
            (Cow::Borrowed(listing), Some(text)) => text.get_or_init(|| listing.to_string()).into(),
            (listing, _) => listing.to_string().into(),
        }
    }
}

/// Whether the caller's scope has this name, and the plugin could work for this caller at all.
pub fn sees(principal: &Principal, name: &str, plugin: &Plugin) -> bool {
    let needs = &plugin.manifest().permissions;
    let can_work = principal.is_local
        || !plugin.manifest().needs_local_person() && (needs.workspace.is_none() || principal.workspace.is_some());
    let is_withheld = plugin.withheld.get(&principal.tenant.id).is_some_and(|names| names.contains(name));
    can_work && !is_withheld && principal.scope.allows(name)
}

/// A tool's entry, with the argument that chooses among the connections that the caller may use.
pub fn with_accounts<'a>(
    tool: &'a Listed<ServedTool>,
    principal: &Principal,
    connections: &[Connection],
) -> Cow<'a, Value> {
    let to = |plugin: &Arc<Plugin>| {
        accounts::visible(connections.iter().filter(|own| own.plugin == plugin.name), principal, &tool.name)
    };
    let own = Vec::from_iter(tool.plugin.manifest().connection.as_ref().map(|_| to(&tool.plugin)));
    let mut listing = Cow::Borrowed(&tool.listing);
    let by_plugin = match &tool.item.offer.declared.report {
        Some(report) => {
            if accounts::has_choice(&own) {
                accounts::offer_choice(&mut listing.to_mut()["inputSchema"], accounts::REPORTS_OWN_ARGUMENT, &own);
            }
            tool.item.adapters.iter().filter(|adapter| adapter.can_serve(report)).map(to).collect()
        }
        None if tool.plugin.takes_account_for_folders() => {
            vec![accounts::one_of_each_name(accounts::visible(connections, principal, &tool.name))]
        }
        None => own,
    };
    if accounts::has_choice(&by_plugin) {
        accounts::offer_choice(
            &mut listing.to_mut()["inputSchema"],
            accounts::argument_name(&tool.item.offer.declared),
            &by_plugin,
        );
    }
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

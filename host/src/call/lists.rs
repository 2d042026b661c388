//! What a caller sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::connections::unreadable;
use super::dispatch::locate;
use super::{Caller, Host};
use crate::catalog::{Listed, Plugin, Tool};
use crate::config::Failure;
use crate::store::Connection;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl Host {
    /// The entries of one of MCP's lists.
    pub async fn list(&self, caller: &Caller, list: List) -> Result<Vec<Value>, Failure> {
        fn listings<T>(caller: &Caller, table: &BTreeMap<String, Arc<Listed<T>>>) -> Vec<Value> {
            table
                .values()
                .filter(|entry| caller.sees(&entry.name, &entry.plugin))
                .map(|entry| entry.listing.clone())
                .collect()
        }
        let snapshot = self.catalog.complete().await;
        Ok(match list {
            List::Tools => {
                let connections = self.store.read_connections(&caller.tenant.id).await.map_err(unreadable)?;
                let tools = snapshot.tools.values().filter(|tool| caller.sees(&tool.name, &tool.plugin));
                tools.map(|tool| with_accounts(tool, &connections)).collect()
            }
            List::Prompts => listings(caller, &snapshot.prompts),
            List::Resources => listings(caller, &snapshot.resources),
            List::Templates => listings(caller, &snapshot.templates),
        })
    }

    pub async fn has_resource(&self, caller: &Caller, uri: &str) -> bool {
        locate(&*self.catalog.complete().await, uri).is_some_and(|found| caller.sees(&found.name, &found.plugin))
    }
}

impl Caller {
    fn sees(&self, name: &str, plugin: &Plugin) -> bool {
        let needs = &plugin.manifest().permissions;
        let needs_workspace = needs.workspace.is_some() || !needs.commands.is_empty();
        let can_work = self.is_local || !needs.approval && (!needs_workspace || self.workspace.is_some());
        can_work && self.scope.allows(name)
    }
}

/// The names that a report's `account` may take. Empty unless there is a choice.
pub fn accounts<'a>(tool: &Tool, connections: &'a [Connection]) -> BTreeSet<&'a str> {
    let is_to_adapter =
        |connection: &&Connection| tool.adapters.iter().any(|adapter| adapter.name == connection.plugin);
    let names: BTreeSet<_> = connections.iter().filter(is_to_adapter).map(|connection| &*connection.name).collect();
    if names.len() > 1 { names } else { BTreeSet::new() }
}

fn with_accounts(tool: &Listed<Tool>, connections: &[Connection]) -> Value {
    let (mut listing, accounts) = (tool.listing.clone(), accounts(&tool.item, connections));
    if !accounts.is_empty() {
        let description = "Which connection to the platform. It may be left out for `default`, or for the only one.";
        listing["inputSchema"]["properties"]["account"] =
            json!({ "type": "string", "enum": accounts, "description": description });
    }
    listing
}

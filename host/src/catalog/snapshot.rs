//! Everything that serves at one moment, by the names that clients use.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::listing::{as_report, without_nulls};
use super::{Note, Plugin, Status, ToolOffer};
use crate::config::Name;
use crate::manifest::{Dataset, Prompt, Report, Resource, ResourceTemplate, repair_name};

/// Clients put a prefix of their own before a name, and then allow 64 characters.
const LONG_NAME: usize = 40;

type Table<T> = BTreeMap<String, Arc<Listed<T>>>;

#[derive(Default)]
pub struct Snapshot {
    pub statuses: Vec<Status>,
    pub plugins: BTreeMap<Name, Arc<Plugin>>,
    pub tools: Table<Tool>,
    pub prompts: Table<Prompt>,
    /// By URI.
    pub resources: Table<Resource>,
    /// By URI template.
    pub templates: Table<ResourceTemplate>,
    /// False at the start, while a plugin is still being described.
    pub is_complete: bool,
}

pub struct Listed<T> {
    /// The name that clients and key scopes know it by.
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub item: T,
    /// Its entry in MCP's list.
    pub listing: Value,
}

pub struct Tool {
    pub offer: Arc<ToolOffer>,
    /// For a report, every adapter of its family.
    pub adapters: Vec<Arc<Plugin>>,
}

impl Snapshot {
    pub(super) fn new(mut statuses: Vec<Status>, is_complete: bool) -> Self {
        let serving = statuses.iter().filter_map(|status| status.serving.clone());
        let mut snapshot =
            Self { plugins: serving.map(|plugin| (plugin.name.clone(), plugin)).collect(), ..Self::default() };
        // Where names clash the first wins, so a newcomer cannot take one from a granted plugin.
        let mut ranked: Vec<_> =
            statuses.iter_mut().filter_map(|status| Some((status.serving.clone()?, status))).collect();
        ranked.sort_by_key(|(plugin, status)| (status.is_installed, !plugin.is_granted, plugin.grant.is_none()));
        for (plugin, status) in ranked {
            status.notes.clone_from(&plugin.offers.notes);
            snapshot.add(&plugin, &mut status.notes);
        }
        Self { statuses, is_complete, ..snapshot }
    }

    pub fn status(&self, name: &str) -> Option<&Status> {
        self.statuses.iter().find(|status| status.name == name)
    }

    fn add(&mut self, plugin: &Arc<Plugin>, notes: &mut Vec<Note>) {
        for offer in &plugin.offers.tools {
            let name = public_name(plugin, &offer.declared.name, notes);
            let (mut listing, mut adapters) = (offer.listing.clone(), Vec::new());
            if let Some(report) = &offer.declared.report {
                adapters = self.family_of(report);
                let able = adapters.iter().filter(|adapter| adapter.can_serve(report)).map(|adapter| &adapter.name);
                as_report(
                    &mut listing,
                    &Vec::from_iter(adapters.iter().map(|adapter| &adapter.name)),
                    &Vec::from_iter(able),
                );
            }
            listing["name"] = name.as_str().into();
            let item = Tool { offer: offer.clone(), adapters };
            claim(&mut self.tools, name.clone(), Listed { name, plugin: plugin.clone(), item, listing }, notes);
        }
        let manifest = plugin.manifest();
        for prompt in &manifest.prompts {
            let name = public_name(plugin, &prompt.name, notes);
            claim(&mut self.prompts, name.clone(), listed(plugin, name, prompt), notes);
        }
        for resource in &manifest.resources {
            claim(&mut self.resources, resource.uri.clone(), listed(plugin, resource.name.clone(), resource), notes);
        }
        for template in &manifest.resource_templates {
            let key = template.uri_template.to_string();
            claim(&mut self.templates, key, listed(plugin, template.name.clone(), template), notes);
        }
    }

    fn family_of(&self, report: &Report) -> Vec<Arc<Plugin>> {
        let family = report.needs().next().map(|need| Dataset::family(&need.dataset));
        let is_member = |plugin: &&Arc<Plugin>| {
            plugin.manifest().datasets.iter().any(|dataset| Some(Dataset::family(&dataset.id)) == family)
        };
        self.plugins.values().filter(is_member).cloned().collect()
    }
}

impl Plugin {
    pub fn can_serve(&self, report: &Report) -> bool {
        report.requires.iter().all(|group| group.iter().any(|need| self.manifest().supplies(&need.dataset)))
    }
}

fn listed<T: Clone + Serialize>(plugin: &Arc<Plugin>, name: String, item: &T) -> Listed<T> {
    let mut listing = without_nulls(json!(item));
    listing["name"] = name.as_str().into();
    Listed { name, plugin: plugin.clone(), item: item.clone(), listing }
}

fn public_name(plugin: &Plugin, declared: &str, notes: &mut Vec<Note>) -> String {
    let wanted = plugin.grant.as_ref().map_or(declared, |grant| grant.name_for(declared));
    let name = repair_name(wanted);
    if name != wanted {
        notes.push(Note::repair(
            declared,
            format!("it is listed as `{name}`: a name is up to 64 letters, digits, `_` and `-`"),
        ));
    }
    if name.len() > LONG_NAME {
        notes
            .push(Note::repair(declared, format!("its name is over {LONG_NAME} characters, and clients add a prefix")));
    }
    name
}

fn claim<T>(table: &mut Table<T>, key: String, entry: Listed<T>, notes: &mut Vec<Note>) {
    match table.entry(key) {
        Entry::Vacant(place) if place.key().is_empty() => notes.push(Note::withheld("", "it has no name")),
        Entry::Vacant(place) => _ = place.insert(Arc::new(entry)),
        Entry::Occupied(taken) => {
            let (winner, loser) = (&taken.get().plugin.name, &entry.plugin.name);
            let text = format!(
                "the plugin {winner} has this name. A tool or prompt can get another under [aliases] in {loser}.toml"
            );
            notes.push(Note::withheld(taken.key(), text));
        }
    }
}

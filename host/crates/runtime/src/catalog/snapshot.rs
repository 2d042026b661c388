//! Everything that serves at one moment, by the names that clients use.

use model::{Code, Dataset, Failure, Name, Prompt, Report, Resource, ResourceTemplate, repair_name, views};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;
use tokio::task::JoinError;

use super::listing::{as_report, without_nulls};
use super::views::admit_resource;
use super::{Note, Plugin, SearchIndex, Status, ToolOffer};

/// Clients put a prefix of their own before a name, and then allow 64 characters.
const LONG_NAME: usize = 40;

type Table<T> = BTreeMap<String, Arc<Listed<T>>>;

#[derive(Default)]
pub struct Snapshot {
    pub statuses: Vec<Status>,
    pub plugins: BTreeMap<Name, Arc<Plugin>>,
    pub tools: Table<ServedTool>,
    pub prompts: Table<Prompt>,
    /// By URI.
    pub resources: Table<Resource>,
    /// By URI template.
    pub templates: Table<ResourceTemplate>,
    /// False at the start, while a plugin is still being described.
    pub is_complete: bool,
    /// The real paths of the folders that any grant allows writing to.
    pub split_folders: Vec<PathBuf>,
    pub(super) search_index: OnceCell<SearchIndex>,
}

pub struct Listed<T> {
    /// The name that clients and key scopes know it by.
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub item: T,
    /// Its entry in MCP's list.
    pub listing: Value,
    /// The same as JSON, once a client has listed it.
    pub text: OnceLock<String>,
}

pub struct ServedTool {
    pub offer: Arc<ToolOffer>,
    /// For a report, every adapter of its family.
    pub adapters: Vec<Arc<Plugin>>,
}

/// A resource, or a template that a URI fits.
pub struct LocatedResource {
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub mime_type: Option<String>,
    pub variables: Map<String, Value>,
}

impl ServedTool {
    /// For a report, the adapters that have the data which it needs.
    pub fn able_adapters(&self) -> Vec<&Name> {
        let able = |adapter: &&Arc<Plugin>| {
            self.offer.declared.report.as_ref().is_some_and(|report| adapter.can_serve(report))
        };
        self.adapters.iter().filter(able).map(|adapter| &adapter.name).collect()
    }

    /// Says why a platform, or the caller's account on it, cannot serve this report, and which other platforms can.
    pub fn unsupported_platform(&self, platform: &Name, cause: &str) -> Failure {
        let others =
            Vec::from_iter(self.able_adapters().into_iter().filter(|able| *able != platform).map(|able| &**able));
        let advice = match others.is_empty() {
            true => "No other platform can.".to_owned(),
            false => format!("Platforms that can: {}.", others.join(", ")),
        };
        let parts = [&format!("The platform {platform} cannot serve this report."), cause, &advice];
        let message = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ");
        Failure::new(Code::UnsupportedPlatform, message).with("platform", &**platform).with("platforms", others)
    }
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
            if plugin.is_offered() {
                snapshot.add(&plugin, &mut status.notes);
            }
        }
        Self { statuses, is_complete, ..snapshot }
    }

    pub fn status(&self, name: &str) -> Option<&Status> {
        self.statuses.iter().find(|status| status.name == name)
    }

    /// A fixed resource goes before a template, and a granted plugin's template before a newcomer's.
    pub fn locate(&self, uri: &str) -> Option<LocatedResource> {
        let located = |name: &String, plugin: &Arc<Plugin>, mime_type: &Option<String>, variables| LocatedResource {
            name: name.clone(),
            plugin: plugin.clone(),
            mime_type: mime_type.clone(),
            variables,
        };
        let fixed =
            self.resources.get(uri).map(|found| located(&found.name, &found.plugin, &found.item.mime_type, Map::new()));
        // A view is always a fixed resource, so that no template can stand in for one.
        let templates = self.templates.values().filter(|_| !views::is_view(uri)).filter_map(|found| {
            Some(located(&found.name, &found.plugin, &found.item.mime_type, found.item.uri_template.read(uri)?))
        });
        fixed.into_iter().chain(templates).min_by_key(|found| !found.plugin.is_granted)
    }

    /// The first search builds it, off the serving threads.
    pub async fn search_index(&self) -> Result<&SearchIndex, JoinError> {
        self.search_index
            .get_or_try_init(|| {
                let tools = self.tools.values().cloned().collect();
                tokio::task::spawn_blocking(|| SearchIndex::new(tools))
            })
            .await
    }

    /// The drivers whose own pins hold, by name.
    pub fn drivers(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins.values().filter(|plugin| plugin.manifest().driver && plugin.is_offered())
    }

    /// The listed names of all that a key's globs can match.
    pub fn names(&self) -> Vec<String> {
        let resources = self.resources.values().map(|resource| &resource.name);
        let templates = self.templates.values().map(|template| &template.name);
        self.tools.keys().chain(self.prompts.keys()).chain(resources).chain(templates).cloned().collect()
    }

    fn add(&mut self, plugin: &Arc<Plugin>, notes: &mut Vec<Note>) {
        let manifest = plugin.manifest();
        // A key's globs go by these names, so `PLUGIN_*` must take in an upstream's resources, and no other glob should.
        let own_name =
            |name: &String| plugin.offers.prefix.as_ref().map_or(name.clone(), |prefix| format!("{prefix}_{name}"));
        for resource in &manifest.resources {
            let mut entry = listed(plugin, own_name(&resource.name), resource);
            if admit_resource(plugin, resource, &mut entry.listing) {
                claim(&mut self.resources, resource.uri.clone(), entry, notes);
            }
        }
        for offer in &plugin.tools {
            let name = public_name(plugin, &offer.declared.name, notes);
            let report = offer.declared.report.as_ref();
            let adapters = report.map(|report| self.family_of(report)).unwrap_or_default();
            let (mut listing, item) = (offer.listing.clone(), ServedTool { offer: offer.clone(), adapters });
            if !self.admit_tool(plugin, &offer.declared, &mut listing, notes) {
                continue;
            }
            if report.is_some() {
                as_report(&mut listing, &item.able_adapters());
            }
            listing["name"] = name.as_str().into();
            claim(
                &mut self.tools,
                name.clone(),
                Listed { name, plugin: plugin.clone(), item, listing, text: OnceLock::new() },
                notes,
            );
        }
        for prompt in &manifest.prompts {
            let name = public_name(plugin, &prompt.name, notes);
            claim(&mut self.prompts, name.clone(), listed(plugin, name, prompt), notes);
        }
        for template in &manifest.resource_templates {
            let key = template.uri_template.to_string();
            if views::is_view(&key) {
                notes.push(Note::withheld(&key, "a view must have a fixed URI, so that its plugin's pin covers it"));
                continue;
            }
            claim(&mut self.templates, key, listed(plugin, own_name(&template.name), template), notes);
        }
    }

    fn family_of(&self, report: &Report) -> Vec<Arc<Plugin>> {
        let family = report.needs().next().map(|need| Dataset::family(&need.dataset));
        let is_member = |plugin: &&Arc<Plugin>| {
            plugin.manifest().datasets.iter().any(|dataset| Some(Dataset::family(&dataset.id)) == family)
        };
        self.plugins.values().filter(|plugin| plugin.is_offered()).filter(is_member).cloned().collect()
    }
}

fn listed<T: Clone + Serialize>(plugin: &Arc<Plugin>, name: String, item: &T) -> Listed<T> {
    let mut listing = without_nulls(json!(item));
    listing["name"] = name.as_str().into();
    Listed { name, plugin: plugin.clone(), item: item.clone(), listing, text: OnceLock::new() }
}

fn public_name(plugin: &Plugin, declared: &str, notes: &mut Vec<Note>) -> String {
    let wanted = plugin.naming().wanted_name(declared);
    let name = repair_name(&wanted);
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

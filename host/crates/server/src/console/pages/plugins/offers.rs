//! All that a plugin offers, served or not and why, searched and a page at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::{Markup, html};
use model::{Report, Role, Tool};
use runtime::catalog::{Listed, Note, Plugin, Snapshot, Status};
use serde::Deserialize;
use serde_json::Value;

use super::link;
use crate::console::view::format::{count, plain, sentence};
use crate::console::view::{Tone, address, badge, data};

const PAGE: usize = 50;
/// The choices of [`OfferFilter::show`], with their labels.
const SHOWN: [(&str, &str); 3] = [("", "All"), ("served", "Served"), ("unserved", "Not served")];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OfferFilter {
    /// Words that must all be in the name, the description or the labels.
    search: String,
    show: String,
    /// From 1. Anything else counts as 1.
    page: String,
}

struct Offer<'a> {
    /// As clients know it.
    name: String,
    kind: &'static str,
    description: String,
    tool: Option<&'a Tool>,
    /// Why no client gets it.
    unserved: Option<Unserved>,
    /// What the host found to say about it.
    notes: Vec<&'a Note>,
}

enum Unserved {
    /// The operator chose so, with this key of the grant file.
    LeftOut(&'static str),
    /// Its notes, or else the plugin's state, say why.
    Withheld,
}

pub fn list(snapshot: &Snapshot, status: &Status, plugin: &Plugin, filter: &OfferFilter, role: Role) -> Markup {
    let all = offers_of(snapshot, status, plugin);
    let served = all.iter().filter(|offer| offer.unserved.is_none()).count();
    let search = filter.search.to_lowercase();
    let mut found =
        Vec::from_iter(all.iter().filter(|offer| offer.is_shown_by(&filter.show) && offer.has_words(&search)));
    // What needs mending must not be lost on a late page.
    found.sort_by_key(|offer| match offer.unserved {
        Some(Unserved::Withheld) => 0,
        None if plugin.withheld.values().any(|names| names.contains(&offer.name)) => 0,
        None => 1,
        Some(Unserved::LeftOut(_)) => 2,
    });
    let pages = found.len().div_ceil(PAGE).max(1);
    let page = filter.page.trim().parse::<usize>().unwrap_or(1).clamp(1, pages);
    let to = |show: &str, page: usize| {
        let page = if page > 1 { page.to_string() } else { String::new() };
        address(&link(&status.name), &[("search", &filter.search), ("show", show), ("page", &page)]) + "#offers"
    };
    let totals = [all.len(), served, all.len() - served];
    html! {
        section #offers .card aria-label="Offers" {
            header { h2 { "Offers" } }
            @if all.len() > 1 {
                form .filters action={ (link(&status.name)) "#offers" } role="search" {
                    input type="search" name="search" value=(filter.search)
                        aria-label="Search its offers" placeholder="Name, words or label";
                    input type="hidden" name="show" value=(filter.show);
                    button { "Search" }
                    nav .segments aria-label="Which offers" {
                        @for ((show, label), total) in SHOWN.into_iter().zip(totals) {
                            a href=(to(show, 1)) aria-current=[(filter.show == show).then_some("true")] {
                                (label) " " (count(total as i64))
                            }
                        }
                    }
                }
            }
            @if found.is_empty() { p .padded .muted { @if all.is_empty() { "None." } @else { "None of them matches." } } }
            ul .offers { @for offer in found.iter().skip((page - 1) * PAGE).take(PAGE) { (offer.row(plugin, role)) } }
            @if pages > 1 {
                nav .foot aria-label="Pages of offers" {
                    @if page > 1 { a .button href=(to(&filter.show, page - 1)) { "Previous" } }
                    @if page < pages { a .button href=(to(&filter.show, page + 1)) { "Next" } }
                    span .muted { "Page " (page) " of " (pages) ", " (count(found.len() as i64)) " in all" }
                }
            }
        }
    }
}

fn offers_of<'a>(snapshot: &Snapshot, status: &'a Status, plugin: &'a Plugin) -> Vec<Offer<'a>> {
    fn is_own<T>(listed: Option<&Arc<Listed<T>>>, plugin: &Plugin) -> bool {
        listed.is_some_and(|listed| listed.plugin.name == plugin.name)
    }
    let (manifest, naming) = (plugin.manifest(), plugin.naming());
    let mut notes = BTreeMap::<&str, Vec<&Note>>::new();
    status.notes.iter().for_each(|note| notes.entry(&note.about).or_default().push(note));
    // A note is about a declared name, or for a clash about the listed one.
    let mut offer = |kind, declared: &str, name: String, description: &Option<String>, is_served: bool| Offer {
        notes: [notes.remove(declared), notes.remove(&*name)].into_iter().flatten().flatten().collect(),
        description: description.clone().unwrap_or_default(),
        unserved: (!is_served).then_some(Unserved::Withheld),
        tool: None,
        kind,
        name,
    };
    let mut all = Vec::new();
    for tool in &manifest.tools {
        let name = naming.listed_name(&tool.name);
        let listed = snapshot.tools.get(&name).filter(|listed| listed.item.offer.declared.name == tool.name);
        let mut own =
            Offer { tool: Some(tool), ..offer("tool", &tool.name, name, &tool.description, is_own(listed, plugin)) };
        if !naming.keeps(tool) {
            let is_for_writing = naming.grant.read_only && !tool.is_read_only();
            own.unserved = Some(Unserved::LeftOut(if is_for_writing { "read_only" } else { "only" }));
        }
        all.push(own);
    }
    for prompt in &manifest.prompts {
        let name = naming.listed_name(&prompt.name);
        let is_served = is_own(snapshot.prompts.get(&name), plugin);
        all.push(offer("prompt", &prompt.name, name, &prompt.description, is_served));
    }
    for resource in &manifest.resources {
        let is_served = is_own(snapshot.resources.get(&resource.uri), plugin);
        all.push(offer("resource", &resource.name, resource.uri.clone(), &resource.description, is_served));
    }
    for template in &manifest.resource_templates {
        let uri = template.uri_template.to_string();
        let is_served = is_own(snapshot.templates.get(&uri), plugin);
        all.push(offer("resource", &template.name, uri, &template.description, is_served));
    }
    for dataset in &manifest.datasets {
        all.push(offer(
            "dataset",
            &dataset.id,
            dataset.id.clone(),
            &readers(snapshot, &dataset.id),
            plugin.is_offered(),
        ));
    }
    // The notes that remain are about parts which never became an offer, and about reports that no client sees.
    all.extend(notes.into_iter().map(|(name, notes)| {
        let is_report = manifest.account_reports.iter().any(|report| report.name == name);
        let unserved = (!is_report || notes.iter().any(|note| note.withheld)).then_some(Unserved::Withheld);
        let kind = if is_report { "report" } else { "part" };
        Offer { name: name.to_owned(), kind, description: String::new(), tool: None, unserved, notes }
    }));
    all
}

impl Offer<'_> {
    fn is_shown_by(&self, choice: &str) -> bool {
        match choice {
            "served" => self.unserved.is_none(),
            "unserved" => self.unserved.is_some(),
            _ => true,
        }
    }

    fn has_words(&self, search: &str) -> bool {
        let labels = self.tool.map(|tool| tool.labels.join(" ")).unwrap_or_default();
        let text = format!("{} {} {labels}", self.name, self.description).to_lowercase();
        search.split_whitespace().all(|word| text.contains(word))
    }

    fn row(&self, plugin: &Plugin, role: Role) -> Markup {
        let served_tool = self.tool.filter(|_| self.unserved.is_none());
        let hidden_from = plugin.withheld.iter().filter(|(_, names)| names.contains(&self.name));
        let hidden_from = Vec::from_iter(hidden_from.map(|(tenant, _)| &**tenant));
        html! {
            li {
                div .row {
                    @if served_tool.is_some() && role == Role::Admin {
                        a href=(address("/try", &[("tool", &self.name)])) { b { (self.name) } }
                    } @else {
                        b { (plain(&self.name)) }
                    }
                    (badge(Tone::Plain, self.kind))
                    @if self.tool.is_some_and(Tool::is_read_only) { (badge(Tone::Plain, "read-only")) }
                    @if served_tool.is_some_and(|tool| plugin.needs_approval.contains(&tool.name)) {
                        (badge(Tone::Warn, "needs approval"))
                    }
                    @match self.unserved {
                        Some(Unserved::LeftOut(_)) => (badge(Tone::Warn, "left out")),
                        Some(Unserved::Withheld) => (badge(Tone::Bad, "withheld")),
                        None => {}
                    }
                }
                @for paragraph in plain(&self.description).split("\n\n").filter(|text| !text.trim().is_empty()) { p { (paragraph) } }
                @if let Some(Unserved::LeftOut(key)) = self.unserved {
                    p .muted { "Left out by the key " code { (key) } " of its grant file." }
                } @else if self.unserved.is_some() && !self.notes.iter().any(|note| note.withheld) && self.kind != "part" {
                    p .alarm { "Its grant does not let this version offer it." }
                }
                @if !hidden_from.is_empty() {
                    p .alarm { "Withheld from " (plain(&hidden_from.join(", "))) ", since the server has changed or dropped it." }
                }
                @for note in &self.notes {
                    @if note.withheld { p .alarm { (sentence(&note.text)) } }
                    @else { p .muted { "Note: " (sentence(&note.text)) } }
                }
                @if let Some(plan) = self.tool.and_then(|tool| tool.plan.as_ref()) { (plan_in_brief(plan)) }
            }
        }
    }
}

/// The plain values of a document's plan, which are such things as a request's method and path, or a statement. Only the
/// driver knows what they mean, so they are shown under the names that it gave them.
fn plan_in_brief(plan: &Value) -> Markup {
    let Value::Object(fields) = plan else { return html! {} };
    if let Some(inner @ Value::Object(_)) = fields.values().next().filter(|_| fields.len() == 1) {
        return plan_in_brief(inner);
    }
    let plain_values = fields.clone().into_iter().filter(|(_, value)| !value.is_array() && !value.is_object());
    let (texts, words): (serde_json::Map<_, _>, serde_json::Map<_, _>) =
        plain_values.partition(|(_, value)| value.as_str().is_some_and(|text| text.contains(char::is_whitespace)));
    html! {
        @for text in texts.values().filter_map(Value::as_str) { pre { (plain(text.trim())) } }
        p .plan { (data::pairs(&words)) }
    }
}

fn readers(snapshot: &Snapshot, dataset: &str) -> Option<String> {
    let reads = |report: &Report| report.needs().any(|need| need.dataset == dataset);
    let tools = snapshot.tools.values().filter(|tool| tool.item.offer.declared.report.as_ref().is_some_and(reads));
    let names = Vec::from_iter(tools.map(|tool| tool.name.as_str()));
    (!names.is_empty()).then(|| format!("Read by {}.", names.join(", ")))
}

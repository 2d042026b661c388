//! Each plugin's state, tools and permissions, and what it was refused.

use axum::extract::Path;
use axum::response::Response;
use maud::{Markup, html};
use model::{Owner, Report};
use runtime::Denial;
use runtime::catalog::{Plugin, PluginState, Snapshot, Status};

use crate::console::session::Operator;
use crate::console::view::format::{plain, sentence, time};
use crate::console::view::{Page, PageResult, Problem, Section, Tone, address, badge, card, command, notice, table};

pub async fn list(operator: Operator) -> Response {
    let snapshot = operator.host.catalog.current();
    let mut statuses = Vec::from_iter(snapshot.statuses.iter().map(|status| (status.complaints(), status)));
    statuses.sort_by_key(|(complaints, _)| complaints.is_empty());
    let rows = html! {
        @for (complaints, status) in statuses {
            @let manifest = status.serving.as_ref().map(|plugin| plugin.manifest());
            tr {
                th scope="row" { a href=(link(&status.name)) { (plain(&status.name)) } }
                td { (state(status)) }
                td .wide {
                    @if let Some(manifest) = manifest { p .clamp { (plain(&manifest.description)) } }
                    @if let Some(complaint) = complaints.first() { p .alarm .clamp { (sentence(complaint)) } }
                }
                td .muted { @if let Some(manifest) = manifest { (plain(&manifest.version)) } }
                td .number { @if let Some(manifest) = manifest { (manifest.tools.len()) } }
            }
        }
    };
    let body = html! {
        (denials(&operator.host.denials()))
        (card("Installed", table(&["Name", "PluginState", "Description", "Version", ">Tools"], rows)))
    };
    let about = format!("The files in {}. A new one is served at once.", operator.host.home.plugins.display());
    Page::new(Section::Plugins, &about).show(&operator, body)
}

pub async fn show(operator: Operator, Path(name): Path<String>) -> PageResult {
    let snapshot = operator.host.catalog.current();
    let status = snapshot.status(&name).ok_or_else(|| Problem::absent("such plugin"))?;
    let mut refused = operator.host.denials();
    refused.retain(|denial| *denial.owner.plugin == *name);
    let body = html! {
        @for complaint in status.complaints() {
            (notice(if status.state == PluginState::Failed { Tone::Bad } else { Tone::Warn }, &complaint))
        }
        @if let Some(file) = status.on_disk.as_ref().filter(|_| status.state == PluginState::AwaitingGrant) {
            @let changes = admin::plugins::Changes::between(&Default::default(), &file.offers.manifest);
            (card("The new file asks to", html! {
                div .padded {
                    ul .phrases { @for ask in &changes.asks { li { (plain(ask.trim_start_matches("+ "))) } } }
                    @if changes.asks.is_empty() { p .muted { "Nothing." } }
                }
            }))
        }
        @if let Some(plugin) = &status.serving {
            (card("Permissions", permissions(plugin)))
            (denials(&refused))
            (card("Offers", offers(&snapshot, plugin)))
        }
        (card("File", facts(status)))
    };
    let about = status.serving.as_ref().map_or("", |plugin| &plugin.manifest().description);
    Ok(Page::new(Section::Plugins, about).titled(&name).actions(state(status)).show(&operator, body))
}

fn link(name: &str) -> String {
    format!("/plugins/{}", percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC))
}

fn state(status: &Status) -> Markup {
    let tone = match status.state {
        PluginState::Ready => Tone::Good,
        PluginState::Loading => Tone::Plain,
        PluginState::AwaitingGrant => Tone::Warn,
        PluginState::Failed => Tone::Bad,
    };
    badge(tone, &status.state.to_string())
}

/// Shows what a plugin asks for beside what it was granted. The two are not paired line by line, since a grant may be
/// narrower or wider than the request that it answers.
fn permissions(plugin: &Plugin) -> Markup {
    let manifest = plugin.manifest();
    let (asked, optional) = (manifest.permissions.phrases(), manifest.optional_permissions.phrases());
    let granted = plugin.policy.granted().phrases();
    html! {
        div .halves {
            section aria-label="Asks to" {
                h3 { "Asks to" }
                ul .phrases {
                    @for phrase in &asked { li .held[granted.contains(phrase)] { (plain(phrase)) } }
                    @for phrase in &optional {
                        li .held[granted.contains(phrase)] { (plain(phrase)) " " (badge(Tone::Plain, "optional")) }
                    }
                }
                @if asked.is_empty() && optional.is_empty() { p .muted { "Nothing." } }
            }
            section aria-label="Is granted" {
                h3 { "Is granted" }
                ul .phrases { @for phrase in &granted { li .held { (plain(phrase)) } } }
                @if granted.is_empty() { p .muted { "Nothing." } }
            }
        }
    }
}

fn offers(snapshot: &Snapshot, plugin: &Plugin) -> Markup {
    let manifest = plugin.manifest();
    let row = |name: Markup, kind: &str, about: Option<&str>| {
        let about = plain(about.unwrap_or_default());
        html! { tr { th scope="row" { (name) } td { (badge(Tone::Plain, kind)) } td .wide { (about) } } }
    };
    let named = |name: &str| html! { (plain(name)) };
    let rows = html! {
        @for tool in snapshot.tools.values().filter(|tool| tool.plugin.name == plugin.name) {
            @let name = html! { a href=(address("/try", &[("tool", &tool.name)])) { (tool.name) } };
            (row(name, "tool", tool.listing["description"].as_str()))
        }
        @for prompt in &manifest.prompts { (row(named(&prompt.name), "prompt", prompt.description.as_deref())) }
        @for resource in &manifest.resources {
            (row(named(&resource.uri), "resource", resource.description.as_deref()))
        }
        @for template in &manifest.resource_templates {
            (row(named(&template.uri_template.to_string()), "resource", template.description.as_deref()))
        }
        @for dataset in &manifest.datasets {
            (row(named(&dataset.id), "dataset", readers(snapshot, &dataset.id).as_deref()))
        }
    };
    table(&["Name", "Kind", "Description"], rows)
}

fn readers(snapshot: &Snapshot, dataset: &str) -> Option<String> {
    let reads = |report: &Report| report.needs().any(|need| need.dataset == dataset);
    let tools = snapshot.tools.values().filter(|tool| tool.item.offer.declared.report.as_ref().is_some_and(reads));
    let names = Vec::from_iter(tools.map(|tool| tool.name.as_str()));
    (!names.is_empty()).then(|| format!("Read by {}.", names.join(", ")))
}

fn facts(status: &Status) -> Markup {
    html! {
        dl .facts {
            dt { "Path" } dd { code { (plain(&status.file.to_string_lossy())) } }
            @if let Some(plugin) = &status.serving {
                dt { "Version" } dd { (plain(&plugin.manifest().version)) }
                dt { "Listed for" } dd { (plugin.audience()) }
                dt { "Digest" } dd { code { (plugin.version.digest) } }
                @if plugin.grant.is_some() {
                    dt { "Grant file" } dd { code { (plain(&status.grant_file.to_string_lossy())) } }
                }
            }
            @for note in status.notes.iter().filter(|note| !note.withheld) {
                dt { "Repair" } dd { (plain(&note.about)) ": " (plain(&note.text)) }
            }
        }
    }
}

/// Lists what a plugin was refused, newest first and without repeats.
fn denials(all: &[Denial]) -> Markup {
    let mut seen = std::collections::HashSet::new();
    let latest = Vec::from_iter(all.iter().rev().filter(|denial| seen.insert(&denial.failure.message)));
    let rows = html! {
        @for Denial { time: when, owner: Owner { plugin, tenant, .. }, failure } in &latest {
            @let grant = failure.details.get("grant").and_then(|grant| grant.as_str());
            tr {
                td { (time(*when)) }
                td { a href=(link(plugin)) { (plugin) } }
                td { (tenant) }
                td .wide {
                    p { (plain(failure.message.trim_end_matches(grant.unwrap_or_default()))) }
                    @if let Some(grant) = grant { (command(grant)) }
                }
            }
        }
    };
    html! {
        @if !latest.is_empty() { (card("Recent denials", table(&["Last seen", "Plugin", "Tenant", "Refused"], rows))) }
    }
}

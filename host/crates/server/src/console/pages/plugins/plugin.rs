//! One plugin's page: its state, what it reaches, who is connected, and what it was granted.

use admin::plugins::{Changes, ConnectedTenant, PluginKind};
use axum::extract::{Path, Query};
use maud::{Markup, html};
use model::{Access, Permission};
use runtime::catalog::{Plugin, PluginState, Snapshot, Status};

use super::offers::OfferFilter;
use super::{denials, link, offers, state, upstream};
use crate::console::session::Operator;
use crate::console::view::format::{count, plain, sentence};
use crate::console::view::{Page, PageResult, Problem, Section, Tone, badge, card, command, notice, table};

/// The most connected tenants that the page lists.
const MAX_TENANTS: usize = 100;

pub async fn show(operator: Operator, Path(name): Path<String>, Query(filter): Query<OfferFilter>) -> PageResult {
    let snapshot = operator.host.catalog.current();
    let status = snapshot.status(&name.trim().to_lowercase()).ok_or_else(|| Problem::absent("such plugin"))?;
    let last_calls = admin::upstreams::last_calls(status).await;
    let mut refused = operator.host.denials();
    refused.retain(|denial| *denial.owner.plugin == *status.name);
    let connected = match status.serving.as_ref().filter(|plugin| plugin.manifest().connection.is_some()) {
        Some(plugin) => {
            Some(admin::plugins::connected_tenants(&operator.host.store, &plugin.name, MAX_TENANTS as u32 + 1).await?)
        }
        None => None,
    };
    let body = html! {
        @for text in state::warnings(status, &last_calls) {
            (warning(&text, status.state == PluginState::Failed && status.problem.as_ref() == Some(&text)))
        }
        @if let Some(text) = state::what_serves(status) { (notice(Tone::Plain, &text)) }
        @if let Some(file) = status.on_disk.as_ref().filter(|_| status.state == PluginState::AwaitingGrant) {
            @let changes = Changes::between(&Default::default(), &file.offers.manifest);
            (card("The new file asks to", html! {
                div .padded {
                    ul .phrases { @for ask in &changes.asks { li { (plain(ask.trim_start_matches("+ "))) } } }
                    @if changes.asks.is_empty() { p .muted { "Nothing." } }
                }
            }))
        }
        @if let Some(plugin) = status.offered() { (upstream::changes(plugin)) }
        (card("About", facts(&snapshot, status)))
        @if status.offered().is_some() && PluginKind::of(status) == PluginKind::Upstream {
            (upstream::last_calls(&last_calls, operator.identity.role))
        }
        @if let Some(plugin) = &status.serving {
            @if let Some(tenants) = &connected { (card("Connected tenants", connections(plugin, tenants))) }
            (card("Permissions", permissions(plugin)))
            (denials::list(&refused, &snapshot))
            (offers::list(&snapshot, status, plugin, &filter, operator.identity.role))
        }
    };
    let about = status.serving.as_ref().map_or("", |plugin| &plugin.manifest().description);
    let page = Page::new(Section::Plugins, about).titled(&status.name).actions(state::badges(status, &last_calls));
    Ok(page.show(&operator, body))
}

/// A notice, with the command that mends it set apart for copying.
fn warning(text: &str, is_failure: bool) -> Markup {
    let (cause, remedy) = state::split_command(text);
    html! {
        div .notice .bad[is_failure] .warn[!is_failure] role=(if is_failure { "alert" } else { "status" }) {
            (sentence(cause))
            @if let Some((advice, line)) = remedy { " " (plain(advice)) (command(line)) }
        }
    }
}

fn facts(snapshot: &Snapshot, status: &Status) -> Markup {
    let is_own_document = |other: &&Status| other.driver.as_deref() == Some(&*status.name);
    let documents = Vec::from_iter(snapshot.statuses.iter().filter(is_own_document));
    html! {
        dl .facts {
            dt { "Kind" } dd { (state::kind(status)) }
            @if let Some(driver) = &status.driver {
                dt { "Driver" }
                dd {
                    @if snapshot.status(driver).is_some() { a href=(link(driver)) { (driver) } }
                    @else { (driver) ", which is not installed" }
                }
            }
            @if !documents.is_empty() {
                dt { "Its documents" }
                dd .row { @for document in documents { a href=(link(&document.name)) { (plain(&document.name)) } } }
            }
            @if let Some(plugin) = &status.serving {
                (reach(plugin))
                dt { "Listed for" } dd { @if plugin.is_offered() { (plugin.audience()) } @else { "nobody" } }
                @if !plugin.manifest().version.is_empty() { dt { "Version" } dd { (plain(&plugin.manifest().version)) } }
                dt { "Digest" } dd { code { (plugin.version.digest) } }
            }
            dt { "File" } dd { code { (plain(&status.file.to_string_lossy())) } }
            @if let Some(grant) = status.serving.as_ref().and_then(|plugin| plugin.grant.as_ref()) {
                dt { "Grant file" }
                dd {
                    code { (plain(&status.grant_file.to_string_lossy())) }
                    @if grant.digest.is_none() { " " (badge(Tone::Plain, "not pinned")) }
                }
            }
        }
    }
}

/// Where its calls can have an effect: the overlap of what it asks for and what it was granted.
fn reach(plugin: &Plugin) -> Markup {
    let (policy, asks) = (&plugin.policy, plugin.manifest().all_asks());
    let held = policy.granted().list();
    let common = held.iter().flat_map(|held| asks.iter().map(move |ask| (held, ask))).filter_map(|pair| match pair {
        (Permission::Http(held), Permission::Http(asked)) => Some(held.overlap(asked)?.to_string()),
        _ => None,
    });
    let requests = std::collections::BTreeSet::from_iter(common);
    html! {
        @if asks.iter().any(|ask| matches!(ask, Permission::Http(_))) {
            dt { "Sends requests to" }
            dd {
                @for pattern in &requests { p { code { (plain(pattern)) } } }
                @if requests.is_empty() { "nowhere, since none is granted" }
            }
        }
        @if asks.iter().any(|ask| matches!(ask, Permission::Sql(_))) {
            dt { "Database" }
            dd {
                @if policy.may_write_database() { "It may read and write." }
                @else if policy.check(&Permission::Sql(Access::Read)).is_ok() { "It may read, and may not write." }
                @else { "It may neither read nor write." }
            }
        }
    }
}

fn connections(plugin: &Plugin, tenants: &[ConnectedTenant]) -> Markup {
    let rows = html! {
        @for ConnectedTenant { name, shared, users } in tenants.iter().take(MAX_TENANTS) {
            tr {
                th scope="row" { a href={ "/tenants/" (name) } { (name) } }
                td .number { (count(*shared)) }
                td .number { @if *users > 0 { a href={ "/users/" (name) } { (count(*users)) } } @else { "0" } }
            }
        }
    };
    html! {
        @if tenants.is_empty() {
            p .padded .muted { "None yet. A tenant is connected on " a href="/tenants" { "its own page" } "." }
        } @else {
            (table(&["Tenant", ">Its own connections", ">Users with their own"], rows))
        }
        @if tenants.len() > MAX_TENANTS { p .foot .muted { "These are the first " (MAX_TENANTS) "." } }
        @if plugin.is_personal() {
            p .foot .muted { "Its connections are personal: each user calls with their own, and never with the tenant's." }
        } @else if tenants.iter().any(|tenant| tenant.users > 0) {
            p .foot .muted { "Its connections are no longer personal, so users' own are not used." }
        }
    }
}

/// Shows what a plugin asks for beside what it was granted. The two are not paired line by line, since a grant may be
/// narrower or wider than the request that it answers.
fn permissions(plugin: &Plugin) -> Markup {
    let (manifest, policy) = (plugin.manifest(), &plugin.policy);
    let (asked, optional) = (manifest.permissions.list(), manifest.optional_permissions.list());
    let (needed, granted) = (plugin.naming().needed_permissions().list(), policy.granted().phrases());
    let ask = |permission: &Permission, remark: Option<&str>| {
        let (has_all, has_part) = (policy.holds_all_of(permission), policy.holds_part_of(permission));
        html! {
            li .held[has_all] {
                (plain(&permission.to_string()))
                @for words in remark.into_iter().chain((has_part && !has_all).then_some("granted in part")) {
                    " " (badge(Tone::Plain, words))
                }
            }
        }
    };
    html! {
        div .halves {
            section aria-label="Asks to" {
                h3 { "Asks to" }
                ul .phrases {
                    @for permission in &asked {
                        (ask(permission, (!needed.contains(permission)).then_some("for tools left out")))
                    }
                    @for permission in &optional { (ask(permission, Some("optional"))) }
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

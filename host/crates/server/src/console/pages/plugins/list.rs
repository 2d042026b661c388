//! Every plugin's kind and state, those that need attention first.

use std::collections::HashMap;

use axum::response::Response;
use maud::html;

use super::{denials, link, state};
use crate::console::session::Operator;
use crate::console::view::format::{count, plain, sentence};
use crate::console::view::{Page, Section, card, table};

pub async fn show(operator: Operator) -> Response {
    let snapshot = operator.host.catalog.current();
    let mut served = HashMap::<&str, i64>::new();
    snapshot.tools.values().for_each(|tool| *served.entry(&tool.plugin.name).or_default() += 1);
    let mut plugins = Vec::new();
    for status in &snapshot.statuses {
        let last_calls = admin::upstreams::last_calls(status).await;
        plugins.push((state::warnings(status, &last_calls), state::badges(status, &last_calls), status));
    }
    plugins.sort_by_key(|(warnings, ..)| warnings.is_empty());
    let rows = html! {
        @for (warnings, badges, status) in plugins {
            @let manifest = status.serving.as_ref().map(|plugin| plugin.manifest());
            tr {
                th scope="row" { a href=(link(&status.name)) { (plain(&status.name)) } }
                td { (state::kind(status)) }
                td { span .states { (badges) } }
                td .wide {
                    @if let Some(manifest) = manifest.filter(|manifest| !manifest.description.is_empty()) {
                        p .clamp { (plain(&manifest.description)) }
                    }
                    @if let Some(warning) = warnings.first() {
                        p .alarm .clamp { (sentence(state::split_command(warning).0)) }
                    }
                }
                td .muted { @if let Some(manifest) = manifest { (plain(&manifest.version)) } }
                td .number { (count(served.get(&*status.name).copied().unwrap_or_default())) }
            }
        }
    };
    let body = html! {
        (denials::list(&operator.host.denials(), &snapshot))
        (card("Installed", table(&["Name", "Kind", "State", "Description", "Version", ">Tools served"], rows)))
    };
    let about = format!("The files in {}. A new one is served at once.", operator.host.home.plugins.display());
    Page::new(Section::Plugins, &about).show(&operator, body)
}

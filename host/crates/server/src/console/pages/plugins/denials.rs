//! What plugins were refused, and still would be.

use std::collections::HashSet;

use maud::{Markup, html};
use model::Owner;
use runtime::Denial;
use runtime::catalog::Snapshot;

use super::link;
use crate::console::view::format::{plain, time};
use crate::console::view::{card, command, table};

/// Newest first, and without repeats. A denial that has been mended since is left out.
pub fn list(all: &[Denial], plugins: &Snapshot) -> Markup {
    let mut seen = HashSet::new();
    let standing = all.iter().rev().filter(|denial| denial.still_holds(plugins));
    let latest = Vec::from_iter(standing.filter(|denial| seen.insert((&denial.owner.tenant, &denial.failure.message))));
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

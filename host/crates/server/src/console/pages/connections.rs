//! Lists, tests and removes a tenant's connections.

use std::sync::Arc;

use admin::connections;
use axum::extract::Path;
use maud::{Markup, html};
use model::Tenant;
use runtime::catalog::Snapshot;
use store::Connection;

use super::connection_form::link;
use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::{plain, time};
use crate::console::view::{PageResult, Problem, Tone, address, notice, table};

/// The most personal connections on a page. `mortise connection list` has all of them.
pub const MAX_PERSONAL: u32 = 200;
const REMOVED: &str = "The connection is removed, with its cached reports. Its audit rows and earlier backups stay.";

pub async fn test(operator: Operator, Path((tenant, id)): Path<(String, String)>) -> PageResult {
    let (tenant, connection) = find(&operator, &tenant, &id).await?;
    let verdict = match connections::test(&operator.host, tenant.clone(), connection, true).await {
        Ok(()) => notice(Tone::Good, "The connection works."),
        Err(failure) => notice(Tone::Bad, &format!("The connection does not work. {failure}")),
    };
    Ok(operator.redirect(&tenants::link(&tenant), verdict))
}

pub async fn remove(operator: Operator, Path((tenant, id)): Path<(String, String)>) -> PageResult {
    let (tenant, connection) = find(&operator, &tenant, &id).await?;
    connections::remove(&operator.host.store, &operator.actor(), &connection).await?;
    Ok(operator.redirect(&tenants::link(&tenant), notice(Tone::Good, REMOVED)))
}

pub fn list(snapshot: &Snapshot, tenant: &Tenant, connections: &[Connection]) -> Markup {
    let rows = html! {
        @for Connection { id, user, plugin, name, settings, updated_at, .. } in connections {
            @let base = format!("{}/connections/{id}", tenants::link(tenant));
            tr {
                th scope="row" { (plugin) }
                td { (name) @if let Some(user) = user { " " span .pair { i { "user" } (plain(user)) } } }
                td .wide { @for (field, value) in settings { span .pair { i { (plain(field)) } (plain(value)) } " " } }
                td { (time(*updated_at)) }
                td {
                    div .row .end {
                        form method="post" action={ (base) "/test" } { button .small { "Test" } }
                        @if user.is_none() {
                            a .button .small href=(address(&link(tenant, plugin), &[("name", name)])) { "Replace" }
                        }
                        form method="post" action={ (base) "/remove" }
                            data-confirm={ "Remove the connection " (name) " to " (plugin) "?" } {
                            button .small .danger { "Remove" }
                        }
                    }
                }
            }
        }
    };
    html! {
        (table(&["Plugin", "Name", "Settings", "Updated", ">Actions"], rows))
        @if connections.iter().filter(|it| it.user.is_some()).count() == MAX_PERSONAL as usize {
            p .padded .muted { "These are the first personal ones. " code { "mortise connection list" } " has all." }
        }
        div .foot {
            @for plugin in snapshot.plugins.values().filter(|plugin| plugin.manifest().connection.is_some()) {
                a .button href=(link(tenant, &plugin.name)) { "Connect " (plugin.name) }
            }
        }
    }
}

async fn find(operator: &Operator, tenant: &str, id: &str) -> Result<(Arc<Tenant>, Connection), Problem> {
    let tenant = tenants::find(operator, tenant).await?;
    let found = operator.host.store.connections.by_id(&tenant.id, id).await?;
    Ok((tenant, found.ok_or_else(|| Problem::absent("such connection"))?))
}

//! Lists, tests and removes a tenant's connections.

use std::sync::Arc;

use admin::connections::{self, Verdict};
use axum::extract::Path;
use http::{HeaderMap, Uri};
use maud::{Markup, html};
use model::Tenant;
use runtime::catalog::Snapshot;
use store::Connection;

use super::addresses::form_page;
use super::connection_form::link;
use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::{plain, time};
use crate::console::view::{PageResult, Problem, Tone, address, notice, table};

/// The most personal connections on a page. The users' own pages have all of them.
pub const MAX_PERSONAL: u32 = 200;
const REMOVED: &str = "is removed, with its cached reports. Its audit rows and earlier backups stay.";

/// It leads back to the page that has the button, which is the tenant's or a user's. So does [`remove`].
pub async fn test(
    operator: Operator,
    Path((tenant, id)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> PageResult {
    let (tenant, connection) = find(&operator, &tenant, &id).await?;
    let name = name_of(&connection);
    let verdict = match connections::test(&operator.host, tenant, connection, true).await {
        Verdict::Works => notice(Tone::Good, &format!("The connection {name} works.")),
        Verdict::Fails(failure) => notice(Tone::Bad, &format!("The connection {name} does not work. {failure}")),
        Verdict::NotTried(cause) => notice(Tone::Bad, &format!("The connection {name} was not tried. {cause}")),
    };
    Ok(operator.redirect(&form_page(&uri, &headers), verdict))
}

pub async fn remove(
    operator: Operator,
    Path((tenant, id)): Path<(String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> PageResult {
    let (_, connection) = find(&operator, &tenant, &id).await?;
    connections::remove(&operator.host.store, &operator.actor(), &connection).await?;
    Ok(operator.redirect(
        &form_page(&uri, &headers),
        notice(Tone::Good, &format!("The connection {} {REMOVED}", name_of(&connection))),
    ))
}

/// The table, and a button for each plugin that takes a connection.
pub fn list(snapshot: &Snapshot, tenant: &Tenant, connections: &[Connection]) -> Markup {
    html! {
        (table_of(snapshot, tenant, connections))
        @if connections.iter().filter(|it| it.user.is_some()).count() == MAX_PERSONAL as usize {
            p .padded .muted { "These are the first personal ones. " a href={ "/users/" (tenant.name) } { "See all users" } }
        }
        div .foot .admin-only {
            @for plugin in snapshot.plugins.values().filter(|plugin| plugin.manifest().connection.is_some()) {
                a .button href=(link(tenant, &plugin.name)) { "Connect " (plugin.name) @if plugin.is_personal() { " for a user" } }
            }
        }
    }
}

pub fn table_of(snapshot: &Snapshot, tenant: &Tenant, connections: &[Connection]) -> Markup {
    let rows = html! {
        @for connection in connections {
            @let Connection { id, user, plugin, name, settings, updated_at, .. } = connection;
            @let (base, loaded) = (format!("{}/connections/{id}", tenants::link(tenant)), snapshot.plugins.get(plugin));
            @let spec = loaded.and_then(|loaded| loaded.manifest().connection.as_ref());
            @let is_in_use = loaded.is_some_and(|loaded| loaded.is_personal() == user.is_some());
            tr {
                th scope="row" { (plugin) }
                td .wraps { (name) @if let Some(user) = user { " " (tenants::user_link(Some(tenant), user)) } }
                td .wide {
                    @for (field, value) in settings { span .pair { i { (plain(field)) } (plain(value)) } " " }
                    @match (spec, is_in_use, user) {
                        (None, ..) => { span .muted { "No call uses it: no such plugin is loaded that takes a connection." } }
                        (_, false, None) => { span .muted { "No call uses it: each user has their own." } }
                        (_, false, Some(_)) => { span .muted { "No call uses it: the plugin's connections are not personal." } }
                        _ => {}
                    }
                }
                td { (time(*updated_at)) }
                td .actions {
                    div .row .end .admin-only {
                        @if spec.is_some_and(|spec| spec.test.is_some()) {
                            form method="post" action={ (base) "/test" } data-busy={ "Testing the connection " (name_of(connection)) } {
                                button .small { "Test" }
                            }
                        }
                        @if spec.is_some() && (is_in_use || user.is_none()) {
                            @let query = [("name", &**name), ("user", user.as_deref().unwrap_or_default())];
                            a .button .small href=(address(&link(tenant, plugin), &query)) { "Replace" }
                        }
                        form method="post" action={ (base) "/remove" }
                            data-confirm={ "Remove the connection " (name_of(connection)) "?" } {
                            button .small .danger { "Remove" }
                        }
                    }
                }
            }
        }
    };
    table(&["Plugin", "Name", "Settings", "Updated", ">Actions"], rows)
}

/// Tells a connection from all the tenant's others, as in "The connection default of ada to git".
pub fn full_name(name: &str, user: Option<&str>, plugin: &str) -> String {
    format!("{} to {plugin}", connections::name_with_user(name, user))
}

fn name_of(Connection { name, user, plugin, .. }: &Connection) -> String {
    full_name(name, user.as_deref(), plugin)
}

async fn find(operator: &Operator, tenant: &str, id: &str) -> Result<(Arc<Tenant>, Connection), Problem> {
    let tenant = tenants::find(operator, tenant).await?;
    let found = operator.host.store.connections.by_id(&tenant.id, id).await?;
    Ok((tenant, found.ok_or_else(|| Problem::absent("such connection"))?))
}

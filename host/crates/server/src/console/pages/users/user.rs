//! One user's keys, groups and personal connections, and removing them all.

use std::collections::BTreeMap;

use admin::users::{Holdings, MAX_KEYS};
use axum::Form;
use axum::extract::Path;
use maud::{Markup, html};
use model::{Settings, Tenant, UserId};
use store::{ApiKey, KeyState};

use super::{Choice, find_tenant, link, parse_id};
use crate::console::pages::{connections, keys};
use crate::console::session::Operator;
use crate::console::view::format::plain;
use crate::console::view::{Page, PageResult, Section, Tone, address, card, notice, refusal, table};

pub(super) async fn show(operator: &Operator, tenant: &Tenant, id: &UserId) -> PageResult {
    let host = &operator.host;
    let Holdings { mut keys, connections } = admin::users::holdings(&host.store, &tenant.id, id).await?;
    let holds_something = !connections.is_empty() || keys.iter().any(|key| key.state() != KeyState::Revoked);
    // The list shows the last key first.
    keys.reverse();
    let question = format!(
        "Remove {id} from {}? Their keys are revoked, and their connections and stored values are deleted.",
        tenant.name
    );
    let actions = html! {
        a .button href=(address("/", &[("span", "30d"), ("tenant", &tenant.id), ("user", id)])) { "Calls" }
        a .button href=(address("/audit", &[("tenant", &tenant.id), ("user", id)])) { "Audit rows" }
        @if holds_something {
            form method="post" action={ "/users/" (tenant.name) "/remove" } data-confirm=(question) {
                input type="hidden" name="user" value=(id);
                button .danger { "Remove user" }
            }
        }
    };
    let body = html! {
        @if !holds_something { (notice(Tone::Plain, "The tenant holds no working key and no connection of this user's.")) }
        (card("Keys", html! {
            (keys::list(&keys))
            @if keys.len() == MAX_KEYS { p .foot .muted { "At most " (MAX_KEYS) " are shown." } }
        }))
        (card("Groups", groups(&keys, &host.home.settings, tenant, id)))
        (card("Personal connections", connections::table_of(&host.catalog.current(), tenant, &connections)))
    };
    let about = format!("A user of the tenant {}.", tenant.name);
    Ok(Page::new(Section::Users, &about).titled(id).actions(actions).show(operator, body))
}

pub(super) async fn remove(operator: Operator, Path(tenant): Path<String>, Form(choice): Form<Choice>) -> PageResult {
    let (tenant, id, host) = (find_tenant(&operator, &tenant).await?, parse_id(&choice.user)?, &operator.host);
    Ok(match admin::users::remove(&host.home, &host.store, &operator.actor(), &tenant, &id).await {
        Ok(()) => {
            let said = admin::users::removal_in_words(&tenant.name, &id);
            operator.redirect(&format!("/users/{}", tenant.name), notice(Tone::Good, &said))
        }
        Err(cause) => operator.redirect(&link(&tenant.name, &id), refusal(&cause)),
    })
}

/// The groups of the user's active keys, with what the settings give each in this tenant.
fn groups(keys: &[ApiKey], settings: &Settings, tenant: &Tenant, id: &UserId) -> Markup {
    let mut keys_by_group = BTreeMap::<&str, Vec<&str>>::new();
    for key in keys.iter().filter(|key| key.state() == KeyState::Active) {
        let names = key.user.iter().flat_map(|user| &user.groups);
        names.for_each(|name| keys_by_group.entry(name).or_default().push(&key.id));
    }
    let globs = |what: &str, globs: &Option<Vec<String>>| {
        html! { @if let Some(globs) = globs { span .pair { i { (what) } code { (plain(&format!("[{}]", globs.join(", ")))) } } " " } }
    };
    let rows = html! {
        @for (name, ids) in &keys_by_group {
            tr {
                th scope="row" { (plain(name)) }
                td .wide {
                    @match settings.groups.get(*name) {
                        None => span .alarm { "It is not in the settings, so a key in it has no tools." },
                        Some(group) if group.tenant.as_ref().is_some_and(|own| *own != tenant.name) => {
                            span .alarm { "It is another tenant's, and gives nothing here." }
                        }
                        Some(group) if group.tools.is_none() && group.accounts.is_none() => {
                            span .muted { "It names no tools and no accounts." }
                        }
                        Some(group) => { (globs("tools", &group.tools)) (globs("accounts", &group.accounts)) }
                    }
                }
                td { code { (ids.join(", ")) } }
            }
        }
    };
    html! {
        (table(&["Group", "Gives", "Keys"], rows))
        @if id.contains('#') { p .foot .muted { "A token brings its own groups from the identity provider. They are not stored." } }
    }
}

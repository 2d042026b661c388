//! The list of tenants, and one tenant's page.

use model::Tenant;
use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;

use super::key_form::KeyForm;
use super::{connections, keys};
use crate::console::session::Operator;
use crate::console::view::format::{count, plain, time};
use crate::console::view::{Faults, Page, PageResult, Problem, Section, Tone, address, card, notice, table};

/// The most tenants that the page lists. The search box finds the others.
const MAX_LISTED: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TenantForm {
    search: String,
    name: String,
}

pub async fn list(operator: Operator, Query(entered): Query<TenantForm>) -> PageResult {
    list_page(&operator, &entered, &Faults::default()).await
}

pub async fn add(operator: Operator, Form(entered): Form<TenantForm>) -> PageResult {
    let added = async {
        admin::tenants::add(&operator.host.home, &operator.host.store, &operator.actor(), &entered.name.parse()?, None)
            .await
    };
    match added.await {
        Ok(tenant) => {
            let text = format!("Added the tenant {}. Give it a key next.", tenant.name);
            Ok(operator.redirect(&link(&tenant), notice(Tone::Good, &text)))
        }
        Err(cause) => list_page(&operator, &entered, &Faults::at("name", cause)).await,
    }
}

pub async fn show(operator: Operator, Path(name): Path<String>) -> PageResult {
    page(&operator, &*find(&operator, &name).await?, &KeyForm::default(), &Faults::default()).await
}

pub fn link(tenant: &Tenant) -> String {
    format!("/tenants/{}", tenant.name)
}

/// A user's id, as a link to what the tenant holds of them. The user of an admin key has no tenant.
pub fn user_link(tenant: Option<&Tenant>, user: &str) -> Markup {
    let page = tenant.map(|tenant| address(&format!("/users/{}", tenant.name), &[("user", user)]));
    html! { span .pair { i { "user" } @if let Some(page) = page { a href=(page) { (plain(user)) } } @else { (plain(user)) } } }
}

pub async fn find(operator: &Operator, name: &str) -> Result<Arc<Tenant>, Problem> {
    let absent = || Problem::absent("such tenant");
    operator.host.store.tenants.find(&name.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
}

pub async fn page(operator: &Operator, tenant: &Tenant, entered: &KeyForm, faults: &Faults) -> PageResult {
    let store = &operator.host.store;
    let own_keys = store.keys.list(Some(&tenant.id)).await?;
    let connections = admin::connections::all_of(&store.connections, &tenant.id, connections::MAX_PERSONAL).await?;
    let actions = html! {
        a .button href=(address("/", &[("tenant", &tenant.id)])) { "Calls" }
        a .button href=(address("/audit", &[("tenant", &tenant.id)])) { "Audit" }
        a .button href={ "/users/" (tenant.name) } { "Users" }
        a .button href=(address("/try", &[("tenant", &tenant.name)])) { "Try a tool" }
    };
    let body = html! {
        (faults.general())
        (card("Keys", keys::list(&own_keys)))
        div .admin-only { (card("New key", entered.show(&operator.host.home.settings, tenant, None, faults))) }
        (card("Connections", connections::list(&operator.host.catalog.current(), tenant, &connections)))
    };
    let about = match &tenant.workspace {
        Some(folder) => format!("Its workspace is {}.", folder.display()),
        None => "It has no workspace, so it is offered no tool that needs one.".to_owned(),
    };
    let page = Page::new(Section::Tenants, &about).titled(&tenant.name).actions(actions);
    Ok(page.refused_if(!faults.is_empty()).show(operator, body))
}

async fn list_page(operator: &Operator, entered: &TenantForm, faults: &Faults) -> PageResult {
    let (mut tenants, all_keys) =
        (operator.host.store.tenants.all().await?, operator.host.store.keys.list(None).await?);
    let wanted = entered.search.trim().to_lowercase();
    tenants.retain(|tenant| tenant.name.contains(&wanted));
    let (admin_keys, tenant_keys): (Vec<_>, Vec<_>) = all_keys.into_iter().partition(|key| key.tenant.is_none());
    let owners =
        tenant_keys.iter().filter(|key| key.state() == store::KeyState::Active).filter_map(|key| key.tenant.as_ref());
    let rows = html! {
        @for tenant in tenants.iter().take(MAX_LISTED) {
            tr {
                th scope="row" { a href=(link(tenant)) { (tenant.name) } }
                td .wide {
                    @if let Some(folder) = &tenant.workspace { code { (plain(&folder.to_string_lossy())) } }
                    @else { span .muted { "None" } }
                }
                td .number { (owners.clone().filter(|owner| owner.id == tenant.id).count()) }
                td { (time(tenant.created_at)) }
            }
        }
    };
    let actions = html! {
        form .row action="/tenants" role="search" {
            input type="search" name="search" value=(entered.search)
                aria-label="Find a tenant" placeholder="Find a tenant";
        }
    };
    let listed = html! {
        (table(&["Name", "Workspace", ">Active keys", "Added"], rows))
        @if tenants.len() > MAX_LISTED {
            p .padded .muted { (count((tenants.len() - MAX_LISTED) as i64)) " more are found by searching." }
        }
        form .foot method="post" action="/tenants" {
            label .field {
                span { "New tenant" }
                input name="name" value=(entered.name) required placeholder="acme" aria-invalid=[faults.invalid("name")];
            }
            button .primary { "Add tenant" }
            (faults.beside("name"))
        }
    };
    let body = html! {
        (card("Tenants", listed))
        (card("Admin keys", keys::list(&admin_keys)))
    };
    let page = Page::new(Section::Tenants, "Each has its own keys, connections, cache and workspace.");
    Ok(page.actions(actions).refused_if(!faults.is_empty()).show(operator, body))
}

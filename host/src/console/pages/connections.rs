//! A tenant's connections. No page ever holds a secret, not even the form that comes back with an error.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde_json::Value;

use super::tenants;
use crate::call::Draft;
use crate::catalog::Snapshot;
use crate::config::Name;
use crate::console::session::Operator;
use crate::console::view::format::{plain, time};
use crate::console::view::{Outcome, Page, Problem, Section, Tone, address, notice, refusal, table};
use crate::manifest::Field;
use crate::store::{Connection, Tenant};

/// `name`, `login_of`, `untried`, and `field.NAME` and `keep.NAME` for each of the plugin's fields.
type Entered = HashMap<String, String>;

const DEFAULT: &str = "default";

pub async fn show(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    Query(entered): Query<Entered>,
) -> Outcome {
    let tenant = tenants::find(&operator, &tenant).await?;
    page(&operator, tenant, plugin, &entered, None).await
}

pub async fn save(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    Form(entered): Form<Entered>,
) -> Outcome {
    let tenant = tenants::find(&operator, &tenant).await?;
    let saved = async {
        let name = entered.get("name").map_or(DEFAULT, String::as_str);
        let mut draft = draft(&operator, &tenant, &plugin, name, &entered).await?;
        if !entered.contains_key("login_of") {
            operator.host.keep_values(&mut draft).await?;
        }
        let given = draft.fields().map(|field| (field.name.clone(), answer(field, &entered))).collect();
        operator.host.connect(&operator.actor(), &draft, &given, !entered.contains_key("untried")).await?;
        anyhow::Ok(draft)
    };
    match saved.await {
        Ok(draft) => {
            let stored = format!("Stored the connection {} to {plugin}.", draft.name);
            Ok(operator.redirect(&tenants::link(&tenant), notice(Tone::Good, &stored)))
        }
        Err(cause) => page(&operator, tenant, plugin, &entered, Some(cause)).await,
    }
}

pub async fn test(operator: Operator, Path((tenant, id)): Path<(String, String)>) -> Outcome {
    let (tenant, connection) = find(&operator, &tenant, &id).await?;
    let verdict = match operator.host.test_connection(tenant.clone(), connection).await {
        Ok(()) => notice(Tone::Good, "The connection works."),
        Err(failure) => notice(Tone::Bad, &format!("The connection does not work. {failure}")),
    };
    Ok(operator.redirect(&tenants::link(&tenant), verdict))
}

pub async fn remove(operator: Operator, Path((tenant, id)): Path<(String, String)>) -> Outcome {
    let (tenant, connection) = find(&operator, &tenant, &id).await?;
    operator.host.store.remove_connection(&operator.actor(), &connection).await?;
    Ok(operator.redirect(&tenants::link(&tenant), notice(Tone::Good, "The connection is removed.")))
}

pub fn list(snapshot: &Snapshot, tenant: &Tenant, connections: &[Connection]) -> Markup {
    let rows = html! {
        @for Connection { id, plugin, name, settings, updated_at, .. } in connections {
            @let base = format!("{}/connections/{id}", tenants::link(tenant));
            tr {
                th scope="row" { (plugin) }
                td { (name) }
                td .wide { @for (field, value) in settings { span .pair { i { (plain(field)) } (plain(value)) } " " } }
                td { (time(*updated_at)) }
                td {
                    div .row .end {
                        form method="post" action={ (base) "/test" } { button .small { "Test" } }
                        a .button .small href=(address(&link(tenant, plugin), &[("name", name)])) { "Replace" }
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
        div .foot {
            @for plugin in snapshot.plugins.values().filter(|plugin| plugin.manifest().connection.is_some()) {
                a .button href=(link(tenant, &plugin.name)) { "Connect " (plugin.name) }
            }
        }
    }
}

fn link(tenant: &Tenant, plugin: &Name) -> String {
    format!("{}/connect/{plugin}", tenants::link(tenant))
}

fn control(field: &str) -> String {
    format!("field.{field}")
}

fn keep_control(field: &str) -> String {
    format!("keep.{field}")
}

/// A blank takes the draft's default. Null clears an optional field, unless it is kept or comes with a shared login.
fn answer(field: &Field, entered: &Entered) -> Value {
    let text = entered.get(&control(&field.name)).map_or("", |text| text.trim());
    let is_kept = entered.contains_key("login_of") || entered.contains_key(&keep_control(&field.name));
    if text.is_empty() && field.optional && !is_kept { Value::Null } else { text.into() }
}

async fn find(operator: &Operator, tenant: &str, id: &str) -> Result<(Arc<Tenant>, Connection), Problem> {
    let tenant = tenants::find(operator, tenant).await?;
    let found = operator.host.store.read_connections(&tenant.id).await?.iter().find(|stored| stored.id == id).cloned();
    Ok((tenant, found.ok_or_else(|| Problem::absent("such connection"))?))
}

async fn draft(
    operator: &Operator,
    tenant: &Arc<Tenant>,
    plugin: &Name,
    name: &str,
    entered: &Entered,
) -> Result<Draft> {
    let login_of: Option<Name> = entered.get("login_of").map(|other| other.parse()).transpose()?;
    operator.host.draft_connection(tenant.clone(), plugin.clone(), name.parse()?, login_of.as_ref()).await
}

async fn page(
    operator: &Operator,
    tenant: Arc<Tenant>,
    plugin: Name,
    entered: &Entered,
    fault: Option<anyhow::Error>,
) -> Outcome {
    let stored = operator.host.store.read_connections(&tenant.id).await?;
    let others = Vec::from_iter(stored.iter().filter(|stored| stored.plugin == plugin).map(|stored| &*stored.name));
    let name = entered.get("name").map_or(if others.is_empty() { DEFAULT } else { "" }, String::as_str);
    let is_replaced = others.contains(&name);
    let draft = draft(operator, &tenant, &plugin, if is_replaced { name } else { DEFAULT }, entered).await;
    let mut draft = draft.map_err(Problem::not_found)?;
    let (here, login_of) = (link(&tenant, &plugin), entered.get("login_of"));
    if is_replaced && login_of.is_none() {
        operator.host.keep_values(&mut draft).await?;
    }
    let body = html! {
        @if let Some(cause) = &fault { (refusal(cause)) }
        form .card .padded .stack .narrow method="post" action=(here) autocomplete="off" {
            @if let Some(other) = login_of {
                input type="hidden" name="login_of" value=(other);
                p .muted { "It uses the login of " b { (plain(other)) } "." }
            } @else if is_replaced && !draft.sharers.is_empty() {
                p .muted { "A new login will also serve:" @for sharer in &draft.sharers { " " b { (sharer) } } }
            } @else if !is_replaced && !others.is_empty() {
                p .muted {
                    "Or use the login of:"
                    @for other in &others { " " a href=(address(&here, &[("login_of", other)])) { (other) } }
                }
            }
            label .field {
                span { "Connection name" }
                input name="name" value=(name) required;
                small { "Tells a tenant's accounts apart. A connection of the same name is replaced." }
            }
            @for field in draft.fields() { (input(&draft, field, entered)) }
            div .row {
                button .primary { @if draft.can_be_tried() { "Test and save" } @else { "Save" } }
                @if draft.can_be_tried() { button name="untried" { "Save without testing" } }
                a .button href=(tenants::link(&tenant)) { "Cancel" }
            }
        }
    };
    let title = format!("Connect {} to {plugin}", tenant.name);
    let page =
        Page::new(Section::Tenants, "Secrets are stored encrypted. No plugin sees them, and no page shows them.");
    Ok(page.titled(&title).refused_if(fault.is_some()).show(operator, body))
}

/// A stored setting is there to be edited, while one that comes with a shared login is only a hint.
fn input(draft: &Draft, field: &Field, entered: &Entered) -> Markup {
    let (name, keep, has_default) = (control(&field.name), keep_control(&field.name), draft.has_default(field));
    let is_required = !field.optional && !has_default;
    let (stored, inherited) = match entered.contains_key("login_of") {
        true => (None, draft.inherited(field)),
        false => (draft.inherited(field), None),
    };
    html! {
        label .field {
            span {
                (plain(&field.name))
                @if field.secret { " " i { "secret" } }
                @if field.optional || inherited.is_some() { " " i { "optional" } }
            }
            @if field.secret {
                input type="password" name=(name) placeholder=[has_default.then_some("As before")]
                    required[is_required] autocomplete="new-password";
            } @else {
                input name=(name) value=[entered.get(&name).or(stored)] placeholder=[inherited] required[is_required];
            }
            small { (plain(&field.description)) }
        }
        @if field.secret && field.optional && has_default {
            label .row {
                input type="checkbox" name=(keep) checked[entered.contains_key(&keep) || !entered.contains_key(&name)];
                "Keep the stored " (plain(&field.name)) " if it is left blank"
            }
        }
    }
}

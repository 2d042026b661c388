//! The form that adds or replaces a connection. It never holds a secret, not even when it comes back with an error.

use std::collections::HashMap;
use std::sync::Arc;

use admin::AdminError;
use admin::connections::{self, Draft, Saving};
use anyhow::{Result, bail};
use axum::Form;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use model::{Field, Name, Tenant};
use serde::Deserialize;
use serde_json::Value;
use store::Connection;

use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::plain;
use crate::console::view::{Page, PageResult, Problem, Section, Tone, address, notice, refusal};

/// The form's controls, by name:
///
/// - `name`, and `login_of` for a connection that uses another's login.
/// - `updates`, the name of the connection whose Replace link opened the form.
/// - `replace`, the operator's yes, and `untried`, which skips the test.
/// - For each of the plugin's fields: `field.NAME`; `keep.NAME`, to keep an optional secret that is left blank;
///   `retype.NAME`, for a secret that was typed into a form which was then refused; and `unblanked.NAME`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ConnectionForm(HashMap<String, String>);

pub async fn show(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    Query(mut form): Query<ConnectionForm>,
) -> PageResult {
    form.0.extend(form.get("name").map(|name| ("updates".to_owned(), name.to_owned())));
    page(&operator, tenants::find(&operator, &tenant).await?, plugin, &form, None).await
}

pub async fn save(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    Form(form): Form<ConnectionForm>,
) -> PageResult {
    let tenant = tenants::find(&operator, &tenant).await?;
    let saved = async {
        let draft =
            form.draft(&operator, &tenant, &plugin, form.get("name").unwrap_or(Connection::DEFAULT_NAME)).await?;
        if let Some(field) = draft.fields().find(|field| form.has("retype", field) && form.typed(field).is_empty()) {
            bail!("type {} again: what you typed before was not stored, and no page keeps a secret", field.name);
        }
        let given = draft.fields().map(|field| (field.name.clone(), form.answer(field))).collect();
        let unblanked =
            draft.fields().filter(|field| form.has("unblanked", field)).map(|field| field.name.clone()).collect();
        let saving = Saving {
            is_confirmed: form.get("replace").is_some(),
            tests_first: form.get("untried").is_none(),
            unblanked,
        };
        connections::save(&operator.host, &operator.actor(), &draft, &given, &saving).await.map(|()| draft.name)
    };
    match saved.await {
        Ok(name) => Ok(operator.redirect(
            &tenants::link(&tenant),
            notice(Tone::Good, &format!("Stored the connection {name} to {plugin}.")),
        )),
        Err(cause) => page(&operator, tenant, plugin, &form, Some(cause)).await,
    }
}

pub fn link(tenant: &Tenant, plugin: &Name) -> String {
    format!("{}/connect/{plugin}", tenants::link(tenant))
}

impl ConnectionForm {
    fn get(&self, control: &str) -> Option<&str> {
        self.0.get(control).map(String::as_str)
    }

    fn has(&self, kind: &str, field: &Field) -> bool {
        self.0.contains_key(&control(kind, field))
    }

    fn typed(&self, field: &Field) -> &str {
        self.get(&control("field", field)).unwrap_or_default().trim()
    }

    /// A blank takes the draft's default. Null clears an optional field, unless it is kept or comes with a shared login.
    fn answer(&self, field: &Field) -> Value {
        let is_kept = self.get("login_of").is_some() || self.has("keep", field);
        if self.typed(field).is_empty() && field.optional && !is_kept { Value::Null } else { self.typed(field).into() }
    }

    /// Only the connection that the form was opened to replace lends it its stored values.
    async fn draft(&self, operator: &Operator, tenant: &Arc<Tenant>, plugin: &Name, name: &str) -> Result<Draft> {
        let (host, login_of) = (&operator.host, self.get("login_of").map(str::parse::<Name>).transpose()?);
        let (connections, names) = (&host.store.connections, (plugin.clone(), name.parse()?));
        let mut draft = Draft::begin(&host.catalog, connections, tenant.clone(), names, login_of.as_ref()).await?;
        draft.is_update = login_of.is_none() && draft.replaced().is_some() && self.get("updates") == Some(&draft.name);
        if draft.is_update {
            draft.keep_values(connections).await?;
        }
        Ok(draft)
    }
}

fn control(kind: &str, field: &Field) -> String {
    format!("{kind}.{}", field.name)
}

async fn page(
    operator: &Operator,
    tenant: Arc<Tenant>,
    plugin: Name,
    form: &ConnectionForm,
    fault: Option<anyhow::Error>,
) -> PageResult {
    let stored = operator.host.store.connections.read_of_tenant(&tenant.id).await?;
    let others = Vec::from_iter(stored.iter().filter(|stored| stored.plugin == plugin).map(|stored| &*stored.name));
    let name = form.get("name").unwrap_or(if others.is_empty() { Connection::DEFAULT_NAME } else { "" });
    // The fields are the same for any new name, so one stands in for a name that is not typed yet, or not valid.
    let draft = form.draft(operator, &tenant, &plugin, if name.parse::<Name>().is_ok() { name } else { "new" }).await;
    let (draft, here) = (draft.map_err(Problem::not_found)?, link(&tenant, &plugin));
    let refused = fault.as_ref().and_then(AdminError::of);
    let offers_replacing =
        draft.is_update || form.get("replace").is_some() || matches!(refused, Some(AdminError::NotConfirmed(_)));
    let body = html! {
        @if let Some(cause) = &fault { (refusal(cause)) }
        @if draft.has_sign_in() && form.get("login_of").is_none() {
            @let sign_in = address(&super::connection_sign_in::link(&tenant, &plugin), &[("name", name)]);
            div .row { a .button .primary href=(sign_in) { "Sign in with a browser" } span .muted { "Or paste the tokens:" } }
        }
        form .card .padded .stack .narrow method="post" action=(here) autocomplete="off" {
            @if draft.is_update { input type="hidden" name="updates" value=(draft.name); }
            @if let Some(other) = form.get("login_of") {
                input type="hidden" name="login_of" value=(other);
                p .muted { "It uses the login of " b { (plain(other)) } "." }
            } @else if !draft.sharers().is_empty() {
                p .muted { "A new login will also serve:" @for sharer in draft.sharers() { " " b { (sharer.name) } } }
            } @else if draft.replaced().is_none() && !others.is_empty() {
                p .muted {
                    "Or use the login of:"
                    @for other in &others { " " a href=(address(&here, &[("login_of", other)])) { (other) } }
                }
            }
            label .field {
                span { "Connection name" }
                input name="name" value=(name) required;
                small { "Tells a tenant's accounts apart. Give another account another name." }
            }
            @for field in draft.fields() { (input(&draft, field, form, refused)) }
            @if offers_replacing {
                label .row {
                    input type="checkbox" name="replace" checked[form.get("replace").is_some()];
                    "Go ahead even if calls then read another account than they do now"
                }
            }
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
fn input(draft: &Draft, field: &Field, form: &ConnectionForm, refused: Option<&AdminError>) -> Markup {
    let name = control("field", field);
    // The secret that was typed is gone, and a blank must not now pass for the stored one.
    let must_retype = field.secret && (form.has("retype", field) || !form.typed(field).is_empty());
    let has_default = draft.has_default(field) && !must_retype;
    let is_required = must_retype || !field.optional && !has_default;
    let is_too_short = matches!(refused, Some(AdminError::SecretTooShort(short)) if *short == field.name);
    let (stored, inherited) = match form.get("login_of") {
        Some(_) => (None, draft.inherited(field)),
        None => (draft.inherited(field), None),
    };
    html! {
        label .field {
            span {
                (plain(&field.name))
                @if field.secret { " " i { "secret" } }
                @if field.optional || inherited.is_some() { " " i { "optional" } }
            }
            @if field.secret {
                @let hint = if must_retype { Some("Type it again") } else { has_default.then_some("As before") };
                input type="password" name=(name) placeholder=[hint] required[is_required] autocomplete="new-password";
            } @else {
                @let value = form.get(&name).or(stored.map(String::as_str));
                input name=(name) value=[value] placeholder=[inherited] required[is_required];
            }
            small { (plain(&field.description)) }
        }
        @if must_retype { input type="hidden" name=(control("retype", field)) value="1"; }
        @if field.secret && field.optional && has_default {
            label .row {
                input type="checkbox" name=(control("keep", field)) checked[form.has("keep", field) || !form.has("field", field)];
                "Keep the stored " (plain(&field.name)) " if it is left blank"
            }
        }
        @if is_too_short || form.has("unblanked", field) {
            label .row {
                input type="checkbox" name=(control("unblanked", field)) checked[form.has("unblanked", field)];
                "Do not blank " (plain(&field.name)) " in replies. A plugin will see it wherever a reply repeats it"
            }
        }
    }
}

//! The form that adds or replaces a connection. It never holds a secret, not even when it comes back with an error.

use std::collections::HashMap;
use std::sync::Arc;

use admin::AdminError;
use admin::connections::{self, Draft, Saving};
use anyhow::{Context, Result, anyhow};
use axum::Form;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use model::{DatabaseField, Field, Name, Tenant, UserId};
use runtime::catalog::Plugin;
use serde::Deserialize;
use serde_json::Value;
use store::Connection;

use super::connections::full_name;
use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::plain;
use crate::console::view::{Faults, Page, PageResult, Problem, Section, Tone, address, notice};

/// The form's controls, by name:
///
/// - `name`, `user` for a personal connection, and `login_of` for a connection that uses another's login.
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
    // Any site can write a link, so one chooses the connection, and neither fills in a field nor ticks a box.
    form.0.retain(|control, _| ["name", "user", "login_of"].contains(&control.as_str()));
    form.0.extend(form.get("name").map(|name| ("updates".to_owned(), name.to_owned())));
    let (tenant, plugin) = (tenants::find(&operator, &tenant).await?, find_plugin(&operator, plugin).await?);
    page(&operator, tenant, &plugin, &form, &Faults::default()).await
}

pub async fn save(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    Form(form): Form<ConnectionForm>,
) -> PageResult {
    let (tenant, plugin) = (tenants::find(&operator, &tenant).await?, find_plugin(&operator, plugin).await?);
    let saved = async {
        let user = read_user(form.get("user")).map_err(|cause| Faults::at("user", cause))?;
        let name = form.get("name").unwrap_or(Connection::DEFAULT_NAME).parse::<Name>();
        let draft = form
            .draft(&operator, (tenant.clone(), user), &plugin, name.map_err(|cause| Faults::at("name", cause))?)
            .await?;
        form.check_fields(&draft)?;
        let given = draft.fields().map(|field| (field.name.clone(), form.answer(field))).collect();
        let unblanked =
            draft.fields().filter(|field| form.has("unblanked", field)).map(|field| field.name.clone()).collect();
        let saving = Saving {
            is_confirmed: form.get("replace").is_some(),
            tests_first: form.get("untried").is_none(),
            unblanked,
        };
        connections::save(&operator.host, &operator.actor(), &draft, &given, &saving).await.map_err(place)?;
        Ok::<_, Faults>(full_name(&draft.name, draft.user.as_deref(), &draft.plugin))
    };
    match saved.await {
        Ok(name) => {
            Ok(operator
                .redirect(&tenants::link(&tenant), notice(Tone::Good, &format!("Stored the connection {name}."))))
        }
        Err(faults) => page(&operator, tenant, &plugin, &form, &faults).await,
    }
}

/// The user in a form's `user`, which only the form of a personal connection has.
pub fn read_user(typed: Option<&str>) -> Result<Option<UserId>> {
    typed.map(str::parse).transpose()
}

/// The input for the user of a personal connection.
pub fn user_input(typed: Option<&str>, is_fixed: bool, faults: &Faults) -> Markup {
    html! {
        label .field {
            span { "User" }
            input name="user" value=[typed] required readonly[is_fixed] aria-invalid=[faults.invalid("user")];
            (faults.beside("user"))
            small { "Only this user's calls use it. Write the user as their key names them, or as ISSUER#SUBJECT." }
        }
    }
}

/// The box with which the operator says yes to [`AdminError::NotConfirmed`].
pub fn replace_box(is_ticked: bool, faults: &Faults) -> Markup {
    html! {
        div .field {
            label .row {
                input type="checkbox" name="replace" checked[is_ticked] aria-invalid=[faults.invalid("replace")];
                "Go ahead even if calls then read another account than they do now"
            }
            (faults.beside("replace"))
        }
    }
}

/// Puts a refusal by `admin::connections` beside the control that it is about.
pub fn place(cause: anyhow::Error) -> Faults {
    let control = match AdminError::of(&cause) {
        Some(AdminError::NotConfirmed(_)) => "replace".to_owned(),
        Some(AdminError::SecretTooShort(name)) => format!("field.{name}"),
        _ => return cause.into(),
    };
    Faults::at(&control, cause)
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

    /// Fails with a fault for each field that cannot be stored as it was typed.
    fn check_fields(&self, draft: &Draft) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for field in draft.fields() {
            let (name, typed) = (&field.name, self.typed(field));
            let checked = match typed.is_empty() {
                false => field.check(typed),
                true if self.has("retype", field) => {
                    Err(anyhow!("type {name} again: what you typed before was not stored, and no page keeps a secret"))
                }
                true if field.optional || draft.has_default(field) => Ok(()),
                true => Err(anyhow!("a connection to {} needs {name}", draft.plugin)),
            };
            checked.unwrap_or_else(|cause| faults.add(&control("field", field), cause));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }

    /// Only the connection that the form was opened to replace lends it its stored values.
    async fn draft(
        &self,
        operator: &Operator,
        holder: (Arc<Tenant>, Option<UserId>),
        plugin: &Plugin,
        name: Name,
    ) -> Result<Draft> {
        let (connections, login_of) =
            (&operator.host.store.connections, self.get("login_of").map(str::parse::<Name>).transpose()?);
        let mut draft = Draft::of(plugin, connections, holder, name, login_of.as_ref()).await?;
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

async fn find_plugin(operator: &Operator, name: Name) -> Result<Arc<Plugin>, Problem> {
    let found = operator.host.catalog.find(|snapshot| snapshot.plugins.get(&name).cloned()).await;
    found.context(AdminError::PluginNotLoaded(name)).map_err(Problem::not_found)
}

async fn page(
    operator: &Operator,
    tenant: Arc<Tenant>,
    loaded: &Plugin,
    form: &ConnectionForm,
    faults: &Faults,
) -> PageResult {
    let (plugin, user) = (&loaded.name, read_user(form.get("user")).ok().flatten());
    // Of a personal plugin, the tenant's own connection can only be replaced.
    let is_personal = loaded.is_personal() && (form.get("user").is_some() || form.get("updates").is_none());
    let stored = operator.host.store.connections.read_held(&tenant.id, user.as_ref()).await?;
    let own = stored.iter().filter(|stored| stored.plugin == *plugin && stored.user.is_some() == is_personal);
    let others = Vec::from_iter(own.map(|stored| &*stored.name));
    let name = form.get("name").unwrap_or(if others.is_empty() { Connection::DEFAULT_NAME } else { "" });
    // The fields are the same for any new name, so one stands in for a name that is not typed yet, or not valid.
    let draft =
        form.draft(operator, (tenant.clone(), user.clone()), loaded, name.parse().or_else(|_| "new".parse())?).await;
    let (draft, here) = (draft.map_err(Problem::not_found)?, link(&tenant, plugin));
    let user = user.as_deref().unwrap_or_default();
    let offers_replacing = draft.is_update || form.get("replace").is_some() || faults.invalid("replace").is_some();
    let body = html! {
        (faults.general())
        @if draft.has_sign_in() && form.get("login_of").is_none() && is_personal == loaded.is_personal() {
            @let sign_in = address(&super::connection_sign_in::link(&tenant, plugin), &[("name", name), ("user", user)]);
            div .row { a .button .primary href=(sign_in) { "Sign in with a browser" } span .muted { "Or paste the tokens:" } }
        }
        form .card .padded .stack .narrow method="post" action=(here) autocomplete="off" {
            @if draft.is_update { input type="hidden" name="updates" value=(draft.name); }
            @if let Some(other) = form.get("login_of") {
                input type="hidden" name="login_of" value=(other);
                p .muted { "It uses the login of " b { (plain(other)) } "." }
            } @else if !others.is_empty() && !draft.sharers().is_empty() {
                p .muted { "A new login will also serve:" @for sharer in draft.sharers() { " " b { (sharer.name) } } }
            } @else if draft.replaced().is_none() && !others.is_empty() {
                p .muted {
                    "Or use the login of:"
                    @for other in &others { " " a href=(address(&here, &[("login_of", other), ("user", user)])) { (other) } }
                }
            }
            @if is_personal { (user_input(form.get("user"), draft.is_update || form.get("login_of").is_some(), faults)) }
            label .field {
                span { "Connection name" }
                input name="name" value=(name) required aria-invalid=[faults.invalid("name")];
                (faults.beside("name"))
                small { "Tells a tenant's accounts apart. Give another account another name." }
            }
            @for field in draft.fields() { (input(&draft, field, form, faults)) }
            @if offers_replacing { (replace_box(form.get("replace").is_some(), faults)) }
            div .row {
                @if draft.can_be_tried() {
                    button .primary data-busy={ "Testing the connection to " (plugin) } { "Test and save" }
                    button name="untried" { "Save without testing" }
                } @else {
                    button .primary { "Save" }
                }
                a .button href=(tenants::link(&tenant)) { "Cancel" }
            }
        }
    };
    let title = format!("Connect {}{} to {plugin}", if is_personal { "a user of " } else { "" }, tenant.name);
    let page =
        Page::new(Section::Tenants, "Secrets are stored encrypted. No plugin sees them, and no page shows them.");
    Ok(page.titled(&title).refused_if(!faults.is_empty()).show(operator, body))
}

/// A stored setting is there to be edited, while one that comes with a shared login is only a hint.
fn input(draft: &Draft, field: &Field, form: &ConnectionForm, faults: &Faults) -> Markup {
    let name = control("field", field);
    let invalid = faults.invalid(&name);
    // The secret that was typed is gone, and a blank must not now pass for the stored one.
    let must_retype = field.secret && (form.has("retype", field) || !form.typed(field).is_empty());
    let has_default = draft.has_default(field) && !must_retype;
    let is_required = must_retype || !field.optional && !has_default;
    let is_too_short = matches!(faults.admin_error(), Some(AdminError::SecretTooShort(short)) if *short == field.name);
    let (stored, inherited) = match form.get("login_of") {
        Some(_) => (None, draft.inherited(field)),
        None => (draft.inherited(field), None),
    };
    html! {
        label .field {
            span {
                (plain(&field.name))
                @if field.secret && field.database != Some(DatabaseField::Authority) { " " i { "secret" } }
                @if field.optional || inherited.is_some() { " " i { "optional" } }
            }
            @if field.secret {
                @let hint = if must_retype { Some("Type it again") } else { has_default.then_some("As before") };
                // A certificate has several lines, which an input would join.
                @if field.database == Some(DatabaseField::Authority) {
                    textarea name=(name) rows="1" placeholder=[hint] required[is_required] aria-invalid=[invalid] {}
                } @else {
                    input type="password" name=(name) placeholder=[hint] required[is_required] autocomplete="new-password"
                        aria-invalid=[invalid];
                }
            } @else {
                @let value = form.get(&name).or(stored.map(String::as_str));
                input name=(name) value=[value] placeholder=[inherited] required[is_required] aria-invalid=[invalid];
            }
            (faults.beside(&name))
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

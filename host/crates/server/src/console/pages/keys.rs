//! Lists, makes, changes and revokes keys. Only the command line makes or changes an admin key, so a session cannot
//! outlive its own.

use std::sync::Arc;

use anyhow::anyhow;
use axum::Form;
use axum::extract::{Path, Query};
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use model::{Credential, Membership, Principal, Scope, Tenant};
use runtime::ListKind;
use store::{ApiKey, KeyChanges, KeyState};

use super::key_form::{KeyForm, place, text_of};
use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::{count, plain, time};
use crate::console::view::{Faults, Page, PageResult, Problem, Section, Tone, badge, card, copyable, notice, table};

/// The most tools that a preview names.
const MAX_PREVIEWED: usize = 60;

pub async fn create(operator: Operator, Path(tenant): Path<String>, Form(form): Form<KeyForm>) -> PageResult {
    let tenant = tenants::find(&operator, &tenant).await?;
    let created = async {
        let new = form.new_key(&tenant)?;
        check_names(&operator, &tenant, &form, (Some(&new.scope), Some(&new.accounts))).await?;
        admin::keys::create(&operator.host.store, &operator.actor(), new).await.map_err(place)
    };
    let (id, key) = match created.await {
        Ok(created) => created,
        Err(faults) => return tenants::page(&operator, &tenant, &form, &faults).await,
    };
    let shown = html! {
        div .notice .good role="status" data-once {
            p { b { "Copy the new key now." } " It is never shown again. Its id is " (id) "." }
            (copyable(&key))
        }
    };
    Ok(operator.redirect(&tenants::link(&tenant), shown))
}

pub async fn show(operator: Operator, Path(id): Path<String>) -> PageResult {
    let (key, tenant) = find(&operator, &id).await?;
    Ok(page(&operator, (&key, &tenant), &KeyForm::of(&key), &Faults::default()))
}

pub async fn change(operator: Operator, Path(id): Path<String>, Form(form): Form<KeyForm>) -> PageResult {
    let (key, tenant) = find(&operator, &id).await?;
    if !form.is_current(&key) {
        let cause = anyhow!("the key has changed meanwhile, so nothing was saved. This is what it allows now");
        return Ok(page(&operator, (&key, &tenant), &KeyForm::of(&key), &cause.into()));
    }
    let changed = async {
        let changes = form.changes(&key)?;
        if changes == KeyChanges::default() {
            return Ok("is as it was");
        }
        check_names(&operator, &tenant, &form, (changes.scope.as_ref(), changes.accounts.as_ref())).await?;
        admin::keys::set(&operator.host.store, &operator.actor(), &key, &changes).await.map_err(place)?;
        Ok::<_, Faults>("is changed")
    };
    Ok(match changed.await {
        Ok(verdict) => operator
            .redirect(&tenants::link(&tenant), notice(Tone::Good, &format!("The key {} {verdict}.", name(&key)))),
        Err(faults) => page(&operator, (&key, &tenant), &form, &faults),
    })
}

pub async fn revoke(operator: Operator, Path(id): Path<String>) -> PageResult {
    let key = admin::keys::revoke(&operator.host.store, &operator.actor(), &id).await?;
    let back = key.tenant.as_deref().map_or_else(|| "/tenants".to_owned(), tenants::link);
    Ok(operator.redirect(&back, notice(Tone::Good, &format!("The key {} is revoked.", name(&key)))))
}

/// The tools that a key with this form's choices could call. The form's script fetches it after each edit.
pub async fn preview(operator: Operator, Path(tenant): Path<String>, Query(form): Query<KeyForm>) -> PageResult {
    let (host, tenant) = (&operator.host, tenants::find(&operator, &tenant).await?);
    let offered =
        host.list(&Principal::remote(tenant.clone(), Credential::None, Scope::everything()), ListKind::Tools).await?;
    let own = form.tools().unwrap_or_else(|_| Vec::new().into());
    let (scope, _) =
        Membership::of_key(&host.home.settings.groups, &form.groups(), &tenant.name, (&own, &Scope::everything()));
    let names =
        Vec::from_iter(offered.iter().filter_map(|tool| tool["name"].as_str()).filter(|name| scope.allows(name)));
    let preview = html! {
        div .notice .(if names.is_empty() { "warn" } else { "plain" }) {
            p { b { "The key can call " (count(names.len() as i64)) " of the tenant's " (count(offered.len() as i64)) " tools." } }
            @for name in names.iter().take(MAX_PREVIEWED) { code .pair { (name) } " " }
            @if names.len() > MAX_PREVIEWED { "and " (count((names.len() - MAX_PREVIEWED) as i64)) " more" }
        }
    };
    Ok(Html(preview.into_string()).into_response())
}

pub fn list(keys: &[ApiKey]) -> Markup {
    let rows = html! {
        @for key in keys.iter().rev() {
            @let is_active = key.state() == KeyState::Active;
            tr {
                th scope="row" { code { (key.id) } }
                td { (badge(if is_active { Tone::Good } else { Tone::Plain }, key.state().as_str())) }
                td .wraps {
                    (plain(key.label.as_deref().unwrap_or_default()))
                    @if let Some(user) = &key.user {
                        " " (tenants::user_link(key.tenant.as_deref(), &user.id()))
                        @if !user.groups.is_empty() { " " span .pair { i { "groups" } (plain(&user.groups.join(", "))) } }
                    }
                    @if key.tenant.is_none() { " " span .pair { i { "role" } (key.role) } }
                }
                td .wraps {
                    @if key.tenant.is_none() { span .muted { "None" } }
                    @else if key.scope == Scope::everything() { "All" }
                    @else { code { (plain(&text_of(&key.scope))) } }
                    @if key.searches { span .muted { " by search" } }
                    @if key.accounts != Scope::everything() { span .muted { " on " } code { (plain(&text_of(&key.accounts))) } }
                    @if key.user.as_ref().is_some_and(|user| !user.groups.is_empty()) { span .muted { " within its groups" } }
                }
                td { (time(key.created_at)) }
                td { @if let Some(end) = key.expires_at { (time(end)) } @else { span .muted { "Never" } } }
                td .actions {
                    div .row .end .admin-only {
                        @if key.tenant.is_some() && key.state() != KeyState::Revoked {
                            a .button .small href={ "/keys/" (key.id) } aria-label={ "Change " (key.id) } { "Change" }
                        }
                        @if is_active {
                            form method="post" action={ "/keys/" (key.id) "/revoke" }
                                data-confirm={ "Revoke the key " (name(key)) "? Whoever uses it is locked out." } {
                                button .small .danger aria-label={ "Revoke " (key.id) } { "Revoke" }
                            }
                        }
                    }
                }
            }
        }
    };
    table(&["Id", "State", "Label", "Tools", "Created", "Expires", ">Actions"], rows)
}

fn page(operator: &Operator, (key, tenant): (&ApiKey, &Tenant), form: &KeyForm, faults: &Faults) -> Response {
    let body = html! {
        (faults.general())
        (card("What it allows", form.show(&operator.host.home.settings, tenant, Some(key), faults)))
    };
    let holder = key.user.as_ref().map(|user| format!(", held by {user}")).unwrap_or_default();
    let about = format!(
        "A key of {}{holder}. Its clients need no change. For another user or search, make a new key.",
        tenant.name
    );
    let title = format!("Change the key {}", name(key));
    Page::new(Section::Tenants, &about).titled(&title).refused_if(!faults.is_empty()).show(operator, body)
}

async fn find(operator: &Operator, id: &str) -> Result<(ApiKey, Arc<Tenant>), Problem> {
    let key = admin::keys::find(&operator.host.store, id).await?;
    let tenant = key.tenant.clone().ok_or_else(|| Problem::absent("form for an admin key. Use `mortise key set`"))?;
    Ok((key, tenant))
}

/// Refuses a glob or a group that names nothing, unless the operator has accepted that.
async fn check_names(
    operator: &Operator,
    tenant: &Tenant,
    form: &KeyForm,
    (tools, accounts): (Option<&Scope>, Option<&Scope>),
) -> Result<(), Faults> {
    if form.allows_unmatched() {
        return Ok(());
    }
    if let Some(tools) = tools {
        admin::keys::check_scope(tools, &*operator.host.catalog.complete().await).map_err(place)?;
    }
    if let Some(accounts) = accounts {
        admin::keys::check_accounts(accounts, &operator.host.store, &tenant.id).await.map_err(place)?;
    }
    admin::keys::check_groups(&form.groups(), &operator.host.home.settings, &tenant.id).map_err(place)
}

/// A key's id, with its label.
fn name(key: &ApiKey) -> String {
    format!("{}{}", key.id, key.label.as_ref().map(|label| format!(" ({})", plain(label))).unwrap_or_default())
}

//! Lists, makes and revokes keys. Only the command line makes an admin key, so a session cannot outlive its own.

use anyhow::{Context, Result};
use axum::Form;
use axum::extract::Path;
use model::{Moment, Scope, Tenant, User};
use store::{ApiKey, KeyState, NewKey};

use maud::{Markup, html};
use serde::Deserialize;

use super::tenants;
use crate::console::session::Operator;
use crate::console::view::format::{plain, time};
use crate::console::view::{PageResult, Tone, badge, command, notice, table, text_field};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KeyForm {
    label: String,
    user: String,
    tools: String,
    accounts: String,
    expires: String,
    search: Option<String>,
}

pub async fn create(operator: Operator, Path(tenant): Path<String>, Form(entered): Form<KeyForm>) -> PageResult {
    let tenant = tenants::find(&operator, &tenant).await?;
    let created = async {
        let new = entered.read(&tenant)?;
        admin::keys::check_scope(&new.scope, &*operator.host.catalog.complete().await)?;
        admin::keys::check_accounts(&new.accounts, &operator.host.store, &tenant.id).await?;
        admin::keys::create(&operator.host.store, &operator.actor(), new).await
    };
    let key = match created.await {
        Ok((_, key)) => key,
        Err(cause) => return tenants::page(&operator, &tenant, &entered, Some(cause)).await,
    };
    let shown = html! {
        div .notice .good role="status" data-once {
            p { b { "Copy the new key now." } " It is never shown again." }
            (command(&key))
        }
    };
    Ok(operator.redirect(&tenants::link(&tenant), shown))
}

pub async fn revoke(operator: Operator, Path(id): Path<String>) -> PageResult {
    let key = admin::keys::revoke(&operator.host.store, &operator.actor(), &id).await?;
    let back = key.tenant.map_or_else(|| "/tenants".to_owned(), |tenant| tenants::link(&tenant));
    Ok(operator.redirect(&back, notice(Tone::Good, &format!("The key {id} is revoked."))))
}

pub fn list(keys: &[ApiKey]) -> Markup {
    let rows = html! {
        @for key in keys.iter().rev() {
            @let is_active = key.state() == KeyState::Active;
            tr {
                th scope="row" { code { (key.id) } }
                td { (badge(if is_active { Tone::Good } else { Tone::Plain }, key.state().as_str())) }
                td .wide {
                    (plain(key.label.as_deref().unwrap_or_default()))
                    @if let Some(user) = &key.user { " " span .pair { i { "user" } (plain(&user.id())) } }
                    @if key.tenant.is_none() { " " span .pair { i { "role" } (key.role) } }
                }
                td {
                    @if key.tenant.is_some() { code { (plain(&Vec::from(key.scope.clone()).join(", "))) } }
                    @else { span .muted { "None" } }
                    @if key.searches { span .muted { " by search" } }
                    @if key.accounts != Scope::everything() {
                        span .muted { " on " } code { (plain(&Vec::from(key.accounts.clone()).join(", "))) }
                    }
                }
                td { (time(key.created_at)) }
                td { @if let Some(end) = key.expires_at { (time(end)) } @else { span .muted { "Never" } } }
                td .number {
                    @if is_active {
                        form method="post" action={ "/keys/" (key.id) "/revoke" }
                            data-confirm={ "Revoke the key " (key.id) "? Whoever uses it is locked out." } {
                            button .small .danger aria-label={ "Revoke " (key.id) } { "Revoke" }
                        }
                    }
                }
            }
        }
    };
    table(&["Id", "State", "Label", "Tools", "Created", "Expires", ">Action"], rows)
}

pub fn form(tenant: &Tenant, entered: &KeyForm) -> Markup {
    html! {
        form .foot method="post" action={ (tenants::link(tenant)) "/keys" } {
            (text_field("Label", &entered.label, "Who will use it"))
            (text_field("User", &entered.user, "None, or ada@example.com"))
            (text_field("Tools", &entered.tools, "All, or globs such as get_*"))
            (text_field("Accounts", &entered.accounts, "All, or names such as acme"))
            (text_field("Expires", &entered.expires, "Never, or a span such as 90d"))
            label .row {
                input type="checkbox" name="search" checked[entered.search.is_some()];
                "List a search in place of the tools"
            }
            button .primary { "Create key" }
        }
    }
}

impl KeyForm {
    fn read(&self, tenant: &Tenant) -> Result<NewKey> {
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let expires = filled(&self.expires).map(|text| Moment::unambiguous(&text).map(Moment::ahead));
        let expires_at = expires.transpose().context("the expiry is not valid")?;
        let globs =
            |text: &str| Vec::from_iter(filled(text).unwrap_or("*".to_owned()).split([',', ' ']).filter_map(filled));
        let user = filled(&self.user).map(|id| id.parse()).transpose()?.map(|id| User::from_id(&id, Vec::new()));
        Ok(NewKey {
            user,
            scope: Scope::typed(&globs(&self.tools)),
            accounts: Scope::of_accounts(&globs(&self.accounts)),
            label: filled(&self.label),
            expires_at,
            searches: self.search.is_some(),
            ..NewKey::unrestricted(Some(tenant.id.clone()))
        })
    }
}

//! Connects a tenant by a sign-in at the provider. Each step works once, and only in the session that began it.

use std::collections::HashMap;
use std::time::Duration;

use admin::connections::{AccountChoice, BrowserSignIn, Draft};
use anyhow::{Context, Result};
use axum::Form;
use axum::extract::{Path, Query, RawQuery};
use axum::response::{IntoResponse, Response};
use egress::code_flow::{parameter, random_token};
use egress::discovery::scopes_in;
use http::{HeaderMap, header};
use maud::{Markup, html};
use model::{CLIENT_ID, CLIENT_SECRET, Name, Tenant, UserId, is_loopback};
use runtime::links::ConnectionPlace;
use store::Connection;
use url::Url;

use super::connection_form::{self, read_user, replace_box, user_input};
use super::connections::full_name;
use super::tenants;
use crate::console::session::Operator;
use crate::console::view::provider::{account_form, leaving_for, refilled_input, ticked, typed_fields};
use crate::console::view::{
    Faults, Page, PageResult, Problem, Section, Tone, copyable, notice, page_without_navigation, refusal,
};

/// How long the operator has for each step.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

type Controls = HashMap<String, String>;

pub async fn show(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    headers: HeaderMap,
    Query(mut form): Query<Controls>,
) -> PageResult {
    // Any site can write a link, so one chooses the connection, and neither fills in a field nor asks for a scope.
    form.retain(|control, _| ["name", "user"].contains(&control.as_str()));
    page(&operator, &*tenants::find(&operator, &tenant).await?, plugin, (&headers, &form), &Faults::default()).await
}

pub async fn begin(
    operator: Operator,
    Path((tenant, plugin)): Path<(String, Name)>,
    headers: HeaderMap,
    Form(form): Form<Controls>,
) -> PageResult {
    let tenant = tenants::find(&operator, &tenant).await?;
    let begun = async {
        let user = read_user(user_in(&form)).map_err(|cause| Faults::at("user", cause))?;
        let name = name_in(&form).parse::<Name>().map_err(|cause| Faults::at("name", cause))?;
        let (host, place) = (&operator.host, place((&tenant, user.clone()), &plugin, name));
        let request = (redirect_uri(&headers, &plugin)?, scopes_in(form.get("scope").map_or("", String::as_str)));
        let sign_in =
            BrowserSignIn::begin(host, place, typed_fields(&form), request, form.contains_key("replace")).await;
        let sign_in = sign_in.map_err(connection_form::place)?;
        let secret = step(&operator, &plugin, sign_in.waiting.state());
        host.store.sign_ins.put_pending((&tenant.id, user.as_ref()), &secret, &sign_in, LIFETIME).await?;
        Ok::<_, Faults>(sign_in.waiting.url)
    };
    match begun.await {
        Ok(url) => {
            let (refresh, link) = leaving_for(&url);
            Ok((refresh, page_without_navigation("Sign in at the provider", link)).into_response())
        }
        Err(faults) => page(&operator, &tenant, plugin, (&headers, &form), &faults).await,
    }
}

/// The browser comes from another site, so it sends no cookie. This page posts the answer on, which then has one.
pub async fn come_back(Path(plugin): Path<Name>, RawQuery(query): RawQuery) -> Response {
    let body = html! {
        form .stack method="post" action={ "/connect/callback/" (plugin) } data-submit {
            input type="hidden" name="query" value=[query];
            button .primary { "Finish connecting" }
        }
    };
    page_without_navigation("Back from the provider", body)
}

pub async fn finish(operator: Operator, Path(plugin): Path<Name>, Form(form): Form<Controls>) -> PageResult {
    let query = form.get("query").cloned().unwrap_or_default();
    let secret = step(&operator, &plugin, &parameter(&query, "state").unwrap_or_default());
    let sign_in: BrowserSignIn = operator.host.store.sign_ins.take_pending(&secret).await?.ok_or_else(stale)?;
    let (host, place) = (operator.host.clone(), sign_in.place().clone());
    // It is a task of its own, so that a browser which leaves cannot stop it between storing a login and removing that.
    match operator.host.spawn(async move { sign_in.finish(&host, &query).await }).await? {
        Ok(choice) if choice.accounts.len() > 1 => offer(&operator, &choice).await,
        Ok(choice) => save(&operator, choice, vec![0]).await,
        Err(cause) => Ok(operator.redirect(&format!("/tenants/{}", place.tenant_name), not_made(&place, cause))),
    }
}

pub async fn choose(operator: Operator, Form(form): Form<Controls>) -> PageResult {
    let secret = step(&operator, "", form.get("step").map_or("", String::as_str));
    let choice: AccountChoice = operator.host.store.sign_ins.take_pending(&secret).await?.ok_or_else(stale)?;
    match ticked(&form, &choice) {
        chosen if chosen.is_empty() => offer(&operator, &choice).await,
        chosen => save(&operator, choice, chosen).await,
    }
}

pub fn link(tenant: &Tenant, plugin: &Name) -> String {
    format!("{}/sign-in/{plugin}", tenants::link(tenant))
}

async fn offer(operator: &Operator, choice: &AccountChoice) -> PageResult {
    let (token, sign_ins) = (random_token(), &operator.host.store.sign_ins);
    sign_ins
        .put_pending(
            (&choice.place().tenant, choice.place().user.as_ref()),
            &step(operator, "", &token),
            choice,
            LIFETIME,
        )
        .await?;
    let page = Page::new(Section::Tenants, "This login sees these accounts. Tick at least one.");
    Ok(page.titled("Choose the accounts").show(operator, account_form("/connect/accounts", &token, choice)))
}

async fn save(operator: &Operator, choice: AccountChoice, chosen: Vec<usize>) -> PageResult {
    let (host, by, place) = (operator.host.clone(), operator.actor(), choice.place().clone());
    let verdict = match operator.host.spawn(async move { choice.save(&host, &by, &chosen, true).await }).await? {
        Ok(names) => {
            let names = Vec::from_iter(names.iter().map(Name::to_string)).join(", ");
            notice(Tone::Good, &format!("Connected {}.", full_name(&names, place.user.as_deref(), &place.plugin)))
        }
        Err(cause) => not_made(&place, cause),
    };
    Ok(operator.redirect(&format!("/tenants/{}", place.tenant_name), verdict))
}

async fn page(
    operator: &Operator,
    tenant: &Tenant,
    plugin: Name,
    (headers, form): (&HeaderMap, &Controls),
    faults: &Faults,
) -> PageResult {
    // The fields are the same for any new name, so one stands in for a name that is not valid.
    let place = place(
        (tenant, read_user(user_in(form)).ok().flatten()),
        &plugin,
        name_in(form).parse().or_else(|_| "new".parse())?,
    );
    let (draft, loaded) = Draft::at(&operator.host, &place).await.map_err(Problem::not_found)?;
    if !draft.has_sign_in() {
        return Err(Problem::absent("browser sign-in to this plugin"));
    }
    let typed = typed_fields(form);
    let typed = |name: &str| typed.get(name).and_then(|value| value.as_str());
    let body = html! {
        (faults.general())
        form .card .padded .stack .narrow method="post" action=(link(tenant, &plugin)) autocomplete="off" {
            @if loaded.is_personal() { (user_input(user_in(form), false, faults)) }
            label .field {
                span { "Connection name" }
                input name="name" value=(name_in(form)) required aria-invalid=[faults.invalid("name")];
                (faults.beside("name"))
                small { "A name that exists gets the new login. Several accounts are named after themselves." }
            }
            @for field in draft.fields_beside_sign_in() { (refilled_input(field, draft.has_default(field), typed(&field.name))) }
            p .muted { "If the provider needs an OAuth client, register one with this redirect URI. Mortise keeps it." }
            (copyable(redirect_uri(headers, &plugin)?.as_str()))
            @for (name, kind) in [(CLIENT_ID, "text"), (CLIENT_SECRET, "password")] {
                @let must_retype = name == CLIENT_SECRET && typed(name).is_some();
                label .field {
                    span { (name) " " i { "optional" } }
                    input type=(kind) name={ "field." (name) } value=[typed(name).filter(|_| !must_retype)]
                        required[must_retype] placeholder=[must_retype.then_some("Type it again")] autocomplete="new-password";
                }
            }
            label .field { span { "More scopes " i { "optional" } } input name="scope" value=[form.get("scope")]; }
            @if faults.invalid("replace").is_some() { (replace_box(false, faults)) }
            div .row { button .primary { "Sign in" } a .button href=(tenants::link(tenant)) { "Cancel" } }
        }
    };
    let title = format!("Sign {} in to {plugin}", tenant.name);
    let page = Page::new(Section::Tenants, "The host gets the tokens and stores them encrypted. No plugin sees them.");
    Ok(page.titled(&title).refused_if(!faults.is_empty()).show(operator, body))
}

fn name_in(form: &Controls) -> &str {
    form.get("name").map_or(Connection::DEFAULT_NAME, String::as_str)
}

fn user_in(form: &Controls) -> Option<&str> {
    form.get("user").map(String::as_str)
}

fn not_made(place: &ConnectionPlace, cause: anyhow::Error) -> Markup {
    let name = full_name(&place.name, place.user.as_deref(), &place.plugin);
    refusal(&cause.context(format!("the connection {name} was not made")))
}

fn place((tenant, user): (&Tenant, Option<UserId>), plugin: &Name, name: Name) -> ConnectionPlace {
    ConnectionPlace { tenant: tenant.id.clone(), tenant_name: tenant.name.clone(), user, plugin: plugin.clone(), name }
}

/// Each plugin has its own, so that one provider's answer is never taken for another's.
fn redirect_uri(headers: &HeaderMap, plugin: &Name) -> Result<Url> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let host = text(header::HOST).context("the request has no Host")?;
    let plain: Url = format!("http://{host}/connect/callback/{plugin}").parse()?;
    let is_https = text(header::ORIGIN).map_or(!is_loopback(plain.host()), |origin| origin.starts_with("https:"));
    Ok(if is_https { format!("https://{host}{}", plain.path()).parse()? } else { plain })
}

/// What a step is kept under.
fn step(operator: &Operator, plugin: &str, token: &str) -> String {
    format!("console {} {plugin} {token}", operator.session_token())
}

fn stale() -> Problem {
    Problem::absent("such sign-in. It was used already, took too long, or began in another session. Start again")
}

//! Signing in to the console with an admin key or through the identity provider, and signing out.

use std::sync::Arc;

use anyhow::anyhow;
use axum::extract::{Query, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use http::header::{HOST, REFRESH, SET_COOKIE};
use http::{HeaderMap, StatusCode};
use maud::html;
use model::{Membership, Role, Settings, is_loopback};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::addresses::local;
use crate::auth::{LoginCallback, LoginError, SignedIn, TokenFault};
use crate::console::session::{Operator, SignIns, mark_browser};
use crate::console::view::{Faults, address, command, page_without_navigation};
use crate::mcp::Peer;

pub const CALLBACK_PATH: &str = "/sign-in/callback";
/// Keeps a sign-in that began for something else, such as a user's own connection, from opening the console. The
/// page that was asked for follows it.
const PURPOSE: &str = "console ";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignInQuery {
    issuer: String,
    /// The page that was asked for.
    next: String,
}

#[derive(Deserialize)]
pub struct SignInForm {
    key: String,
}

pub async fn show(
    State(sessions): State<Arc<SignIns>>,
    headers: HeaderMap,
    Query(query): Query<SignInQuery>,
) -> Response {
    let mark = AppendHeaders(mark_browser(&headers).map(|cookie| (SET_COOKIE, cookie)));
    (mark, form(&sessions, &query.next, &Faults::default())).into_response()
}

pub async fn enter(
    State(sessions): State<Arc<SignIns>>,
    Extension(Peer(from)): Extension<Peer>,
    headers: HeaderMap,
    Query(query): Query<SignInQuery>,
    Form(credential): Form<SignInForm>,
) -> Response {
    match sessions.begin(credential.key.trim(), from, &headers).await {
        Ok(cookie) => ([(SET_COOKIE, cookie)], Redirect::to(destination(&query.next))).into_response(),
        Err(refusal) => {
            let faults = Faults::at("key", anyhow!("{refusal}"));
            (StatusCode::FORBIDDEN, form(&sessions, &query.next, &faults)).into_response()
        }
    }
}

pub async fn go_to_provider(
    State(sessions): State<Arc<SignIns>>,
    headers: HeaderMap,
    Query(SignInQuery { issuer, next }): Query<SignInQuery>,
) -> Response {
    let begun = match (sessions.authenticator.login(), callback_url(&sessions.host.home.settings, &headers)) {
        (Some(login), Some(callback)) => login.begin(&issuer, &callback, &[PURPOSE, destination(&next)].concat()).await,
        _ => Err(LoginError::NoClient),
    };
    match begun {
        Ok(start) => ([(SET_COOKIE, start.cookie)], Redirect::to(start.location.as_str())).into_response(),
        Err(error) => refused(&sessions, &next, &error),
    }
}

pub async fn come_back(
    State(sessions): State<Arc<SignIns>>,
    Extension(Peer(from)): Extension<Peer>,
    headers: HeaderMap,
    Query(callback): Query<LoginCallback>,
) -> Response {
    let settings = &sessions.host.home.settings;
    let is_https = callback_url(settings, &headers).is_some_and(|url| url.scheme() == "https");
    let mut next = String::new();
    let begun = async {
        let signed_in = sessions.authenticator.login().ok_or(LoginError::NoClient)?.finish(&callback, &headers).await?;
        next.push_str(signed_in.purpose.strip_prefix(PURPOSE).ok_or(LoginError::Stale)?);
        let role = role_of(&signed_in, settings)?;
        sessions.begin_as((signed_in.user, role), from, &headers, is_https).await.map_err(|_| LoginError::Unavailable)
    };
    let begun = begun.await;
    let next = destination(&next);
    match begun {
        // Not a redirect: that would still count as the provider's request, which gets no `SameSite=Strict` cookie.
        Ok(cookie) => {
            let page = page_without_navigation("Signed in", html! { a .button .primary href=(next) { "Continue" } });
            ([(SET_COOKIE, cookie), (REFRESH, format!("0; url={next}"))], page).into_response()
        }
        Err(error) => {
            if let LoginError::Token(fault) = &error {
                sessions.authenticator.note_refusal(fault.clone(), from).await;
            }
            refused(&sessions, next, &error)
        }
    }
}

pub async fn leave(operator: Operator, headers: HeaderMap) -> Response {
    ([(SET_COOKIE, operator.sign_out(&headers))], Redirect::to("/sign-in")).into_response()
}

/// Where a sign-in leads: to the page that was asked for, if that is one of the console's.
fn destination(next: &str) -> &str {
    local(next).unwrap_or("/")
}

fn role_of(SignedIn { user, groups_fault, .. }: &SignedIn, settings: &Settings) -> Result<Role, TokenFault> {
    Membership::new(&settings.groups, &user.groups).role().ok_or_else(|| {
        let with_role = settings.groups.iter().filter(|(_, group)| group.role.is_some()).map(|(name, _)| name);
        let message =
            "You are in no group that has a role in this console. Its operator can give one of yours a `role`.";
        let expected = format!("one of {}", json!(Vec::from_iter(with_role)));
        let fault = TokenFault::of_claim("no_role", message, "groups_claim", &json!(user.groups), expected);
        let id = format!("oauth:{}", model::printable(&user.subject));
        TokenFault { holder: Some((id, user.clone())), ..groups_fault.clone().unwrap_or(fault) }
    })
}

/// The callback under the name by which the browser knows the console, which has passed the check of `Host`. Away from
/// loopback it is HTTPS, the host's own or a proxy's, since providers allow nothing else there.
fn callback_url(settings: &Settings, headers: &HeaderMap) -> Option<Url> {
    let host = headers.get(HOST)?.to_str().ok()?;
    let plain: Url = format!("http://{host}{CALLBACK_PATH}").parse().ok()?;
    let has_tls = settings.tls.certificate.is_some() && !settings.admin.listen.ip().is_loopback();
    if is_loopback(plain.host()) && !has_tls {
        Some(plain)
    } else {
        format!("https://{host}{CALLBACK_PATH}").parse().ok()
    }
}

fn refused(sessions: &SignIns, next: &str, error: &LoginError) -> Response {
    let is_passing = matches!(error, LoginError::Unavailable);
    let status = if is_passing { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::FORBIDDEN };
    (status, form(sessions, next, &anyhow!("{error}").into())).into_response()
}

fn form(sessions: &SignIns, next: &str, faults: &Faults) -> Response {
    let next = local(next).unwrap_or_default();
    let has_roles = sessions.host.home.settings.groups.values().any(|group| group.role.is_some());
    let issuers = sessions.authenticator.login().filter(|_| has_roles).into_iter().flat_map(|login| login.issuers());
    let body = html! {
        (faults.general())
        @for issuer in issuers {
            @let name = issuer.split_once("://").map_or(issuer, |(_, rest)| rest.trim_end_matches('/'));
            a .button .provider href=(address("/sign-in/provider", &[("issuer", issuer), ("next", next)])) { "Sign in with " (name) }
        }
        form #sign-in .stack method="post" action=(address("/sign-in", &[("next", next)])) {
            label .field {
                span { "Admin key" }
                input name="key" type="password" required autofocus placeholder="mk_…" aria-invalid=[faults.invalid("key")];
                (faults.beside("key"))
            }
            button .primary { "Sign in" }
        }
        p .muted { "No key yet? Make one where the host runs:" }
        (command("mortise key create --admin"))
    };
    page_without_navigation("Sign in", body)
}

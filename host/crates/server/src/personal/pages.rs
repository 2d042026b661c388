//! What a user sees. The user is no operator, so an error shows only what is meant for a caller.

use admin::AdminError;
use admin::connections::{AccountChoice, Draft};
use axum::response::{Html, IntoResponse, Response};
use egress::code_flow::CallbackError;
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};
use model::Failure;
use runtime::links::Link;
use url::Url;

use crate::auth::LoginError;
use crate::console::view::format::plain;
use crate::console::view::provider::field_input;
use crate::console::view::{Tone, notice};

/// Why a step has ended without a connection.
pub struct Stop(pub StatusCode, pub String);

/// `base` is the public URL of these pages.
pub fn page(base: &Url, title: &str, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (plain(title)) " · Mortise" }
                link rel="stylesheet" href={ (base.path()) "style.css" };
            }
            body { main .lone { div .card .padded .stack { h1 { (plain(title)) } (body) } } }
        }
    };
    Html(document.into_string()).into_response()
}

/// Asks for the user's go-ahead, and for the fields that no sign-in gives.
pub fn form(base: &Url, link: &Link, draft: &Draft, step: &str, fault: Option<&Stop>) -> Response {
    let body = html! {
        @if let Some(Stop(_, message)) = fault { (notice(Tone::Bad, message)) }
        p { "Calls that " b { (plain(&link.user.name)) } " makes through Mortise will use this account. Nobody else's will." }
        form .stack method="post" action={ (base.path()) "start" } autocomplete="off" {
            input type="hidden" name="step" value=(step);
            @if draft.has_sign_in() {
                @for field in draft.fields_beside_sign_in().filter(|field| !field.optional) {
                    (field_input(field, draft.has_default(field)))
                }
                button .primary { "Sign in to " (draft.plugin) }
            } @else {
                @for field in draft.fields() { (field_input(field, draft.has_default(field))) }
                button .primary { "Connect" }
            }
        }
    };
    (
        fault.map_or(StatusCode::OK, |Stop(status, _)| *status),
        page(base, &format!("Connect your account to {}", draft.plugin), body),
    )
        .into_response()
}

/// A form that posts `step`, and the one account whose button was pressed.
pub fn one_account_form(action: &str, step: &str, choice: &AccountChoice) -> Markup {
    html! {
        form .stack method="post" action=(action) {
            input type="hidden" name="step" value=(step);
            @for note in &choice.notes { (notice(Tone::Warn, note)) }
            @for (index, account) in choice.accounts.iter().enumerate() {
                button name={ "account." (index) } { (plain(&account.name)) " " code { (plain(&account.id)) } }
            }
        }
    }
}

pub fn connected(base: &Url, plugin: &str) -> Response {
    let text = format!("Your account is connected to {plugin}. Close this tab, and go back to your conversation.");
    page(base, "Connected", notice(Tone::Good, &text))
}

impl Stop {
    pub fn stale() -> Self {
        Self(StatusCode::BAD_REQUEST, LoginError::Stale.to_string())
    }

    pub fn show(self, base: &Url) -> Response {
        (self.0, page(base, "Nothing was connected", notice(Tone::Bad, &self.1))).into_response()
    }
}

impl From<LoginError> for Stop {
    fn from(error: LoginError) -> Self {
        let is_passing = matches!(error, LoginError::Unavailable);
        Self(if is_passing { StatusCode::BAD_GATEWAY } else { StatusCode::FORBIDDEN }, error.to_string())
    }
}

impl From<anyhow::Error> for Stop {
    fn from(cause: anyhow::Error) -> Self {
        let message = match AdminError::of(&cause) {
            Some(AdminError::NeedsClient { plugin, redirect_uri }) => format!(
                "This host has no OAuth client for {plugin}. Its operator can register one with the redirect URI \
                 {redirect_uri} and store it: mortise connection client TENANT {plugin}"
            ),
            Some(_) => format!("{cause:#}"),
            None if cause.is::<Failure>() || cause.is::<CallbackError>() => format!("{cause:#}"),
            None => {
                tracing::warn!("{}", model::printable(&format!("A user's connection was not made: {cause:#}")));
                "The account could not be connected. The host's log has the cause.".to_owned()
            }
        };
        Self(StatusCode::UNPROCESSABLE_ENTITY, message)
    }
}

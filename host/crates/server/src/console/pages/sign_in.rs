//! Signing in to the console with an admin key, and signing out.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use http::header::SET_COOKIE;
use http::{HeaderMap, StatusCode};
use maud::html;
use serde::Deserialize;

use crate::console::session::{Operator, SignIns};
use crate::console::view::{Tone, command, notice, page_without_navigation};
use crate::mcp::Peer;

#[derive(Deserialize)]
pub struct SignInForm {
    key: String,
}

pub async fn show() -> Response {
    form(None)
}

pub async fn enter(
    State(sessions): State<Arc<SignIns>>,
    Extension(Peer(from)): Extension<Peer>,
    headers: HeaderMap,
    Form(credential): Form<SignInForm>,
) -> Response {
    match sessions.begin(credential.key.trim(), from, &headers).await {
        Ok(cookie) => ([(SET_COOKIE, cookie)], Redirect::to("/")).into_response(),
        Err(refusal) => (StatusCode::FORBIDDEN, form(Some(refusal.to_string()))).into_response(),
    }
}

pub async fn leave(operator: Operator, headers: HeaderMap) -> Response {
    ([(SET_COOKIE, operator.sign_out(&headers))], Redirect::to("/sign-in")).into_response()
}

fn form(refusal: Option<String>) -> Response {
    let body = html! {
        @if let Some(refusal) = refusal { (notice(Tone::Bad, &refusal)) }
        form #sign-in .stack method="post" action="/sign-in" {
            label .field {
                span { "Admin key" }
                input name="key" type="password" required autofocus placeholder="mk_…";
            }
            button .primary { "Sign in" }
        }
        p .muted { "No key yet? Make one where the host runs:" }
        (command("mortise key create --admin"))
    };
    page_without_navigation("Sign in", body)
}

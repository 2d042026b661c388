//! The console's addresses. A GET changes nothing, apart from the one that ends a sign-in at the identity provider.

mod activity;
pub(super) mod addresses;
mod argument_form;
mod argument_shape;
mod arguments;
mod connection_form;
mod connection_sign_in;
mod connections;
mod key_form;
mod keys;
pub(super) mod once;
mod plugins;
mod sign_in;
mod tenants;
mod tool_view;
mod trial;
mod users;

use runtime::Host;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use http::header::CONTENT_TYPE;
use http::{Method, Uri};

use super::session::SignIns;
use super::site_check::check_request;
use super::view::Problem;
use crate::auth::Authenticator;
use crate::mcp::OriginCheck;

/// The largest body of a sign-in, which is the only body that is read before authentication.
const MAX_SIGN_IN: usize = 4 << 10;

const STYLES: &str = concat!(
    include_str!("../assets/console.css"),
    include_str!("../assets/activity.css"),
    include_str!("../assets/plugins.css"),
);

pub fn router(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Router {
    let settings = &host.home.settings;
    let (guard, max_body) = (Arc::new(OriginCheck::new(settings)), settings.server.max_body.0 as usize);
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    let sessions = Arc::new(SignIns::new(host, authenticator));
    Router::new()
        .route("/console.css", asset("text/css", STYLES))
        .route("/console.js", asset("text/javascript", include_str!("../assets/console.js")))
        .route("/forms.js", asset("text/javascript", include_str!("../assets/forms.js")))
        .route("/live.js", asset("text/javascript", include_str!("../assets/live.js")))
        .route("/views.js", asset("text/javascript", include_str!("../assets/views.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .route("/sign-in", get(sign_in::show).post(sign_in::enter).layer(DefaultBodyLimit::max(MAX_SIGN_IN)))
        .route("/sign-in/provider", get(sign_in::go_to_provider))
        .route(sign_in::CALLBACK_PATH, get(sign_in::come_back))
        .route("/sign-out", post(sign_in::leave))
        .route("/try", get(trial::show).post(trial::run))
        .route("/try/view", get(tool_view::document).post(tool_view::call))
        .route("/tenants", get(tenants::list).post(tenants::add))
        .route("/tenants/{tenant}", get(tenants::show))
        .route("/tenants/{tenant}/keys", post(keys::create))
        .route("/tenants/{tenant}/keys/preview", get(keys::preview))
        .route("/tenants/{tenant}/connect/{plugin}", get(connection_form::show).post(connection_form::save))
        .route("/tenants/{tenant}/sign-in/{plugin}", get(connection_sign_in::show).post(connection_sign_in::begin))
        .route("/connect/callback/{plugin}", get(connection_sign_in::come_back).post(connection_sign_in::finish))
        .route("/connect/accounts", post(connection_sign_in::choose))
        .route("/tenants/{tenant}/connections/{id}/test", post(connections::test))
        .route("/tenants/{tenant}/connections/{id}/remove", post(connections::remove))
        .route("/keys/{id}", get(keys::show).post(keys::change))
        .route("/keys/{id}/revoke", post(keys::revoke))
        .merge(activity::routes())
        .merge(plugins::routes())
        .merge(users::routes())
        .method_not_allowed_fallback(other_method)
        .fallback(async || Problem::absent("such page"))
        .layer(DefaultBodyLimit::max(max_body))
        .layer(middleware::from_fn_with_state(sessions.clone(), once::act_once))
        .layer(middleware::from_fn_with_state(guard, check_request))
        .with_state(sessions)
}

/// Someone who opens an address that only takes forms is led to a page.
async fn other_method(method: Method, uri: Uri) -> Response {
    match method.is_safe() {
        true => Redirect::to(&addresses::nearest_page(uri.path())).into_response(),
        false => Problem::wrong_method().into_response(),
    }
}

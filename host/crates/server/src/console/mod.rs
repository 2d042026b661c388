//! What the admin listener serves: the operator's pages, and metrics.

mod live;
mod metrics;
mod pages;
mod roles;
mod session;
mod site_check;
pub(crate) mod view;

use runtime::Host;
use std::sync::Arc;

use axum::Router;

use crate::auth::Authenticator;

pub fn router(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Router {
    metrics::router(host.clone()).merge(pages::router(host, authenticator))
}

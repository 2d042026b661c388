//! What the admin listener serves: the operator's pages, and metrics.

mod commands;
mod live;
mod metrics;
mod pages;
mod roles;
mod session;
mod site_check;
pub(crate) mod view;

use runtime::Host;
use std::sync::Arc;

use axum::{Router, middleware};

use crate::auth::Authenticator;

pub fn router(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Router {
    let prefix = Arc::<str>::from(admin::command_line::prefix(&host.home));
    let pages = pages::router(host.clone(), authenticator);
    metrics::router(host).merge(pages.layer(middleware::from_fn_with_state(prefix, commands::with_prefix)))
}

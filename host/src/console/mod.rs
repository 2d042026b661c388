//! What the admin listener serves: the operator's pages, and metrics.

mod live;
mod metrics;
mod pages;
mod session;
mod shield;
mod view;

use std::sync::Arc;

use axum::Router;

use crate::auth::Gate;
use crate::call::Host;

pub fn router(host: Arc<Host>, gate: Arc<Gate>) -> Router {
    metrics::router(host.clone()).merge(pages::router(host, gate))
}

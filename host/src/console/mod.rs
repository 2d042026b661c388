//! What the admin listener serves.

mod metrics;

use std::sync::Arc;

use axum::Router;

use crate::call::Host;

pub fn router(host: Arc<Host>) -> Router {
    metrics::router(host)
}

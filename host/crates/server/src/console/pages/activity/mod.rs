//! The pages that show calls: their counts, their rows, and those that wait for an answer.

mod approvals;
mod audit;
mod export;
mod labels;
mod overview;
mod query;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use crate::console::session::SignIns;

pub fn routes() -> Router<Arc<SignIns>> {
    Router::new()
        .route("/", get(overview::show))
        .route("/approvals", get(approvals::show).post(approvals::answer))
        .route("/approvals/changes", get(approvals::changes))
        .route("/audit", get(audit::show))
        .route("/audit/verify", post(audit::verify))
        .route("/audit/export/{format}", post(export::download))
}

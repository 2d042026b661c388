//! The pages that show users.

use std::sync::Arc;

use axum::Router;

use crate::console::session::SignIns;

pub fn routes() -> Router<Arc<SignIns>> {
    Router::new()
}

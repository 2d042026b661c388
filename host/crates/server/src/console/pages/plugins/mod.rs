//! The pages that show the files of the plugins directory.

mod list;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::console::session::SignIns;

pub fn routes() -> Router<Arc<SignIns>> {
    Router::new().route("/plugins", get(list::list)).route("/plugins/{plugin}", get(list::show))
}

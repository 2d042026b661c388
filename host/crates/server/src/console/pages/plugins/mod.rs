//! The pages that show the files of the plugins directory. They change nothing: granting and approving are left to the
//! command line, so they show the commands.

mod denials;
mod list;
mod offers;
mod plugin;
mod state;
mod upstream;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::console::session::SignIns;

pub fn routes() -> Router<Arc<SignIns>> {
    Router::new().route("/plugins", get(list::show)).route("/plugins/{plugin}", get(plugin::show))
}

fn link(name: &str) -> String {
    format!("/plugins/{}", percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC))
}

//! Plugins as their authors make them, in each language.

pub mod adapters;
pub mod behaviour;
mod cold_start;
mod commands;
mod dev;
mod everyday;
mod manual;
mod other_hosts;
mod plain;
pub mod project;
mod sdks;

use axum::Router;
use mortise_tests::{Home, root};

/// The origin that the templates and the tours ask for.
const API: &str = "https://api.example.com";
const OTHER_API: &str = "https://other.example.com";

/// Answers for both origins on loopback, so that only the grant tells them apart.
async fn serve_api(home: &Home, router: Router) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    home.rewrite(&[API, OTHER_API], &format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async { axum::serve(listener, router).await });
}

/// The fenced code of one language in a page of the authors' manual.
fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = project::read(root().join("docs/plugins").join(page));
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

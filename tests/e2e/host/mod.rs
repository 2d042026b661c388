//! The host itself: keys, the sandbox, the catalog, the audit log and the commands.

mod arguments;
mod audit;
mod catalog;
mod commands;
mod folders;
mod grants;
mod keys;
mod limits;
mod listing;
mod manifests;
mod outcomes;
mod patterns;
mod settings;
mod stock;
mod tried_files;

use mortise_tests::{Client, Home, Server};

/// A host that serves `ping` and the probe, and a client of its tenant `default`.
pub struct Probed {
    pub home: Home,
    pub server: Server,
    pub client: Client,
}

impl Probed {
    pub async fn with_grant(grant: &str) -> Self {
        let home = Self::home().await;
        home.write_grant("probe", grant);
        Self::serve(home).await
    }

    pub async fn home() -> Home {
        let home = Home::with_only(&["ping"]).await;
        home.install("probe");
        home
    }

    pub async fn serve(home: Home) -> Self {
        let server = home.serve().await;
        Self { client: server.client(&home.key("default").await), server, home }
    }
}

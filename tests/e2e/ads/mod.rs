//! The ad reports and adapters through the real host. Only the platforms are faked.

mod advice;
mod budgets;
mod cache;
mod connections;
mod demo;
mod figures;
mod google;
mod large_accounts;
mod meta;
mod oauth;
mod pages;
mod passing_faults;
mod portfolio;
mod questions;
mod secrets;
mod strict_fakes;
mod support;
mod terminal;
mod tiktok;
mod vendor_sdks;

use mortise_tests::fakes::{self, Account, Platforms, VENDOR_ORIGINS};
use mortise_tests::{Client, Home, Reply, Server, eventually};
use serde_json::{Value, json};

const PLATFORMS: [&str; 3] = ["google", "meta", "tiktok"];
const REPORTS: [&str; 7] = [
    "get_account_health",
    "get_auction_insights",
    "get_budget_optimizer",
    "get_pmax_breakdown",
    "get_quality_score",
    "get_search_term_waste",
    "get_weekly_anomaly",
];
const HEALTH: &str = "get_account_health";
const WASTE: &str = "get_search_term_waste";
/// What the usual account spent in the last seven days.
const WEEK_COST: f64 = 3668.49;

/// A serving host whose tenant `default` is connected to the first of the fakes' accounts.
struct Ads {
    server: Server,
    client: Client,
    home: Home,
    fakes: Platforms,
}

fn account() -> Account {
    Account::new("1234567890")
}

fn arguments(platform: &str, days: u16) -> Value {
    json!({ "platform": platform, "dateRange": format!("last_{days}_days") })
}

/// These fields of each object in a list.
fn columns(rows: &Value, fields: &[&str]) -> Value {
    rows.as_array().unwrap().iter().map(|row| pick(row, fields)).collect()
}

fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|&field| object[field].clone()).collect()
}

impl Ads {
    async fn on(platforms: &[&str]) -> Self {
        Self::with(platforms, &[account()]).await
    }

    async fn with(platforms: &[&str], accounts: &[Account]) -> Self {
        let (home, fakes) = (Home::new().await, Platforms::start(accounts.to_vec()));
        home.rewrite(&VENDOR_ORIGINS, fakes.url());
        for platform in platforms {
            home.connect("default", platform, &accounts[0].connection(platform)).await;
        }
        Self::serve(home, fakes).await
    }

    async fn serve(home: Home, fakes: Platforms) -> Self {
        let key = home.key("default").await;
        let server = home.serve().await;
        Self { client: server.client(&key), server, home, fakes }
    }

    async fn restart(self) -> Self {
        assert!(self.server.stop().await.success());
        Self::serve(self.home, self.fakes).await
    }

    /// Waits until the server has seen every change so far. It sees them in order, and a revocation comes last.
    async fn settle(&self) {
        let key = self.home.json(&["key", "create", "default", "--json"]).await;
        let client = self.server.client(key["key"].as_str().unwrap());
        client.request("ping", json!({})).await;
        self.home.run(&["key", "revoke", key["id"].as_str().unwrap()]).await;
        eventually("the server sees the changes", async || client.post().send().await.unwrap().status() == 401).await;
    }

    /// Replaces the default connection under the running server.
    async fn reconnect(&self, platform: &str, fields: &Value) {
        self.home.connect("default", platform, fields).await;
        self.settle().await;
    }

    async fn clear_cache(&self) {
        self.home.run(&["cache", "clear"]).await;
        self.settle().await;
    }

    /// Adds a tenant with one connection.
    async fn tenant(&self, name: &str, platform: &str, fields: &Value) -> Client {
        let key = self.home.tenant(name).await;
        self.home.connect(name, platform, fields).await;
        self.server.client(&key)
    }

    async fn data(&self, tool: &str, platform: &str, days: u16) -> Value {
        self.client.call(tool, arguments(platform, days)).await.value()["data"].take()
    }

    async fn health(&self, platform: &str) -> Reply {
        health(&self.client, platform).await
    }

    /// The error of a health report while the platform answers every request for `text` with `failure`, and how many
    /// such requests were made.
    async fn failing(&self, platform: &str, text: &'static str, failure: fakes::Reply) -> (Value, usize) {
        let before = self.fakes.count(text);
        self.fakes.fail(text, usize::MAX, failure);
        (self.health(platform).await.error(), self.fakes.count(text) - before)
    }

    /// Each call's `cache`, or the `reason` that it failed.
    async fn outcomes(&self) -> Vec<String> {
        let outcome = |row: &Value| {
            let field = if row["event"] == "mcp.tool_called" { "cache" } else { "reason" };
            row["metadata"][field].as_str().unwrap().to_owned()
        };
        self.home.audit().await.iter().map(outcome).collect()
    }
}

async fn health(client: &Client, platform: &str) -> Reply {
    client.call(HEALTH, arguments(platform, 7)).await
}

#[track_caller]
fn cost(reply: &Reply) -> Value {
    reply.value()["data"]["totals"]["cost"].take()
}

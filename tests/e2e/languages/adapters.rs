//! A new platform's adapter, dropped into a running host.

use std::collections::HashMap;
use std::path::PathBuf;

use axum::extract::{Query, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use jiff::ToSpan;
use jiff::civil::Date;
use mortise_tests::{Home, Server, assert_contains, eventually};
use serde_json::json;

use super::project::{Language, Project};
use super::{everyday, serve_api};

pub const TOKEN: &str = "a-token-for-acme";
const DAYS_PER_PAGE: usize = 20;
/// This account's clicks come as words.
const BROKEN_ACCOUNT: &str = "13";

/// The platform that the manual describes. Every day is like the last, until spend leaps on the third from the end.
pub fn platform() -> Router {
    let report = async |Query(query): Query<HashMap<String, String>>| {
        let [start, end]: [Date; 2] = ["start", "end"].map(|key| query[key].parse().unwrap());
        let first = query.get("page").map_or(start, |page| page.parse().unwrap());
        let mut days = first.series(1.day()).take_while(|day| *day <= end);
        let row = |day: Date| {
            let spend = if day == end - 2.days() { 900.5 } else { 100.25 };
            let clicks = if query["account"] == BROKEN_ACCOUNT { json!("many") } else { json!(200) };
            json!({ "day": day.to_string(), "id": "7", "name": "Brand \"é\"", "spend": spend, "impressions": 5000,
                    "clicks": clicks, "conversions": 10 })
        };
        let rows = Vec::from_iter(days.by_ref().take(DAYS_PER_PAGE).map(row));
        Json(json!({ "rows": rows, "next": days.next().map(|day| day.to_string()) }))
    };
    let authorize = async |request: Request, next: Next| match request.headers().get("authorization") {
        Some(sent) if *sent == format!("Bearer {TOKEN}") => next.run(request).await,
        _ => StatusCode::UNAUTHORIZED.into_response(),
    };
    let account = async || Json(json!({ "currency": "EUR", "zone": "Europe/Berlin" }));
    Router::new().route("/account", get(account)).route("/report", get(report)).layer(from_fn(authorize))
}

struct Running {
    home: Home,
    server: Server,
}

impl Running {
    /// Starts a host, and only then gives it the adapter and its grant.
    async fn with_adapter(adapter: PathBuf) -> Self {
        let home = Home::with_only(&["get_weekly_anomaly", "meta"]).await;
        serve_api(&home, platform()).await;
        let server = home.serve().await;
        let client = server.client(&home.key("default").await);
        let platforms =
            async || client.tool("get_weekly_anomaly").await["inputSchema"]["properties"]["platform"]["enum"].clone();
        assert_eq!(platforms().await, json!(["meta"]));

        home.install_file("acme", &adapter);
        home.run(&["plugin", "grant", "acme", "--http", super::API]).await;
        eventually("the adapter joins the enum", async || platforms().await == json!(["acme", "meta"])).await;
        Self { home, server }
    }

    /// Each report has a tenant of its own, since a running host takes a moment to see a changed connection.
    async fn report(&self, tenant: &str, account: &str, token: &str) -> mortise_tests::Reply {
        let client = self.server.client(&self.home.tenant(tenant).await);
        self.home.connect(tenant, "acme", &json!({ "account": account, "token": token })).await;
        let call =
            async || client.call("get_weekly_anomaly", json!({ "platform": "acme", "dateRange": "last_7_days" })).await;
        eventually("the host reads the grant", async || !call().await.text().contains("may not send requests")).await;
        call().await
    }
}

async fn assert_it_serves_reports(adapter: PathBuf) {
    let running = Running::with_adapter(adapter).await;

    let report = running.report("sound", "42", TOKEN).await.value();
    let [leap] = report["data"]["rows"].as_array().unwrap().as_slice() else { panic!("{report}") };
    assert_eq!(leap["likelyCause"], "Brand \"é\"");
    assert_eq!([&leap["metric"], &leap["value"], &leap["expected"]], [&json!("cost"), &json!(900.5), &json!(100.25)]);

    assert_contains!(
        running.report("broken", BROKEN_ACCOUNT, TOKEN).await.error()["message"],
        "acme",
        "metrics.clicks",
        "many"
    );
    assert_eq!(running.report("expired", "42", "an-expired-token").await.error()["error"], "reconnect");
}

/// Another test checks that the manual's adapter is this template.
#[tokio::test]
async fn the_python_template_serves_reports() {
    assert_it_serves_reports(template(Language::Python).await).await;
}

pub async fn template(language: Language) -> PathBuf {
    match language {
        Language::Python | Language::TypeScript => everyday::adapter_with_tools(language).await,
        Language::Rust | Language::C => Project::new("acme", language, &["--adapter"]).await.test_and_build(None).await,
    }
}

#[tokio::test]
async fn the_rust_template_serves_reports() {
    assert_it_serves_reports(template(Language::Rust).await).await;
}

#[tokio::test]
async fn the_typescript_template_serves_reports() {
    assert_it_serves_reports(template(Language::TypeScript).await).await;
}

#[tokio::test]
async fn the_c_template_serves_reports() {
    assert_it_serves_reports(template(Language::C).await).await;
}

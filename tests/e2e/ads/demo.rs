//! `mortise demo`, for someone with no ad account.

use mortise_tests::{Terminal, assert_contains};

use super::*;

#[tokio::test]
async fn every_report_finds_a_problem_in_the_sample_account() {
    let home = Home::absent();
    let server = Server::start(home.command(&["demo", "--listen", "127.0.0.1:0"])).await;
    server.wait_for_log("X-Api-Key: ").await;
    let log = server.log();
    let client = server.client(log.split("X-Api-Key: ").nth(1).unwrap().split(['"', '\'']).next().unwrap());
    let problems = [
        "spend_without_conversions",
        "improve_bids_or_quality",
        "beats_average_and_held_back",
        "spend_without_conversions",
        "landing_page",
        "exclude",
        "Display - Prospecting",
    ];
    for (tool, problem) in REPORTS.into_iter().zip(problems) {
        for days in [7, 30, 90] {
            let data = client.call(tool, arguments("sample", days)).await.value()["data"].take();
            assert_contains!(data["rows"], problem);
            assert_contains!(data["notes"], "made up");
        }
    }
    let month = json!({ "platform": "sample", "dateRange": "last_month", "campaign": "boots" });
    assert_eq!(client.call(HEALTH, month).await.value()["data"]["matchedCampaigns"], json!(["Search - Hiking boots"]));
    let tour = log.lines().find(|line| line.contains("for report in")).unwrap();
    let (succeeded, screen) = Terminal::start(&home, 120, &["sh", "-c", tour]).end().await;
    assert!(succeeded, "{screen}");
    REPORTS.iter().chain(&problems).for_each(|part| assert_contains!(screen, part));
    server.stop().await;
    assert!(!home.path().exists(), "the demo's home is its own");
}

#[tokio::test]
async fn an_adapter_that_changed_behind_its_pin_serves_no_report() {
    let home = Home::new().await;
    home.install_file("sample", &mortise_tests::root().join("target/stock/sample.wasm"));
    let portfolio = async || home.call("get_portfolio", json!({ "dateRange": "last_7_days" }), &[]).await.to_string();
    assert_contains!(home.call(HEALTH, arguments("sample", 7), &[]).await, "made up");
    assert_contains!(portfolio().await, "sample");

    home.write_grant("sample", &format!("digest = '{}'", "0".repeat(64)));
    assert_contains!(home.call(HEALTH, arguments("sample", 7), &[]).await, "`platform` must be one of");
    assert!(!portfolio().await.contains("sample"));
}

#[tokio::test]
async fn it_listens_where_the_option_says_or_else_the_variable() {
    let (home, taken) = (Home::absent(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = taken.local_addr().unwrap().to_string();
    home.set("MORTISE_SERVER_LISTEN", "127.0.0.1:0");
    assert_contains!(home.fail(&["demo", "--listen", &taken]).await, "cannot listen on");
    let server = Server::start(home.command(&["demo"])).await;
    assert_ne!(server.origin, "http://127.0.0.1:3001");
    server.stop().await;
}

//! The overview's figures, from logs whose answers are known.

use mortise_tests::Postgres;

use super::*;

/// Row `n` is `n` milliseconds old and took `n` milliseconds. Every tenth fails; of the rest, the odd ones are hits.
fn calls(count: u32) -> String {
    let now = jiff::Timestamp::now().as_millisecond();
    // Each time another writer, since a chain's rows never change.
    format!(
        r#"DELETE FROM audit;
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
        INSERT INTO audit (writer, seq, time, event, tenant, tool, duration_us, metadata, mac)
        SELECT {now}, n, {now} - n, CASE WHEN n % 10 = 0 THEN 'mcp.tool_failed' ELSE 'mcp.tool_called' END,
            CASE WHEN n <= 150 THEN 'acme' ELSE 'globex' END, 'report', n * 1000,
            CASE WHEN n % 10 = 0 THEN '{{}}' WHEN n % 2 = 1 THEN '{{"cache":"hit"}}' ELSE '{{"cache":"miss"}}' END, ''
        FROM numbers"#
    )
}

#[tokio::test]
async fn the_figures_are_those_of_the_log_on_sqlite() {
    let console = Console::new().await;
    check_figures(&console, |script| console.home.sql(script)).await;
}

#[tokio::test]
async fn the_figures_are_those_of_the_log_on_postgres() {
    let (postgres, home) = (Postgres::new().await, Home::absent());
    home.set("MORTISE_DATABASE_URL", &postgres.url());
    check_figures(&Console::over(home).await, |script| drop(postgres.sql(script))).await;
}

async fn check_figures(console: &Console, sql: impl Fn(&str)) {
    assert_contains!(console.page("/").await, "No calls in this span");
    sql(&calls(200));
    assert_contains!(
        words(&console.page("/?span=1h").await),
        "Calls 200 in the last 1h",
        "Errors 10% 20 failed",
        "100 ms median, and 190 ms at p95",
        "55.6% 100 of 180 reports",
        "report 200 20 100 ms 190 ms 55.6%",
        "acme 150 15 75 ms 140 ms 55.6% globex 50 5 170 ms 190 ms 55.6%",
    );
    let one_tenant = words(&console.page("/?span=1h&tenant=globex").await);
    assert!(one_tenant.contains("Calls 50 in") && !one_tenant.contains("acme"), "{one_tenant}");
    assert_contains!(console.page("/?span=1h&tool=other").await, "No calls in this span");

    // For each span, one call a little within it and one a little before it.
    for (span, minutes) in [("1h", 60), ("24h", 24 * 60), ("7d", 7 * 24 * 60), ("30d", 30 * 24 * 60_i64)] {
        let start = jiff::Timestamp::now().as_millisecond() - minutes * 60_000;
        sql(&format!("{}; UPDATE audit SET time = {start} + CASE seq WHEN 1 THEN 600000 ELSE -2000 END", calls(2)));
        assert_contains!(words(&console.page(&format!("/?span={span}")).await), format!("Calls 1 in the last {span}"));
    }
}

#[tokio::test]
async fn pruned_calls_leave_the_figures_and_the_summaries() {
    let console = Console::new().await;
    console.home.run(&["call", "ping"]).await;
    assert_contains!(words(&console.page("/").await), "Calls 1 in", "ping ping.wasm 1 0");
    console
        .home
        .sql("INSERT INTO audit_summaries SELECT writer, min(seq), max(seq), 0, x'' FROM audit GROUP BY writer");
    console.home.run(&["audit", "prune", "--before", "0s"]).await;
    let left = "SELECT count(*) FROM audit_summaries";
    assert_eq!(mortise_tests::query_sqlite(&console.home.path().join("mortise.db"), left), "0");
    assert_contains!(console.page("/").await, "No calls in this span");
}

#[tokio::test]
async fn a_quiet_tenant_is_found_behind_many_newer_calls() {
    let console = Console::new().await;
    console.home.sql(&calls(205_003).replace("n <= 150", "n > 205000"));
    assert_contains!(words(&console.page("/?span=1h&tenant=acme").await), "Calls 3 in");
    assert_contains!(console.page("/audit?tenant=acme").await, "-205003");
    assert_contains!(console.page("/audit?tenant=acme&follow=on").await, "newest 200,000 rows");
}

#[tokio::test]
async fn a_long_table_says_where_it_stops() {
    let console = Console::new().await;
    console.home.sql(&calls(600).replace("'report'", "'tool-' || n"));
    assert_contains!(console.page("/").await, "The 12 busiest of 600 tools");
    assert_contains!(console.page("/?more=tool").await, "The 500 busiest of 600 tools");
    assert_contains!(words(&console.page("/?tool=TOOL-59*").await), "Calls 11 in");
}

#[tokio::test]
async fn a_damaged_row_does_not_take_the_page_with_it() {
    let console = Console::new().await;
    console.home.sql(&calls(3));
    console.home.sql("UPDATE audit SET duration_us = 'unreadable' WHERE seq = 3");
    assert_contains!(words(&console.page("/").await), "Calls 3 in");
}

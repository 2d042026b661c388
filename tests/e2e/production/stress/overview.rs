//! The overview's figures on a long log.

use std::time::{Duration, Instant};

use mortise_tests::{assert_contains, eventually, query_sqlite};

use super::{is_stress, size};
use crate::console::Console;
use crate::production::Site;

on_both_databases!(the_overview_is_right_and_quick_at_any_size);

const DAY: usize = 24 * 60 * 60 * 1000;

/// Calls over 29 days, by 100 tenants with 1,000 users, to 53 tools. Hardly two calls of an hour have all three in
/// common, which is the worst case for a summary. Every tenth fails, and the first three are a quiet tenant's.
fn calls(rows: usize) -> String {
    let (start, gap) = (jiff::Timestamp::now().as_millisecond() - 29 * DAY as i64, 28 * DAY / rows);
    format!(
        "WITH RECURSIVE numbers(n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
        INSERT INTO audit (writer, seq, time, event, tenant, tool, user_id, user_name, duration_us, metadata, mac)
        SELECT 1, n, {start} + n * {gap}, CASE n % 10 WHEN 0 THEN 'mcp.tool_failed' ELSE 'mcp.tool_called' END,
            CASE WHEN n <= 3 THEN 'quiet' ELSE 't' || (n % 100) END, 'tool' || (n % 53), 'u' || (n % 1000),
            'User ' || (n % 1000), 1000 + n * 7919 % 1000 * 100, '{{}}', ''
        FROM numbers"
    )
}

async fn the_overview_is_right_and_quick_at_any_size(site: Site) {
    let rows = size(25_000, 10_000_000);
    site.sql(&calls(rows));
    let Site { home, postgres } = site;
    let console = Console::over(home).await;
    let query = |query: &str| match &postgres {
        Some(postgres) => postgres.sql(query),
        None => query_sqlite(&console.home.path().join("mortise.db"), query),
    };
    let change = |script: &str| match &postgres {
        Some(postgres) => drop(postgres.sql(script)),
        None => console.home.sql(script),
    };
    let summarised = async |rows: usize| {
        let sum = "SELECT sum(last_seq - first_seq + 1) FROM audit_summaries WHERE writer = 1";
        eventually("every row is summarised", async || query(sum) == rows.to_string()).await;
    };
    // Gives how long the slowest page took. The first calls are gone if `pruned` is not 0.
    let check = async |pruned: usize| {
        let (left, quiet, mut slowest) = (rows - pruned, if pruned == 0 { 3 } else { 0 }, Duration::ZERO);
        for (filter, calls) in
            [("", left), ("tenant=quiet", quiet), ("tenant=t7", left / 100), ("user=user+9", left / 1000)]
        {
            let began = Instant::now();
            let page = console.page(&format!("/?span=30d&{filter}")).await.replace(',', "");
            slowest = slowest.max(began.elapsed());
            match calls {
                0 => assert_contains!(page, "No calls in this span"),
                _ => assert_contains!(page, format!("<strong>{calls}</strong>")),
            }
            if filter.is_empty() {
                assert_contains!(
                    page,
                    format!("{} failed", left / 10),
                    "<strong>50 ms<",
                    "95 ms at p95",
                    "of 1000 users"
                );
            }
        }
        slowest
    };

    match is_stress() {
        true => assert_contains!(console.page("/?span=30d").await, "Still counting"),
        false => _ = check(0).await,
    }
    summarised(rows).await;
    let slowest = check(0).await;
    if is_stress() {
        println!("The slowest overview of {rows} rows took {slowest:?}.");
        assert!(slowest < Duration::from_secs(1));
    }

    // A summary that is damaged, or that covers rows which are gone, is not believed.
    change("UPDATE audit_summaries SET calls = substr(calls, 1, 9) WHERE first_seq = 20000");
    change("DELETE FROM audit WHERE writer = 1 AND seq <= 12000");
    check(12_000).await;
    if is_stress() {
        summarised(rows - 12_000).await;
    }
}

//! Paging, exporting and verifying the log.

use super::*;

/// Seven rows to a millisecond, so that pages end in the middle of one.
const OLD_ROWS: &str = "
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1200)
    INSERT INTO audit (writer, seq, time, event, tool, metadata, mac)
    SELECT 1, n, 1000 + n / 7, 'old.row', 'tool-' || n, '{}', x'' FROM numbers";

#[tokio::test]
async fn older_pages_and_exports_each_hold_every_row_once() {
    let console = Console::new().await;
    console.home.sql(OLD_ROWS);
    let (mut listed, mut next) = (Vec::new(), Some("/audit?event=+OLD+".to_owned()));
    while let Some(path) = next {
        let page = console.page(&path).await;
        listed.extend(page.split(r#"id="row-1-"#).skip(1).map(|rest| word_after(rest, "").parse::<u32>().unwrap()));
        next =
            page.split_once(r#"">Older<"#).map(|(before, _)| before.rsplit('"').next().unwrap().replace("&amp;", "&"));
    }
    assert_eq!(listed, Vec::from_iter((1..=1200).rev()));

    let lines = console.submit("/audit/export/jsonl?event=old", &[]).await.text().await.unwrap();
    assert_eq!(lines.trim(), console.home.run(&["audit", "list", "--json", "--event", "old"]).await);
    let table = console.submit("/audit/export/csv?event=old", &[]).await.text().await.unwrap();
    assert_eq!(table.lines().count(), 1 + 1200);
    assert_eq!(console.events("audit.exported").await[1]["keyId"], console.key_id());
}

#[tokio::test]
async fn verifying_names_a_changed_row() {
    let console = Console::new().await;
    console.submit("/audit/verify", &[]).await;
    assert_contains!(console.page("/audit").await, "The log is sound");
    console.home.sql("UPDATE audit SET key_id = NULL WHERE event = 'console.signed_in'");
    console.submit("/audit/verify", &[]).await;
    assert_contains!(console.page("/audit").await, "tampered with", "was changed or moved");
    console.home.sql("UPDATE audit SET duration_us = 'unreadable'");
    console.submit("/audit/verify", &[]).await;
    assert_contains!(console.get("/audit").send().await.unwrap().text().await.unwrap(), "tampered with");
}

#[tokio::test]
async fn a_time_that_cannot_be_read_is_named_and_kept() {
    let console = Console::new().await;
    let response = console.get("/audit?since=lately").send().await.unwrap();
    assert_eq!(response.status(), 422);
    assert_contains!(response.text().await.unwrap(), "Since is not valid: write a span", r#"value="lately""#);
    let export = console.submit("/audit/export/csv", &[("since", "lately")]).await;
    assert_eq!(export.headers()["location"], "/audit?since=lately");
    for (query, cause) in [("since=1h&until=2h", "after its end"), ("before=1.2", "names no page")] {
        let response = console.get(&format!("/audit?{query}")).send().await.unwrap();
        assert_eq!(response.status(), 422);
        assert_contains!(response.text().await.unwrap(), cause);
    }
}

#[tokio::test]
async fn an_unreadable_row_is_shown_as_one_and_hides_no_other() {
    let console = Console::new().await;
    console.home.sql(&OLD_ROWS.replace("1200", "6"));
    let damage = ["duration_us = 'long'", "tool = CAST(x'6fff' AS TEXT)", "metadata = x'7b7d'", "time = 'noon'"];
    for (index, damage) in damage.iter().enumerate() {
        console.home.sql(&format!("UPDATE audit SET {damage} WHERE writer = 1 AND seq = {}", index + 2));
    }
    let page = console.page("/audit?event=old").await;
    assert_eq!([r#"id="row-1-"#, "partly unreadable"].map(|part| page.matches(part).count()), [5, 3]);
    assert_contains!(page, "tool-1", "tool-6", "o\u{fffd}", "because their time is damaged: 1");
    let export = console.submit("/audit/export/jsonl", &[("event", "old")]).await.text().await.unwrap();
    assert_eq!(export.trim(), console.home.run(&["audit", "list", "--json", "--event", "old"]).await);
    assert_eq!(export.matches(r#""unreadable":true"#).count(), 3);
    console.submit("/audit/verify", &[]).await;
    assert_contains!(console.page("/audit").await, "Row 3 of writer 0000000000000001 was changed", "Row 5 of");
}

//! Reads the audit log: filtered, followed live, and verified.

use axum::extract::Query;
use maud::{Markup, html};
use runtime::catalog::Snapshot;
use store::{AuditRow, TenantNames};

use super::labels;
use super::query::AuditQuery;
use crate::console::session::Operator;
use crate::console::view::format::{clock, count, latency, plain};
use crate::console::view::{Page, PageResult, Section, Tone, badge, data, notice, refusal, stream_state, table};

const PAGE: usize = 100;
/// Seconds between the refreshes of a page that follows the log.
const REFRESH: u32 = 1;
/// How far back such a page looks, since a filter that few rows fit would otherwise read the whole log each time.
const FOLLOWED_ROWS: i64 = 200_000;

pub async fn show(operator: Operator, Query(entered): Query<AuditQuery>) -> PageResult {
    let (log, is_followed) = (&operator.host.store.audit, !entered.follow.is_empty());
    let page = Page::new(Section::Audit, "Every call and every change, newest first. Times are in UTC.");
    let tenants = log.tenant_names().await?;
    let (mut filter, place) = match entered.filter(&tenants).and_then(|filter| Ok((filter, entered.place()?))) {
        Ok(chosen) => chosen,
        Err(cause) => {
            let body = html! { (refusal(&cause)) div .card { (entered.form()) } };
            return Ok(page.refused_if(true).show(&operator, body));
        }
    };
    let floor = if is_followed { log.time_before_newest(FOLLOWED_ROWS).await? } else { None };
    let is_cut = floor > filter.since;
    filter.since = filter.since.max(floor);
    let mut rows = log.rows_back(&filter, place, PAGE as u32 + 1).await?;
    let older = (rows.len() > PAGE).then(|| rows[PAGE - 1].place().to_string());
    rows.truncate(PAGE);
    let (undated, catalog, first_page) =
        (log.undated_rows().await?, operator.host.catalog.current(), entered.first_page());
    let actions = html! {
        @if is_followed {
            (stream_state())
            a .button href=(first_page.address("/audit")) { "Stop following" }
        } @else {
            @let followed = AuditQuery { follow: "on".into(), until: String::new(), ..first_page.clone() };
            a .button href=(followed.address("/audit")) { "Follow live" }
        }
        form method="post" action=(entered.address("/audit/verify")) data-busy="Verifying the log" { button { "Verify" } }
    };
    let body = html! {
        @if undated > 0 {
            (notice(Tone::Bad, &format!("Rows left out because their time is damaged: {undated}. Verify names them.")))
        }
        (labels::namesakes(&tenants, &filter, |tenant| AuditQuery { tenant, ..first_page.clone() }.address("/audit")))
        div .card {
            (entered.form())
            div #log data-live data-refresh=[is_followed.then_some(REFRESH)] {
                @if rows.is_empty() {
                    p .padded .muted { "No row fits this filter." }
                } @else {
                    @let lines = html! { @for row in &rows { (line(row, &tenants, &catalog)) } };
                    (table(&["Time", "Event", "Tenant", "User", "Tool", ">Duration", "Details"], lines))
                }
                div .foot {
                    @if is_cut && older.is_none() {
                        span .muted {
                            "Following looks at the log's newest " (count(FOLLOWED_ROWS)) " rows. Stop it to see older ones."
                        }
                    }
                    @if place.is_some() { a .button href=(first_page.address("/audit")) { "Newest" } }
                    @if let Some(before) = older {
                        @let next = AuditQuery { before, ..first_page.clone() };
                        a .button href=(next.address("/audit")) { "Older" }
                    }
                }
            }
        }
    };
    Ok(page.actions(actions).show(&operator, body))
}

pub async fn verify(operator: Operator, Query(entered): Query<AuditQuery>) -> PageResult {
    let found = operator.host.store.audit.verify(None).await?;
    let (rows, faults) = (count(found.rows as i64), count(found.fault_count as i64));
    let verdict = html! {
        @if found.is_sound() {
            (notice(Tone::Good, &format!("The log is sound: all {rows} rows are as they were written.")))
        } @else {
            div .notice .bad role="alert" {
                p { b { "The log was tampered with." } " Faults in its " (rows) " rows: " (faults) "." }
                ul { @for fault in &found.faults { li { (fault) } } }
                @if found.fault_count > found.faults.len() as u64 { p { "Only the first " (found.faults.len()) " are listed." } }
            }
        }
    };
    Ok(operator.redirect(&entered.address("/audit"), verdict))
}

fn line(row: &AuditRow, tenants: &TenantNames, catalog: &Snapshot) -> Markup {
    let (entry, whole) = (&row.entry, row.to_json());
    let tone = match entry.event.as_str() {
        event if event.ends_with("failed") || event.ends_with("refused") => Tone::Bad,
        event if event.starts_with("mcp.") => Tone::Plain,
        _ => Tone::Good,
    };
    let mut brief = whole["metadata"].as_object().cloned().unwrap_or_default();
    brief.retain(|name, value| !value.is_null() && !["arguments", "argumentsDigest", "reportType"].contains(&&**name));
    let tool = entry.tool.as_deref().unwrap_or_default();
    html! {
        tr id={ "row-" (row.writer) "-" (row.seq) } {
            td { time { (clock(row.time, "%F %T%.3f")) } }
            td { (badge(tone, &entry.event)) @if row.is_unreadable { " " (badge(Tone::Bad, "partly unreadable")) } }
            td { @if let Some(id) = &entry.tenant { (labels::tenant(tenants, id)) } }
            td title=[entry.user_id.as_deref()] { (plain(entry.user_name.as_deref().unwrap_or_default())) }
            td {
                (plain(tool))
                @if let Some(digest) = entry.plugin_digest.as_deref() { (labels::tool_source(catalog, tool, Some(digest))) }
            }
            td .number { (entry.duration_us.map(latency).unwrap_or_default()) }
            td .wide {
                details {
                    summary { @if brief.is_empty() { span .muted { "Whole row" } } @else { (data::pairs(&brief)) } }
                    (data::json(&whole))
                }
            }
        }
    }
}

//! Reads the audit log: filtered, followed live, and verified.

use model::Moment;
use std::collections::HashSet;
use std::time::Duration;
use store::{AuditFilter, AuditLog, AuditRow};

use anyhow::{Context, Result};
use axum::extract::Query;
use futures::stream;
use maud::{Markup, html};
use serde::Deserialize;

use crate::console::live;
use crate::console::session::Operator;
use crate::console::view::format::{clock, count, latency, plain};
use crate::console::view::{
    Page, PageResult, Section, Tone, address, badge, data, notice, refusal, stream_state, table, text_field,
};

const PAGE: u32 = 100;
const POLL: Duration = Duration::from_secs(1);
/// How far back the live view looks for new rows. A row is dated before it is committed, so one from another process
/// may appear after later ones.
const LATENESS: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuditQuery {
    tenant: String,
    user: String,
    tool: String,
    event: String,
    since: String,
    until: String,
    follow: String,
}

pub async fn show(operator: Operator, Query(entered): Query<AuditQuery>) -> PageResult {
    let (log, is_followed) = (&operator.host.store.audit, !entered.follow.is_empty());
    let page = Page::new(Section::Audit, "Every call and every change, newest first. Times are in UTC.");
    let found = async { log.last_rows(&entered.filter(log).await?, PAGE).await }.await;
    // A row that cannot be read is shown as a fault within the page, since the Verify button is then most needed.
    let (mut rows, fault) = found.map_or_else(|cause| (Vec::new(), Some(cause)), |rows| (rows, None));
    let older = cut_page(&mut rows).map(|time| AuditQuery { until: clock(time, "%FT%T%.3fZ"), ..entered.unfollowed() });
    let actions = html! {
        @if is_followed {
            (stream_state())
            a .button href=(entered.unfollowed().address("/audit")) { "Stop following" }
        } @else {
            @let followed = AuditQuery { follow: "on".into(), until: String::new(), ..entered.clone() };
            a .button href=(followed.address("/audit")) { "Follow live" }
        }
        form method="post" action=(entered.address("/audit/verify")) { button { "Verify" } }
        form method="post" action=(entered.address("/audit/export/csv")) { button { "Export CSV" } }
        form method="post" action=(entered.address("/audit/export/jsonl")) { button { "Export JSON Lines" } }
    };
    let body = html! {
        @if let Some(cause) = &fault { (refusal(cause)) }
        div .card {
            (entered.form())
            div #log data-live data-changes=[is_followed.then(|| entered.address("/audit/changes"))] {
                @let lines = html! { @for row in rows.iter().rev() { (line(row)) } };
                (table(&["Time", "Event", "Tenant", "User", "Tool", ">Duration", "Details"], lines))
                @if let Some(older) = older { div .foot { a .button href=(older.address("/audit")) { "Older" } } }
            }
        }
    };
    Ok(page.actions(actions).refused_if(fault.is_some()).show(&operator, body))
}

pub async fn changes(operator: Operator, Query(entered): Query<AuditQuery>) -> PageResult {
    let log = operator.host.store.audit.clone();
    let filter = entered.filter(&log).await?;
    let changes = stream::unfold((log, filter, HashSet::new()), |(log, mut filter, seen)| async move {
        loop {
            tokio::time::sleep(POLL).await;
            filter.since = filter.since.max(Some(Moment::Span(LATENESS).back()));
            let rows = log.last_rows(&filter, PAGE).await.ok()?;
            let recent: HashSet<_> = rows.iter().map(|row| (row.writer, row.seq)).collect();
            if !recent.is_subset(&seen) {
                return Some(((), (log, filter, recent)));
            }
        }
    });
    Ok(live::refresh_on(operator, changes))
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
            }
        }
    };
    Ok(operator.redirect(&entered.address("/audit"), verdict))
}

/// Cuts the rows to one page, and returns the next page's `until`. The rows of the oldest millisecond are left to the
/// next page, since this one may hold only some of them.
fn cut_page(rows: &mut Vec<AuditRow>) -> Option<i64> {
    let oldest = rows.first().filter(|_| rows.len() == PAGE as usize)?.time;
    if rows.iter().all(|row| row.time == oldest) {
        return Some(oldest);
    }
    rows.retain(|row| row.time > oldest);
    Some(oldest + 1)
}

fn line(row: &AuditRow) -> Markup {
    let (entry, whole) = (&row.entry, row.to_json());
    let tone = match entry.event.as_str() {
        event if event.ends_with("failed") || event.ends_with("refused") => Tone::Bad,
        event if event.starts_with("mcp.") => Tone::Plain,
        _ => Tone::Good,
    };
    let mut brief = whole["metadata"].as_object().cloned().unwrap_or_default();
    brief.retain(|name, value| !value.is_null() && !["arguments", "argumentsDigest", "reportType"].contains(&&**name));
    html! {
        tr id={ "row-" (row.writer) "-" (row.seq) } {
            td { time { (clock(row.time, "%F %T%.3f")) } }
            td { (badge(tone, &entry.event)) }
            td { (plain(entry.tenant.as_deref().unwrap_or_default())) }
            td title=[entry.user_id.as_deref()] { (plain(entry.user_name.as_deref().unwrap_or_default())) }
            td { (plain(entry.tool.as_deref().unwrap_or_default())) }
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

impl AuditQuery {
    pub async fn filter(&self, log: &AuditLog) -> Result<AuditFilter> {
        let moment = |text: &str| (!text.trim().is_empty()).then(|| text.parse().map(Moment::back)).transpose();
        Ok(AuditFilter {
            tenant: log.tenant_id(&self.tenant).await?,
            user: self.user.clone(),
            tool: self.tool.clone(),
            event: self.event.clone(),
            since: moment(&self.since).context("the time in Since is not valid")?,
            until: moment(&self.until).context("the time in Until is not valid")?,
        })
    }

    fn unfollowed(&self) -> Self {
        Self { follow: String::new(), ..self.clone() }
    }

    fn address(&self, path: &str) -> String {
        let Self { tenant, user, tool, event, since, until, follow } = self;
        let names = ["tenant", "user", "tool", "event", "since", "until", "follow"];
        address(
            path,
            &Vec::from_iter(
                names.into_iter().zip([tenant, user, tool, event, since, until, follow].map(String::as_str)),
            ),
        )
    }

    fn form(&self) -> Markup {
        html! {
            form .filters action="/audit" role="search" {
                (text_field("Tenant", &self.tenant, "Any"))
                (text_field("User", &self.user, "Any"))
                (text_field("Tool", &self.tool, "Any"))
                (text_field("Event", &self.event, "key, or mcp.tool_failed"))
                (text_field("Since", &self.since, "2h, or 2027-01-31"))
                (text_field("Until", &self.until, "Now"))
                input type="hidden" name="follow" value=(self.follow);
                button .primary { "Filter" }
            }
        }
    }
}

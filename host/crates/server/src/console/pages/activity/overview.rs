//! Calls, errors, latency and cache hits: over time, by tool and by tenant.

use axum::extract::Query;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use store::{AuditLog, Tally, Usage, UsageQuery};

use crate::console::session::Operator;
use crate::console::view::chart::{Chart, ChartKind, Series, meter};
use crate::console::view::format::{clock, count, latency, percent, plain};
use crate::console::view::{Page, PageResult, Section, Tone, address, card, empty, notice, table};

#[derive(Clone, Copy)]
struct Span {
    name: &'static str,
    steps: i64,
    step_seconds: i64,
    /// How a step's time is written.
    pattern: &'static str,
}

const SPANS: [Span; 6] = [
    Span { name: "1m", steps: 30, step_seconds: 2, pattern: "%H:%M:%S" },
    Span { name: "15m", steps: 30, step_seconds: 30, pattern: "%H:%M:%S" },
    Span { name: "1h", steps: 30, step_seconds: 120, pattern: "%H:%M" },
    Span { name: "24h", steps: 24, step_seconds: 3600, pattern: "%a %H:%M" },
    Span { name: "7d", steps: 28, step_seconds: 6 * 3600, pattern: "%b %-d %H:%M" },
    Span { name: "30d", steps: 30, step_seconds: 24 * 3600, pattern: "%b %-d" },
];
const DAY: Span = SPANS[3];
/// The longest step at which the page refreshes itself. Charts with longer steps change too slowly to need it.
const REFRESHED_STEP_SECONDS: i64 = 120;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct OverviewQuery {
    span: String,
    tenant: String,
    tool: String,
}

impl OverviewQuery {
    fn address(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut next = self.clone();
        change(&mut next);
        address("/", &[("span", &next.span), ("tenant", &next.tenant), ("tool", &next.tool)])
    }
}

pub async fn show(operator: Operator, Query(choice): Query<OverviewQuery>) -> PageResult {
    let (log, now) = (&operator.host.store.audit, Timestamp::now().as_millisecond());
    let span = match SPANS.into_iter().find(|span| span.name == choice.span) {
        Some(span) => span,
        None => fitting_span(log, now).await?,
    };
    let step = span.step_seconds * 1000;
    let since = (now / step - span.steps + 1) * step;
    let usage =
        log.usage(&UsageQuery { since, step, tenant: choice.tenant.clone(), tool: choice.tool.clone() }).await?;
    let without = [
        ("Tenant", &choice.tenant, choice.address(|next| next.tenant.clear())),
        ("Tool", &choice.tool, choice.address(|next| next.tool.clear())),
    ];
    let actions = html! {
        @for (kind, name, link) in without.iter().filter(|(_, name, _)| !name.is_empty()) {
            a .chip href=(link) title="Remove this filter" { (kind) ": " b { (plain(name)) } " ×" }
        }
        nav #spans .segments data-live aria-label="Span of time" {
            @for Span { name, .. } in SPANS {
                @let link = choice.address(|next| next.span = name.into());
                a href=(link) aria-current=[(name == span.name).then_some("true")] { (name) }
            }
        }
    };
    let body = html! {
        div #usage .grid data-live data-refresh[span.step_seconds <= REFRESHED_STEP_SECONDS] {
            @if let Some(time) = usage.cut_at {
                @let (rows, time) = (count(Usage::MAX_ROWS), clock(time, "%F %T"));
                (notice(Tone::Warn, &format!("Only the newest {rows} audit rows are counted: those since {time} UTC.")))
            }
            @if usage.total.calls == 0 {
                (empty("No calls in this span", html! { a href="/try" { "Try a tool" } ", and it will show here." }))
            } @else {
                (charts(&usage, span, since))
                (ranking("tool", &usage.tools, |name| choice.address(|next| next.tool = name.into())))
                (ranking("tenant", &usage.tenants, |name| choice.address(|next| next.tenant = name.into())))
            }
        }
    };
    let page = Page::new(Section::Overview, "Tool calls, as the audit log has them. Times are in UTC.");
    Ok(page.actions(actions).show(&operator, body))
}

/// The span to show by default: a day, or the shortest span that holds the whole log.
async fn fitting_span(log: &AuditLog, now: i64) -> anyhow::Result<Span> {
    let age_seconds = log.start_time().await?.map_or(0, |start| now.saturating_sub(start) / 1000);
    let holds_all = |span: &Span| span.step_seconds < DAY.step_seconds && age_seconds < span.steps * span.step_seconds;
    Ok(SPANS.into_iter().find(holds_all).unwrap_or(DAY))
}

fn charts(usage: &Usage, span: Span, since: i64) -> Markup {
    let labels =
        Vec::from_iter((0..span.steps).map(|step| clock(since + step * span.step_seconds * 1000, span.pattern)));
    let series = |name, colour, value: fn(&Tally) -> i64| Series {
        name,
        colour,
        values: (0..span.steps).map(|step| usage.steps.get(&step).map(value)).collect(),
    };
    let total = &usage.total;
    let charts = [
        Chart {
            title: "Calls",
            figure: count(total.calls),
            remark: format!("in the last {}", span.name),
            shape: ChartKind::Bars,
            unit: count,
            series: vec![series("Calls", "accent", |tally| tally.calls)],
        },
        Chart {
            title: "Errors",
            figure: percent(total.failed, total.calls),
            remark: format!("{} failed", count(total.failed)),
            shape: ChartKind::Bars,
            unit: count,
            series: vec![series("Failed", "bad", |tally| tally.failed)],
        },
        Chart {
            title: "Latency",
            figure: latency(total.median),
            remark: format!("median, and {} at p95", latency(total.p95)),
            shape: ChartKind::Lines,
            unit: latency,
            series: vec![series("Median", "accent", |tally| tally.median), series("p95", "second", |tally| tally.p95)],
        },
        Chart {
            title: "Cache hits",
            figure: percent(total.hits, total.hits + total.misses),
            remark: format!("{} of {} reports", count(total.hits), count(total.hits + total.misses)),
            shape: ChartKind::Bars,
            unit: count,
            series: vec![
                series("Hits", "accent", |tally| tally.hits),
                series("Misses", "second", |tally| tally.misses),
            ],
        },
    ];
    html! { @for chart in charts { (chart.draw(&labels)) } }
}

fn ranking(kind: &str, tallies: &[(String, Tally)], link: impl Fn(&str) -> String) -> Markup {
    let most = tallies.first().map_or(1, |(_, tally)| tally.calls);
    let rows = html! {
        @for (name, tally) in tallies {
            tr {
                th .ranked scope="row" { a href=(link(name)) { (plain(name)) } (meter(tally.calls, most)) }
                td .number { (count(tally.calls)) }
                td .number .alarm[tally.failed > 0] { (count(tally.failed)) }
                td .number { (latency(tally.median)) }
                td .number { (latency(tally.p95)) }
                td .number { (percent(tally.hits, tally.hits + tally.misses)) }
            }
        }
    };
    card(&format!("By {kind}"), table(&["Name", ">Calls", ">Errors", ">Median", ">p95", ">Hits"], rows))
}

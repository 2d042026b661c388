//! Calls, errors, latency and cache hits: over time, and by tool, tenant and user.

use axum::extract::Query;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use store::{AuditFilter, AuditLog, Ranked, Ranking, Tally, UNKNOWN_TOOL, Usage, UsageAnswer, UsageQuery};

use super::labels;
use super::query::AuditQuery;
use crate::console::session::Operator;
use crate::console::view::chart::{Chart, ChartKind, Series, meter};
use crate::console::view::format::{clock, count, latency, percent, plain};
use crate::console::view::{Page, PageResult, Section, address, card, empty, stream_state, table, text_field};

/// How many rows a table has at first, and once more are asked for.
const FEW: usize = 12;
const MANY: usize = 500;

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

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct OverviewQuery {
    span: String,
    tenant: String,
    user: String,
    tool: String,
    /// The kind of the table that lists more than a few.
    more: String,
}

pub async fn show(operator: Operator, Query(choice): Query<OverviewQuery>) -> PageResult {
    let (log, now) = (&operator.host.store.audit, Timestamp::now().as_second());
    let span = match SPANS.into_iter().find(|span| span.name == choice.span) {
        Some(span) => span,
        None => fitting_span(log, now).await?,
    };
    let (tenants, OverviewQuery { user, tool, .. }) = (log.tenant_names().await?, choice.clone());
    let query = UsageQuery {
        filter: AuditFilter { tenant: tenants.id(&choice.tenant), user, tool, ..AuditFilter::default() },
        since: now - span.steps * span.step_seconds,
        step: span.step_seconds,
        // Steps start at round times, so the span has a part of one at each end.
        steps: span.steps as usize + 1,
        listed: if choice.more.is_empty() { FEW } else { MANY },
    };
    let (answer, catalog) = (log.usage(&query).await?, operator.host.catalog.current());
    let actions = html! {
        (stream_state())
        nav #spans .segments data-live aria-label="Span of time" {
            @for Span { name, .. } in SPANS {
                @let link = choice.address(|next| next.span = name.into());
                a href=(link) aria-current=[(name == span.name).then_some("true")] { (name) }
            }
        }
    };
    let tool_link = |Ranked { id, .. }: &Ranked| {
        html! {
            a href=(choice.address(|next| next.tool = id.clone())) {
                @if id == UNKNOWN_TOOL { "Unknown tools" } @else { (plain(id)) }
            }
            (labels::tool_source(&catalog, id, None))
        }
    };
    let tenant_link = |Ranked { id, .. }: &Ranked| {
        html! {
            a href=(choice.address(|next| next.tenant = tenants.spelling(id))) { (labels::tenant(&tenants, id)) }
        }
    };
    let user_link = |Ranked { id, name, .. }: &Ranked| {
        html! {
            @if id.is_empty() {
                i { "No user" }
            } @else {
                a href=(choice.address(|next| next.user = id.clone())) title=(id) { (plain(name)) }
            }
        }
    };
    let body = html! {
        (labels::namesakes(&tenants, &query.filter, |tenant| choice.address(|next| next.tenant = tenant)))
        (choice.form(span))
        div #usage .grid data-live data-refresh {
            @match &answer {
                UsageAnswer::Pending(rows) => (empty("Still counting", html! {
                    "The host has about " (count(*rows)) " audit rows left to count. The figures will then show here."
                })),
                UsageAnswer::Counted(usage) if usage.total.calls == 0 => (empty("No calls in this span", html! {
                    @if choice.is_filtered() {
                        "None fits the filter."
                    } @else {
                        span .admin-only { a href="/try" { "Try a tool" } ", and it will show here." }
                    }
                })),
                UsageAnswer::Counted(usage) => {
                    (charts(usage, span, query.since))
                    (ranking("tool", &usage.tools, &choice, tool_link))
                    div .stack {
                        (ranking("tenant", &usage.tenants, &choice, tenant_link))
                        @if usage.users.busiest.iter().any(|user| !user.id.is_empty()) {
                            (ranking("user", &usage.users, &choice, user_link))
                        }
                    }
                }
            }
        }
    };
    let page = Page::new(Section::Overview, "Tool calls, as the audit log has them. Times are in UTC.");
    Ok(page.actions(actions).show(&operator, body))
}

impl OverviewQuery {
    fn address(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut next = self.clone();
        change(&mut next);
        let Self { span, tenant, user, tool, more } = &next;
        address("/", &[("span", span), ("tenant", tenant), ("user", user), ("tool", tool), ("more", more)])
    }

    fn is_filtered(&self) -> bool {
        [&self.tenant, &self.user, &self.tool].iter().any(|text| !text.trim().is_empty())
    }

    fn form(&self, span: Span) -> Markup {
        let Self { tenant, user, tool, .. } = self.clone();
        let (event, since) = ("mcp.tool_*".to_owned(), span.name.to_owned());
        let rows = AuditQuery { tenant, user, tool, event, since, ..AuditQuery::default() };
        html! {
            form .card .filters action="/" role="search" {
                (text_field("Tenant", &self.tenant, "Any"))
                (text_field("User", &self.user, "Any"))
                (text_field("Tool", &self.tool, "ping, or github_*"))
                input type="hidden" name="span" value=(self.span);
                div #choices .row data-live {
                    button .primary { "Filter" }
                    @if self.is_filtered() { a .button href=(address("/", &[("span", &self.span)])) { "Clear" } }
                    a .button href=(rows.address("/audit")) { "See the rows" }
                }
            }
        }
    }
}

/// The span to show by default: a day, or the shortest span that holds the whole log.
async fn fitting_span(log: &AuditLog, now: i64) -> anyhow::Result<Span> {
    let age_seconds = log.time_range().await?.map_or(0, |(oldest, _)| now - oldest / 1000);
    let holds_all = |span: &Span| span.step_seconds < DAY.step_seconds && age_seconds < span.steps * span.step_seconds;
    Ok(SPANS.into_iter().find(holds_all).unwrap_or(DAY))
}

fn charts(usage: &Usage, span: Span, since: i64) -> Markup {
    let start = |step: i64| since.max((since / span.step_seconds + step) * span.step_seconds);
    let labels = Vec::from_iter((0..=span.steps).map(|step| clock(start(step) * 1000, span.pattern)));
    let series = |name, colour, value: fn(&Tally) -> i64| Series {
        name,
        colour,
        values: usage.steps.iter().map(|tally| (tally.calls > 0).then(|| value(tally))).collect(),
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

/// A table of the busiest tools, tenants or users, which says how many it leaves out.
fn ranking(kind: &str, ranking: &Ranking, choice: &OverviewQuery, name: impl Fn(&Ranked) -> Markup) -> Markup {
    let is_long = choice.more == kind;
    let listed = &ranking.busiest[..ranking.busiest.len().min(if is_long { MANY } else { FEW })];
    let most = listed.first().map_or(1, |busiest| busiest.tally.calls);
    let rows = html! {
        @for ranked in listed {
            @let tally = &ranked.tally;
            tr {
                th .ranked scope="row" { (name(ranked)) (meter(tally.calls, most)) }
                td .number { (count(tally.calls)) }
                td .number .alarm[tally.failed > 0] { (count(tally.failed)) }
                td .number { (latency(tally.median)) }
                td .number { (latency(tally.p95)) }
                td .number { (percent(tally.hits, tally.hits + tally.misses)) }
            }
        }
    };
    let body = html! {
        (table(&["Name", ">Calls", ">Errors", ">Median", ">p95", ">Hits"], rows))
        div .foot {
            @if is_long {
                a .button href=(choice.address(|next| next.more.clear())) { "Show fewer" }
            } @else if listed.len() < ranking.in_all {
                a .button href=(choice.address(|next| next.more = kind.into())) { "Show more" }
            }
            @if listed.len() < ranking.in_all {
                span .muted { "The " (listed.len()) " busiest of " (count(ranking.in_all as i64)) " " (kind) "s" }
            }
        }
    };
    card(&format!("By {kind}"), body)
}

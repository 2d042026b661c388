//! Calls that wait for a yes.

use axum::Form;
use axum::response::Response;
use futures::stream;
use maud::{Markup, html};
use runtime::WaitingApproval;
use serde::Deserialize;

use crate::console::live;
use crate::console::session::Operator;
use crate::console::view::format::{plain, time};
use crate::console::view::{Page, PageResult, Section, Tone, data, empty, notice, refusal, stream_state};

#[derive(Deserialize)]
pub struct DecisionForm {
    /// The question's id. A control named `id` would hide the form's own `id` from scripts.
    question: String,
    allow: bool,
}

pub async fn show(operator: Operator) -> PageResult {
    // Without the log no answer counts, so an open page must not pass for current.
    operator.host.store.audit.ensure_reachable()?;
    let waiting = operator.host.console_approvals.waiting();
    let body = html! {
        @if operator.host.home.settings.approval.pipe.is_some() {
            (notice(Tone::Warn, "`approval.pipe` is set, so questions go there and not here."))
        }
        div #waiting .stack data-live data-changes="/approvals/changes" aria-live="polite" {
            @for question in &waiting { (ask(question)) }
            @if waiting.is_empty() {
                (empty("No call is waiting", html! {
                    "A tool waits for a yes if its grant file lists it, as in "
                    code { "needs_approval = [\"send_*\"]" } "."
                }))
            }
        }
    };
    let about = "Calls wait here only while this page is open. With nobody to ask, the answer is no.";
    Ok(Page::new(Section::Approvals, about).actions(stream_state()).show(&operator, body))
}

/// Streams changes to the list. While this stream is open, the host counts the console as somebody to ask.
pub async fn changes(operator: Operator) -> Response {
    let watcher = operator.host.console_approvals.watch();
    live::refresh_on(
        operator,
        stream::unfold(watcher, |mut watcher| async { Some((watcher.changed().await?, watcher)) }),
    )
}

pub async fn answer(operator: Operator, Form(DecisionForm { question, allow }): Form<DecisionForm>) -> Response {
    let approvals = &operator.host.console_approvals;
    let call = approvals.waiting().into_iter().find(|waiting| waiting.id == question);
    let about = call
        .map(|call| format!("the call of {}. The question was: {}.", tool_name(&call), call.heading))
        .unwrap_or_default();
    let verdict = match approvals.answer(&operator.actor(), &question, allow).await {
        Ok(()) => notice(Tone::Good, &format!("{} {about}", if allow { "Allowed" } else { "Denied" })),
        Err(cause) => refusal(&cause),
    };
    operator.redirect("/approvals", verdict)
}

fn ask(question: &WaitingApproval) -> Markup {
    html! {
        form .card id=(question.id) method="post" action="/approvals" {
            header {
                h2 { code { (plain(tool_name(question))) } }
                span .muted { (question.heading) }
            }
            div .padded { (data::json(&question.request["input"])) }
            div .foot {
                input type="hidden" name="question" value=(question.id);
                button .primary name="allow" value="true" { "Allow" }
                button .danger name="allow" value="false" { "Deny" }
                span .muted { "With no answer, it is denied at " (time(question.ends_at)) " UTC" }
            }
        }
    }
}

fn tool_name(question: &WaitingApproval) -> &str {
    question.request["tool_name"].as_str().unwrap_or_default()
}

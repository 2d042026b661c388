//! Calls a tool as a tenant, through the pipeline that its clients use.

use model::{Code, Failure, Name, Principal, Scope, Tenant};
use runtime::{Client, ListKind, Output, Request, Target};
use std::time::Instant;

use axum::Form;
use axum::extract::Query;
use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::arguments::{self, Typed};
use super::{argument_form, tool_view};
use crate::console::session::Operator;
use crate::console::view::format::{latency, plain, time};
use crate::console::view::{
    Faults, Page, PageResult, Problem, Section, Tone, address, badge, command, data, empty, notice,
};

/// A longer list of tools gets a search box.
const MAX_UNSEARCHED: usize = 12;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TrialQuery {
    tenant: String,
    pub(super) tool: String,
}

/// A tenant, and the tools as its clients see them.
struct Trial {
    tenants: Vec<Tenant>,
    caller: Principal,
    tools: Vec<Value>,
}

pub async fn show(operator: Operator, Query(choice): Query<TrialQuery>) -> PageResult {
    let trial = Trial::open(&operator, &choice).await?;
    let tool = if choice.tool.is_empty() { trial.tools.first() } else { trial.tool(&choice.tool) };
    let platform = trial.usable_platform(&operator, tool.and_then(|tool| tool["name"].as_str())).await?;
    let typed = platform.map(|platform| arguments::preset("platform", &platform)).unwrap_or_default();
    Ok(trial.page(&operator, tool, (&typed, &Faults::default()), html! {}))
}

pub async fn run(operator: Operator, Query(choice): Query<TrialQuery>, Form(typed): Form<Typed>) -> PageResult {
    let trial = Trial::open(&operator, &choice).await?;
    let tool = trial.tool(&choice.tool).ok_or_else(|| Problem::absent("such tool for this tenant"))?;
    let mut form = arguments::read(&tool["inputSchema"], &typed);
    if !form.faults.is_empty() {
        return Ok(trial.page(&operator, Some(tool), (&typed, &form.faults), html! {}));
    }
    let request = Request::new(Target::Tool(choice.tool.clone()), form.arguments.clone());
    let (began_at, began) = (Timestamp::now(), Instant::now());
    let outcome = operator.host.call(trial.caller.clone(), Client::default(), request, &CancellationToken::new()).await;
    let about = html! {
        code { (choice.tool) } " as " (trial.caller.tenant.name) ", at " (time(began_at)) ", in "
        (latency(began.elapsed().as_micros() as i64))
    };
    if let Err(Failure { code: Code::InvalidArguments, message, .. }) = &outcome {
        form.place_faults(message);
    }
    let frame = tool_view::frame(&trial.caller, tool, &form.arguments, &outcome);
    let result = result(&outcome, frame, about, form.faults.is_empty());
    Ok(trial.page(&operator, Some(tool), (&typed, &form.faults), result))
}

/// The chosen tenant, or else the first, as the caller of what this operator tries.
pub(super) fn caller_of(operator: &Operator, tenants: &[Tenant], choice: &TrialQuery) -> Result<Principal, Problem> {
    let tenant = match choice.tenant.as_str() {
        "" => tenants.iter().min_by_key(|tenant| tenant.created_at),
        name => tenants.iter().find(|tenant| *tenant.name == *name),
    };
    let tenant = tenant.ok_or_else(|| Problem::absent("such tenant"))?.clone();
    let caller = Principal::remote(tenant.into(), operator.identity.credential.clone(), Scope::everything());
    Ok(Principal { user: operator.identity.user.clone(), ..caller })
}

impl Trial {
    async fn open(operator: &Operator, choice: &TrialQuery) -> Result<Self, Problem> {
        let tenants = operator.host.store.tenants.all().await?;
        let caller = caller_of(operator, &tenants, choice)?;
        Ok(Self { tools: operator.host.list(&caller, ListKind::Tools).await?, tenants, caller })
    }

    /// The platform to preselect for a report: an adapter that the tenant is connected to, or that needs no connection.
    async fn usable_platform(&self, operator: &Operator, tool: Option<&str>) -> Result<Option<Name>, Problem> {
        let connections = operator.host.store.connections.of_tenant(&self.caller.tenant.id).await?;
        let snapshot = operator.host.catalog.current();
        let Some(tool) = tool.and_then(|name| snapshot.tools.get(name)) else { return Ok(None) };
        let able = tool.item.able_adapters();
        let mut adapters = tool.item.adapters.iter().filter(|adapter| able.contains(&&adapter.name));
        let usable = adapters.find(|adapter| {
            adapter.manifest().connection.is_none() || connections.iter().any(|stored| stored.plugin == adapter.name)
        });
        Ok(usable.map(|adapter| adapter.name.clone()))
    }

    fn tool(&self, name: &str) -> Option<&Value> {
        self.tools.iter().find(|tool| tool["name"] == name)
    }

    /// Says whose account a call uses, if each user has their own. The console never calls as another user: that would
    /// spend their credentials, and the audit log would name them for what the operator did.
    fn personal_note(&self, operator: &Operator, tool: &str) -> Option<Markup> {
        let snapshot = operator.host.catalog.current();
        let tool = snapshot.tools.get(tool)?;
        let plugin = std::iter::once(&tool.plugin).chain(&tool.item.adapters).find(|plugin| plugin.is_personal())?;
        Some(html! {
            div .notice .warn {
                "Each user has their own connection to " (plugin.name) ". "
                @match &self.caller.user {
                    Some(user) => { "This call uses yours, as " (plain(&user.to_string())) ". " }
                    None => { "Your admin key names no user, so this call has none. " }
                }
                "The console cannot call as another user, since it would act in their name with their account. "
                "You can test their connection on the tenant's page, or call where the host runs:"
                (command(&format!("mortise call {} --tenant {} --user USER", tool.name, self.caller.tenant.name)))
            }
        })
    }

    fn page(
        &self,
        operator: &Operator,
        tool: Option<&Value>,
        (typed, faults): (&Typed, &Faults),
        result: Markup,
    ) -> Response {
        let name_of = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
        let (tenant, chosen) = (&self.caller.tenant.name, tool.map(name_of).unwrap_or_default());
        let link = |tool: &str| address("/try", &[("tenant", tenant), ("tool", tool)]);
        let actions = html! {
            form .row action="/try" {
                input type="hidden" name="tool" value=(chosen);
                label .row {
                    span .muted { "As tenant" }
                    select name="tenant" {
                        @for other in &self.tenants { option selected[other.name == *tenant] { (other.name) } }
                    }
                }
                button { "Switch" }
            }
        };
        let body = html! {
            div .split {
                nav .card .menu aria-label="Tools" {
                    @if self.tools.len() > MAX_UNSEARCHED {
                        input type="search" aria-label="Find a tool" placeholder="Find a tool" data-filter;
                    }
                    @for name in self.tools.iter().map(name_of) {
                        a href=(link(&name)) aria-current=[(name == chosen).then_some("true")] { (name) }
                    }
                }
                @if let Some(tool) = tool {
                    form .card .padded .stack method="post" action=(link(&chosen)) data-busy={ "Calling " (chosen) } {
                        div {
                            h2 { (plain(tool["title"].as_str().unwrap_or(&chosen))) }
                            @for paragraph in tool["description"].as_str().unwrap_or_default().split("\n\n") {
                                p .muted .prose { (plain(paragraph)) }
                            }
                        }
                        @if let Some(note) = self.personal_note(operator, &chosen) { (note) }
                        (argument_form::form(&tool["inputSchema"], typed, faults))
                        div { button .primary { "Run as " (tenant) } }
                    }
                } @else {
                    (empty("This tenant is not offered that tool", html! {
                        "Over HTTP, a tool that reads files needs the tenant to have a workspace, "
                        "and one that asks the person at this machine is never offered."
                    }))
                }
            }
            (result)
        };
        let page = Page::new(Section::Try, "A real call with the tenant's connections, audited under your key.");
        page.actions(actions).refused_if(!faults.is_empty()).show(operator, body)
    }
}

/// `frame` has the tool's own view, which takes the place of the console's. `about` says which call it was.
fn result(outcome: &Result<Output, Failure>, frame: Option<Markup>, about: Markup, takes_focus: bool) -> Markup {
    let (raw, view) = match outcome {
        Ok(Output::Value(value)) => {
            let value = value.parse().unwrap_or_default();
            let view = data::value(&value);
            (value, view)
        }
        Ok(Output::Content(content)) => (content.clone(), data::content(content)),
        Ok(Output::NeedsInput { questions, .. }) => (questions.clone().into(), html! {}),
        Err(failure) => {
            let message =
                if failure.message.is_empty() { failure.to_json().to_string() } else { failure.message.clone() };
            let view = html! {
                (notice(Tone::Bad, &message))
                @if let Some(output) = &failure.for_operator { (data::text(output)) }
            };
            (failure.to_json(), view)
        }
    };
    let verdict = match outcome {
        Err(failure) => badge(Tone::Bad, failure.shown_code()),
        Ok(output) if output.is_error() => badge(Tone::Bad, "tool_error"),
        Ok(_) => badge(Tone::Good, "ok"),
    };
    html! {
        section #result .card tabindex="-1" autofocus[takes_focus] aria-label="Result" {
            header { h2 { "Result" } (verdict) span .muted { (about) } }
            @if let Some(frame) = &frame { (frame) }
            div .padded .stack {
                @if frame.is_none() { (view) }
                details { summary { "JSON" } (data::json(&raw)) }
            }
        }
    }
}

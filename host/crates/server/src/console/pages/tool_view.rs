//! Shows a tool's view beside its result, as a client that supports MCP Apps does. `assets/views.js` talks to it.
//!
//! A view is a plugin's own HTML, so it gets an origin of its own, none of the console's cookies, and only the network
//! that its plugin was granted.

use axum::Json;
use axum::extract::Query;
use axum::response::{Html, IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_SECURITY_POLICY;
use maud::{Markup, html};
use model::{Failure, Principal, views};
use runtime::{Client, Output, Request, Target};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::trial::{TrialQuery, caller_of};
use crate::console::session::Operator;
use crate::console::view::{PageResult, Problem, address};

/// The parameters of a view's `tools/call`.
#[derive(Deserialize)]
pub struct ViewCall {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    /// Whether the operator has agreed to a call that may change something. Only the console's own script sets it.
    #[serde(default)]
    confirmed: bool,
}

/// The frame for a tool's result, if the tool has a view.
pub fn frame(
    caller: &Principal,
    tool: &Value,
    arguments: &Map<String, Value>,
    outcome: &Result<Output, Failure>,
) -> Option<Markup> {
    tool["_meta"]["ui"]["resourceUri"].as_str().filter(|_| outcome.is_ok())?;
    let query = [("tenant", &*caller.tenant.name), ("tool", tool["name"].as_str()?)];
    let shown = json!({ "tool": tool, "arguments": arguments, "result": as_result(outcome) });
    Some(html! {
        script src="/views.js" {}
        iframe #view title="The tool's view" sandbox="allow-scripts" src=(address("/try/view", &query))
            data-shown=(shown) {}
    })
}

pub async fn document(operator: Operator, Query(choice): Query<TrialQuery>) -> PageResult {
    let tool = operator.host.catalog.complete().await.tools.get(&choice.tool).cloned();
    let uri = tool.as_ref().and_then(|tool| tool.listing["_meta"]["ui"]["resourceUri"].as_str());
    let request =
        Request::new(Target::Resource(uri.ok_or_else(|| Problem::absent("such view"))?.to_owned()), Map::new());
    let view = match call_as_tenant(&operator, &choice, request).await? {
        Ok(Output::Content(mut result)) => result["contents"][0].take(),
        outcome => {
            let cause = outcome.err().map(|failure| failure.message).unwrap_or_default();
            json!({ "text": html! { p { "The view could not be read. " (cause) } }.into_string() })
        }
    };
    let decoded = || BASE64_STANDARD.decode(view["blob"].as_str()?).ok();
    let text = view["text"].as_str().map(Vec::from).or_else(decoded).unwrap_or_default();
    Ok(([(CONTENT_SECURITY_POLICY, policy(&view["_meta"]["ui"]["csp"]))], Html(text)).into_response())
}

/// Makes a call for a view. An operator may call anything, so a view is kept to the tools of its own plugin.
pub async fn call(operator: Operator, Query(choice): Query<TrialQuery>, Json(asked): Json<ViewCall>) -> PageResult {
    let snapshot = operator.host.catalog.complete().await;
    let own = snapshot.tools.get(&choice.tool).map(|shown| &shown.plugin.name);
    let tool = (snapshot.tools.get(&asked.name))
        .filter(|tool| own == Some(&tool.plugin.name) && views::is_visible_to(&tool.listing["_meta"], "app"));
    let reply = match tool {
        None => {
            json!({ "refused": "In the console, a view may call only the tools that its own plugin offers to views." })
        }
        Some(tool) if !asked.confirmed && !tool.item.offer.declared.is_read_only() => json!({ "confirm": tool.name }),
        Some(_) => {
            let request = Request::new(Target::Tool(asked.name), asked.arguments);
            json!({ "result": as_result(&call_as_tenant(&operator, &choice, request).await?) })
        }
    };
    Ok(Json(reply).into_response())
}

async fn call_as_tenant(
    operator: &Operator,
    choice: &TrialQuery,
    request: Request,
) -> Result<Result<Output, Failure>, Problem> {
    let caller = caller_of(operator, &operator.host.store.tenants.all().await?, choice)?;
    Ok(operator.host.call(caller, Client::default(), request, &CancellationToken::new()).await)
}

/// The result as an MCP client would get it.
fn as_result(outcome: &Result<Output, Failure>) -> Value {
    let text = |text: &str| json!([{ "type": "text", "text": text }]);
    match outcome {
        Ok(Output::Value(value)) => json!({ "content": text(value.text()), "structuredContent": value.parse().ok() }),
        Ok(Output::Content(result)) => result.clone(),
        Ok(Output::NeedsInput { .. }) => json!({ "content": text("The tool has questions."), "isError": true }),
        Err(failure) => json!({ "content": text(&failure.to_json().to_string()), "isError": true }),
    }
}

/// The policy that the extension gives a view with this `csp`, whose origins the host has checked. `sandbox` holds for
/// the document even if it is opened outside its frame.
fn policy(csp: &Value) -> String {
    let list =
        |name: &str| Vec::from_iter(csp[name].as_array().into_iter().flatten().filter_map(Value::as_str)).join(" ");
    let or_none = |name: &str| Some(list(name)).filter(|list| !list.is_empty()).unwrap_or("'none'".to_owned());
    let (files, [connect, frame, base]) =
        (list("resourceDomains"), ["connectDomains", "frameDomains", "baseUriDomains"].map(or_none));
    format!(
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' {files}; \
         style-src 'unsafe-inline' {files}; img-src data: {files}; font-src data: {files}; media-src data: {files}; \
         connect-src {connect}; frame-src {frame}; base-uri {base}; form-action 'none'; frame-ancestors 'self'"
    )
}

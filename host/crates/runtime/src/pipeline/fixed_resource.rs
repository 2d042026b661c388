//! Reads the resources whose text a plugin's pin covers: those that its manifest holds, and its views.

use std::time::Duration;

use model::{Failure, Limits, Resource, ResultKind, views};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::call::Call;
use super::job::{Job, JobKind};
use super::results::{invalid, shaped};
use crate::imports::Imports;
use crate::{LongRunFlag, Output, Reply, Setup};

/// A view has nothing to wait for, so this is far more than it takes.
const VIEW_TIMEOUT: Duration = Duration::from_secs(5);

/// The resource that the job reads, if it is such a one.
pub fn of(job: &Job) -> Option<&Resource> {
    let JobKind::Resource { uri, .. } = &job.kind else { return None };
    let resource = job.part.plugin.manifest().resources.iter().find(|resource| resource.uri == *uri);
    resource.filter(|resource| resource.text.is_some() || views::is_view(uri))
}

pub async fn read(call: &Call, job: &Job, resource: &Resource) -> Result<Output, Failure> {
    let given = match &resource.text {
        Some(text) => json!({ "text": text }),
        None => ask_plugin(call, job).await?,
    };
    let mime_type = resource.mime_type.as_deref().unwrap_or("text/plain");
    let mut contents = json!({ "uri": resource.uri, "mimeType": mime_type });
    let form = if given["text"].is_string() { "text" } else { "blob" };
    contents[form] = given[form].clone();
    if views::is_view(&resource.uri) {
        let asked = if given["_meta"]["ui"].is_object() { given["_meta"].clone() } else { json!(resource.meta) };
        contents["mimeType"] = views::MIME_TYPE.into();
        contents["_meta"] = views::granted_meta(&job.part.plugin.policy, &asked);
    }
    Ok(Output::Content(json!({ "contents": [contents] })))
}

/// Runs the plugin with no permissions, stored values or connection, so that the HTML can come only from its file.
async fn ask_plugin(call: &Call, job: &Job) -> Result<Value, Failure> {
    let plugin = &job.part.plugin;
    let executor = plugin.executor().await?;
    let ticket = call.ticket.get().expect("`prepare` admits the call");
    let _permits = ticket.wait_for_sandbox(plugin, Instant::now() + plugin.limits.timeout).await?;
    let timeout = VIEW_TIMEOUT.min(plugin.limits.timeout);
    let setup = Setup {
        plugin: plugin.name.clone(),
        limits: Limits { timeout, ..plugin.limits },
        deadline: Instant::now() + timeout,
        long_run: LongRunFlag::default(),
        memory: Some(call.memory()),
        mounts: Vec::new(),
        variables: Vec::new(),
        imports: Imports::none(),
    };
    let contents = match executor.start(setup).await?.invoke(&job.invocation).await? {
        Reply::Value(json) => serde_json::from_str::<String>(&json).ok().map(|text| json!({ "text": text })),
        Reply::Content(json) => shaped(plugin, ResultKind::Resource, &json)?["contents"].get_mut(0).map(Value::take),
        Reply::NeedsInput { .. } => None,
    };
    contents.ok_or_else(|| invalid(plugin, "no HTML for its view"))
}

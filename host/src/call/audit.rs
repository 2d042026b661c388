//! A call's rows in the audit log.

use serde_json::{Map, Value};

use super::{Call, Output, Target};
use crate::catalog::Plugin;
use crate::config::Failure;
use crate::manifest::repair_name;
use crate::store::AuditEntry;
use crate::telemetry::{METRICS, trace_outcome};

/// What is known so far for the closing row.
#[derive(Default)]
pub struct Record {
    name: Option<String>,
    digest: Option<String>,
    metadata: Map<String, Value>,
}

impl Call {
    pub(super) fn note_target(&self, name: &str, plugin: &Plugin) {
        let mut record = self.record.lock();
        (record.name, record.digest) = (Some(name.to_owned()), Some(plugin.code.digest.to_string()));
    }

    /// `value` must not be free text from the caller or a plugin.
    pub(super) fn note(&self, key: &str, value: impl Into<Value>) {
        self.record.lock().metadata.insert(key.to_owned(), value.into());
    }

    /// Records the arguments that were a choice from a list. The rest are only in the digest.
    pub(super) fn note_choices(&self, schema: &Value, arguments: &Map<String, Value>) {
        let is_choice = |(name, value): &(&String, &Value)| {
            let field = &schema["properties"][name];
            field["enum"].as_array().is_some_and(|choices| choices.contains(value))
                || field["type"] == "boolean" && value.is_boolean()
        };
        let choices: Map<_, _> =
            arguments.iter().filter(is_choice).map(|(name, value)| (name.clone(), value.clone())).collect();
        if !choices.is_empty() {
            self.note("arguments", choices);
        }
    }

    /// Writes a row before the closing one.
    pub(super) async fn audit(&self, event: &str, metadata: Value) -> Result<(), Failure> {
        self.commit(AuditEntry { metadata, ..self.entry(event) }).await
    }

    pub(super) async fn close(&self, outcome: &Result<Output, Failure>) -> Result<(), Failure> {
        let mut metadata = std::mem::take(&mut self.record.lock().metadata);
        let reason = match outcome {
            Err(failure) => Some(failure.code.as_str()),
            Ok(Output::Content(result)) if result["isError"] == true => Some("tool_error"),
            Ok(_) => None,
        };
        if let Some(reason) = reason {
            metadata.entry("reason").or_insert(reason.into());
        }
        if matches!(outcome, Ok(Output::NeedsInput { .. })) {
            metadata.insert("needsInput".to_owned(), true.into());
        }
        let free_text = match &self.request.target {
            Target::Resource(uri) => Some(uri.clone()),
            _ if self.request.arguments.is_empty() => None,
            _ => serde_json::to_string(&self.request.arguments).ok(),
        };
        if let Some(text) = free_text {
            metadata.insert("argumentsDigest".to_owned(), self.host.store.keyring().digest(&text).into());
        }
        let (succeeded, failed) = match self.request.target {
            Target::Tool(_) => ("mcp.tool_called", "mcp.tool_failed"),
            Target::Prompt(_) => ("mcp.prompt_called", "mcp.prompt_failed"),
            Target::Resource(_) => ("mcp.resource_read", "mcp.resource_failed"),
            Target::Completion => ("mcp.completion_called", "mcp.completion_failed"),
            Target::ConnectionTest(_) => ("connection.tested", "connection.test_failed"),
        };
        let duration_us = self.started.elapsed().as_micros().try_into().ok();
        let entry = self.entry(if reason.is_some() { failed } else { succeeded });
        let committed = self.commit(AuditEntry { duration_us, metadata: metadata.into(), ..entry }).await;
        self.count(committed.as_ref().err().or(outcome.as_ref().err()), reason.is_some());
        committed
    }

    fn count(&self, failure: Option<&Failure>, has_failed: bool) {
        let outcome = match failure {
            Some(failure) if !failure.from_plugin => &failure.code,
            _ if has_failed => "tool_error",
            _ => "ok",
        };
        let record = self.record.lock();
        let tool = record.name.as_deref().unwrap_or_default();
        METRICS.count_call(tool, outcome, self.started.elapsed());
        trace_outcome(tool, outcome);
    }

    fn entry(&self, event: &str) -> AuditEntry {
        let record = self.record.lock();
        let asked_for = || match &self.request.target {
            Target::Tool(name) | Target::Prompt(name) => Some(repair_name(name)),
            _ => None,
        };
        AuditEntry {
            event: event.to_owned(),
            tenant: Some(self.caller.tenant.id.to_string()),
            tool: record.name.clone().or_else(asked_for),
            request_id: Some(self.id.clone()),
            key_id: self.caller.key_id.clone(),
            plugin_digest: record.digest.clone(),
            ..AuditEntry::default()
        }
    }

    async fn commit(&self, entry: AuditEntry) -> Result<(), Failure> {
        let what = "The call could not be written to the audit log, so it has no result";
        self.host.store.record(entry).await.map_err(|cause| Failure::internal("audit_unavailable", what, cause))
    }
}

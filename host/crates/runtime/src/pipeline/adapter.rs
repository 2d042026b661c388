//! The adapter behind a report's `platform` import. It has its own sandbox, grant and credentials.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use model::{Code, Failure, ResultKind, Schema};
use parking_lot::Mutex;
use telemetry::TRACES;
use tracing::Instrument;

use super::checking;
use super::launcher::{Launch, Launcher, Running};
use super::results::{invalid, shaped};
use crate::catalog::{Plugin, ToolOffer};
use crate::imports::Platform;
use crate::{Invocation, Reply};

pub struct Adapter {
    launcher: Arc<Launcher>,
    launch: Launch,
    report: Arc<ToolOffer>,
    /// Started for the first page. It is taken out for each fetch, so that a fetch which is cut short stops it.
    running: Mutex<Option<Running>>,
    valid_until: Mutex<Timestamp>,
}

impl Adapter {
    pub fn new(launcher: Arc<Launcher>, launch: Launch, report: Arc<ToolOffer>) -> Self {
        Self { launcher, launch, report, running: Mutex::default(), valid_until: Mutex::new(Timestamp::MAX) }
    }

    /// The earliest `validUntil` of the pages so far.
    pub fn valid_until(&self) -> Timestamp {
        *self.valid_until.lock()
    }

    async fn invoke(&self, invocation: &Invocation) -> Result<Reply, Failure> {
        let started = self.running.lock().take();
        let (reply, running) = match started {
            Some(mut running) => (running.invoke(invocation).await, running),
            None => self.launcher.start_and_invoke(&self.launch, invocation).await?,
        };
        *self.running.lock() = Some(running);
        reply
    }
}

#[async_trait]
impl Platform for Adapter {
    fn name(&self) -> Option<String> {
        Some(self.launch.part.plugin.name.to_string())
    }

    fn supplies(&self, dataset: &str) -> bool {
        self.launch.part.plugin.manifest().supplies(dataset)
    }

    async fn fetch(&self, dataset: String, query: String, cursor: Option<String>) -> Result<String, Failure> {
        let plugin = &self.launch.part.plugin;
        let undeclared = || Failure::new(Code::Denied, format!("The report does not declare the dataset {dataset}."));
        let row_schema = self.report.rows.get(&dataset).ok_or_else(undeclared)?;
        if !self.supplies(&dataset) {
            return Err(Failure::new(Code::Unsupported, format!("The adapter {} has no {dataset}.", plugin.name)));
        }
        let span = tracing::trace_span!(target: TRACES, "adapter", plugin = &*plugin.name, dataset);
        let invocation = Invocation::Fetch { dataset: dataset.clone(), query, cursor };
        let mut reply = self.invoke(&invocation).instrument(span).await?;
        let check = |reply: &mut Reply| match reply {
            Reply::Value(page) => Ok((check_page(plugin, &dataset, row_schema, page)?, std::mem::take(page))),
            _ => Err(invalid(plugin, "no page")),
        };
        let ((end, page), _) = checking::reply(&self.launch.call, &mut reply, check).await?;
        let mut earliest = self.valid_until.lock();
        *earliest = end.min(*earliest);
        Ok(page)
    }
}

/// Checks a page and each of its rows, and gives the time until which a report that is made from it may be cached.
fn check_page(adapter: &Plugin, dataset: &str, row_schema: &Schema, page: &str) -> Result<Timestamp, Failure> {
    let page = shaped(adapter, ResultKind::Page, page)?;
    for (index, row) in page["rows"].as_array().into_iter().flatten().enumerate() {
        let wrong =
            |faults| invalid(adapter, &format!("a row of {dataset} of the wrong shape (row {}): {faults}", index + 1));
        row_schema.check(row).map_err(wrong)?;
    }
    let end = page["meta"]["validUntil"].as_str().map_or(Ok(Timestamp::MAX), str::parse);
    end.map_err(|_| invalid(adapter, "a `meta.validUntil` that is no RFC 3339 time"))
}

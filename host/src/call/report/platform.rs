//! The adapter behind a report's `platform` import. It has its own sandbox, grants and credentials.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::Instrument;

use crate::call::results::{invalid, shaped};
use crate::call::run::Run;
use crate::catalog::ToolOffer;
use crate::config::{Failure, Name};
use crate::manifest::{ResultKind, Schema};
use crate::sandbox::{Instance, Pace, Program};
use crate::telemetry::TRACES;

pub struct Platform {
    adapter: Arc<Run>,
    program: Arc<Program>,
    report: Arc<ToolOffer>,
    /// None outside the tool's call. It is also taken out for each fetch, so that a fetch cut short drops the sandbox.
    session: Mutex<Option<Session>>,
    valid_until: Mutex<Timestamp>,
}

struct Session {
    deadline: Instant,
    pace: Pace,
    /// Made on the first fetch.
    instance: Option<Instance>,
}

/// Ends the adapter's sandbox when dropped.
pub struct Opened<'a>(&'a Platform);

impl Platform {
    pub fn new(adapter: Run, program: Arc<Program>, report: Arc<ToolOffer>) -> Self {
        Self {
            adapter: Arc::new(adapter),
            program,
            report,
            session: Mutex::default(),
            valid_until: Mutex::new(Timestamp::MAX),
        }
    }

    pub fn name(&self) -> &Name {
        &self.adapter.plugin.name
    }

    pub fn supplies(&self, dataset: &str) -> bool {
        self.adapter.plugin.manifest().supplies(dataset)
    }

    /// The earliest `validUntil` of the pages so far.
    pub fn valid_until(&self) -> Timestamp {
        *self.valid_until.lock()
    }

    pub fn open(&self, tools_deadline: Instant, pace: &Pace) -> Opened<'_> {
        let deadline = tools_deadline.min(Instant::now() + self.adapter.plugin.limits.timeout);
        *self.session.lock() = Some(Session { deadline, pace: pace.clone(), instance: None });
        Opened(self)
    }

    pub async fn fetch(&self, dataset: &str, query: &str, cursor: Option<&str>) -> Result<String, Failure> {
        let undeclared = || Failure::new("denied", format!("The report does not declare the dataset {dataset}."));
        let row_schema = self.report.rows.get(dataset).ok_or_else(undeclared)?;
        if !self.supplies(dataset) {
            return Err(Failure::new("unsupported", format!("The adapter {} has no {dataset}.", self.name())));
        }
        let mut session =
            self.session.lock().take().ok_or_else(|| Failure::new("cancelled", "The report has ended."))?;
        let fetch = async {
            let instance = match &mut session.instance {
                Some(instance) => instance,
                none => none.insert(
                    self.adapter.instantiate(self.program.clone(), session.deadline, session.pace.clone()).await?,
                ),
            };
            instance.fetch(dataset, query, cursor).await
        };
        let page =
            fetch.instrument(tracing::trace_span!(target: TRACES, "adapter", plugin = &**self.name(), dataset)).await;
        *self.session.lock() = Some(session);
        let page = page.map_err(|failure| self.adapter.explain(failure))?;
        self.check(dataset, row_schema, &page)?;
        Ok(page)
    }

    fn check(&self, dataset: &str, row_schema: &Schema, page: &str) -> Result<(), Failure> {
        let adapter = &self.adapter.plugin;
        let page = shaped(adapter, ResultKind::Page, page)?;
        for (index, row) in page["rows"].as_array().into_iter().flatten().enumerate() {
            let wrong = |faults| {
                invalid(adapter, &format!("a row of {dataset} of the wrong shape (row {}): {faults}", index + 1))
            };
            row_schema.check(row).map_err(wrong)?;
        }
        if let Some(text) = page["meta"]["validUntil"].as_str() {
            let end: Timestamp =
                text.parse().map_err(|_| invalid(adapter, "a `meta.validUntil` that is no RFC 3339 time"))?;
            let mut earliest = self.valid_until.lock();
            *earliest = end.min(*earliest);
        }
        Ok(())
    }
}

impl Drop for Opened<'_> {
    fn drop(&mut self) {
        self.0.session.lock().take();
    }
}

//! Audits refused credentials, at a rate that cannot fill a disk.

use model::Event;
use std::net::IpAddr;
use store::{AuditEntry, AuditLog};
use telemetry::METRICS;

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::Refusal;

const WINDOW: Duration = Duration::from_secs(60);
const ROWS_PER_WINDOW: u64 = 10;

pub struct RefusalLog {
    audit: AuditLog,
    /// When the window began, and the refusals in it.
    window: Mutex<(Instant, u64)>,
}

impl RefusalLog {
    pub fn new(audit: AuditLog) -> Self {
        Self { audit, window: Mutex::new((Instant::now(), 0)) }
    }

    /// Audits the outcome if it is a refusal, and returns it. The first row of each window also counts the refusals
    /// that the window before had no room for.
    pub async fn record<T>(&self, outcome: Result<T, Refusal>, from: IpAddr) -> Result<T, Refusal> {
        if let Err(Refusal::Invalid { reason, key_id, .. } | Refusal::Forbidden { reason, key_id, .. }) = &outcome
            && let Some(left_out) = self.take_row(reason)
        {
            let metadata = json!({ "reason": reason, "address": from, "leftOut": left_out });
            let entry = AuditEntry { key_id: key_id.clone(), ..AuditEntry::new(Event::AuthRefused, metadata) };
            if let Err(cause) = self.audit.record(entry).await {
                tracing::error!("A refused credential was not audited: {cause:#}");
            }
        }
        outcome
    }

    fn take_row(&self, reason: &'static str) -> Option<u64> {
        METRICS.count_refusal(reason);
        let (began, count) = &mut *self.window.lock();
        let mut left_out = 0;
        if began.elapsed() >= WINDOW {
            (*began, left_out) = (Instant::now(), std::mem::take(count).saturating_sub(ROWS_PER_WINDOW));
        }
        *count += 1;
        (*count <= ROWS_PER_WINDOW).then_some(left_out)
    }
}

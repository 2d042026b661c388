//! Logs and audits refused credentials, at a rate that cannot fill a disk.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use model::Event;
use parking_lot::Mutex;
use serde_json::json;
use store::{AuditEntry, AuditLog};
use telemetry::METRICS;

use super::Refusal;

const WINDOW: Duration = Duration::from_secs(60);
const ROWS_PER_WINDOW: u64 = 10;
const LINES_PER_WINDOW: u64 = 100;

pub struct RefusalLog {
    audit: AuditLog,
    rows: Allowance,
    lines: Allowance,
}

struct Allowance {
    per_window: u64,
    /// When the window began, and the refusals in it.
    window: Mutex<(Instant, u64)>,
}

impl RefusalLog {
    pub fn new(audit: AuditLog) -> Self {
        Self { audit, rows: Allowance::new(ROWS_PER_WINDOW), lines: Allowance::new(LINES_PER_WINDOW) }
    }

    /// Audits the outcome if it is a refusal, and returns it. The first row of each window also counts the refusals
    /// that the window before had no room for.
    pub async fn record<T>(&self, outcome: Result<T, Refusal>, from: IpAddr) -> Result<T, Refusal> {
        let (reason, key_id, user) = match &outcome {
            Ok(_) | Err(Refusal::Missing | Refusal::Unavailable) => return outcome,
            Err(Refusal::Invalid { reason, key, .. } | Refusal::Forbidden { reason, key, .. }) => {
                (*reason, key.as_ref().map(|key| key.id.clone()), key.as_ref().and_then(|key| key.user.clone()))
            }
            Err(Refusal::Token(fault)) => {
                let (key_id, user) = fault.holder.clone().unzip();
                if self.lines.take().is_some() {
                    let user = user.as_ref().map(|user| user.id());
                    tracing::warn!(reason = fault.reason, user = user.as_deref(), %from, "A token was refused: {}.", fault.detail);
                }
                (fault.reason, key_id, user)
            }
        };
        METRICS.count_refusal(reason);
        if let Some(left_out) = self.rows.take() {
            let metadata = json!({ "reason": reason, "address": from, "leftOut": left_out });
            let entry = AuditEntry { key_id, user, ..AuditEntry::new(Event::AuthRefused, metadata) };
            if let Err(cause) = self.audit.record(entry).await {
                tracing::error!("A refused credential was not audited: {cause:#}");
            }
        }
        outcome
    }
}

impl Allowance {
    fn new(per_window: u64) -> Self {
        Self { per_window, window: Mutex::new((Instant::now(), 0)) }
    }

    /// None if this window is full. Else how many the window before left out, for the first of a window.
    fn take(&self) -> Option<u64> {
        let (began, count) = &mut *self.window.lock();
        let mut left_out = 0;
        if began.elapsed() >= WINDOW {
            (*began, left_out) = (Instant::now(), std::mem::take(count).saturating_sub(self.per_window));
        }
        *count += 1;
        (*count <= self.per_window).then_some(left_out)
    }
}

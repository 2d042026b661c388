//! Audits refused credentials, at a rate that cannot fill a disk.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::Refusal;
use crate::store::{AuditEntry, Store};
use crate::telemetry::METRICS;

const WINDOW: Duration = Duration::from_secs(60);
const ROWS_PER_WINDOW: u64 = 10;

pub struct RefusalLog {
    store: Arc<Store>,
    /// When the window began, and the refusals in it.
    window: Mutex<(Instant, u64)>,
}

impl RefusalLog {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, window: Mutex::new((Instant::now(), 0)) }
    }

    /// Passes the outcome on. A window's first row counts the refusals that the window before left out.
    pub async fn record<T>(&self, outcome: Result<T, Refusal>, from: IpAddr) -> Result<T, Refusal> {
        if let Err(Refusal::Invalid { reason, key_id, .. } | Refusal::Forbidden { reason, key_id, .. }) = &outcome
            && let Some(left_out) = self.take_row(reason)
        {
            let metadata = json!({ "reason": reason, "address": from, "leftOut": left_out });
            let entry =
                AuditEntry { event: "auth.refused".to_owned(), key_id: key_id.clone(), metadata, ..Default::default() };
            if let Err(cause) = self.store.record(entry).await {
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

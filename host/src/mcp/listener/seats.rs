//! The limit on connections. At the limit a newcomer takes the place of the one that has been idle longest, so
//! connections that send nothing, or send it slowly, keep nobody out.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::telemetry::METRICS;

const BUSY: u64 = u64::MAX;
/// A connection idle for less may be about to send its request, or to read the end of its reply.
const GRACE: Duration = Duration::from_millis(250);

pub struct Seats {
    limit: usize,
    free: Arc<Semaphore>,
    taken: Vec<Weak<Seat>>,
    opened: Instant,
}

pub struct Seat {
    pub evicted: CancellationToken,
    /// In microseconds since `opened`.
    idle_since: AtomicU64,
    opened: Instant,
    _place: OwnedSemaphorePermit,
}

/// Keeps a seat from being taken.
pub struct Busy(Arc<Seat>);

impl Seats {
    pub fn new(limit: usize) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS);
        Self { limit, free: Arc::new(Semaphore::new(limit)), taken: Vec::new(), opened: Instant::now() }
    }

    /// Waits while every connection has a request in progress.
    pub async fn take(&mut self) -> Arc<Seat> {
        if self.taken.len() >= self.limit * 2 {
            self.taken.retain(|seat| seat.strong_count() > 0);
        }
        let place = loop {
            if self.free.available_permits() == 0 {
                self.evict_longest_idle();
            }
            if let Ok(place) = tokio::time::timeout(GRACE / 4, self.free.clone().acquire_owned()).await {
                break place.expect("never closed");
            }
        };
        METRICS.connections.inc();
        let (opened, idle_since) = (self.opened, AtomicU64::new(microseconds(self.opened.elapsed())));
        let seat = Arc::new(Seat { evicted: CancellationToken::new(), idle_since, opened, _place: place });
        self.taken.push(Arc::downgrade(&seat));
        seat
    }

    fn evict_longest_idle(&self) {
        let seats = self.taken.iter().filter_map(Weak::upgrade);
        let seats = seats.map(|seat| (seat.idle_since.load(Ordering::Relaxed), seat));
        if let Some((since, seat)) = seats.min_by_key(|(since, _)| *since)
            && since < microseconds(self.opened.elapsed().saturating_sub(GRACE))
        {
            seat.evicted.cancel();
        }
    }
}

impl Seat {
    pub fn occupy(self: &Arc<Self>) -> Busy {
        self.idle_since.store(BUSY, Ordering::Relaxed);
        Busy(self.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.idle_since.store(microseconds(self.0.opened.elapsed()), Ordering::Relaxed);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}

fn microseconds(span: Duration) -> u64 {
    span.as_micros() as u64
}

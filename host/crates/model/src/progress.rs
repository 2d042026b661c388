//! Thins out a call's reports of progress, so that there may be any number of them for any length of time.

use std::time::{Duration, Instant};

/// This many reports pass at once, and after them one in each [`INTERVAL`].
const BURST: u32 = 100;
const INTERVAL: Duration = Duration::from_millis(100);
/// A report's text is cut to this length.
pub const MAX_PROGRESS_TEXT: usize = 1000;

#[derive(Debug, Default)]
pub struct ProgressFilter {
    /// The last progress that passed. MCP wants each to be greater.
    last: Option<f64>,
    /// When a whole burst is allowed again.
    rested_at: Option<Instant>,
    has_let_end_pass: bool,
}

impl ProgressFilter {
    /// Whether to send this report. The one that reaches the total is sent even out of turn, once.
    pub fn passes(&mut self, done: f64, total: Option<f64>, now: Instant) -> bool {
        if !done.is_finite() || self.last.is_some_and(|last| done <= last) {
            return false;
        }
        let rested_at = self.rested_at.map_or(now, |time| time.max(now)) + INTERVAL;
        if rested_at <= now + INTERVAL * BURST {
            self.rested_at = Some(rested_at);
        } else if total.is_none_or(|total| done < total) || std::mem::replace(&mut self.has_let_end_pass, true) {
            return false;
        }
        self.last = Some(done);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_then_ten_a_second_and_the_end() {
        let (mut filter, start) = (ProgressFilter::default(), Instant::now());
        let steps = (1..=60_000_u32).filter(|step| {
            filter.passes((*step).into(), Some(60_000.0), start + Duration::from_millis((*step).into()))
        });
        let passed = Vec::from_iter(steps);
        assert_eq!((passed[99], passed.len(), passed.last()), (100, 700, Some(&60_000)));
        let at_the_end = start + Duration::from_secs(60);
        assert!(!filter.passes(60_001.0, Some(1.0), at_the_end));
        let later = at_the_end + Duration::from_secs(1);
        assert_eq!([1.0, f64::NAN, 60_002.0].map(|done| filter.passes(done, None, later)), [false, false, true]);
    }
}

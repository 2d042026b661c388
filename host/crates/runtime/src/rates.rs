//! Counts calls against a rate.

use std::collections::HashMap;
use std::time::Duration;

use model::{TenantId, UserId};
use parking_lot::Mutex;
use tokio::time::Instant;

/// The time in which an empty bucket fills.
const REFILL: Duration = Duration::from_secs(1);

/// Holds a second's worth of calls.
pub struct TokenBucket {
    tokens: f64,
    filled: Instant,
}

/// A bucket for each user who has called lately.
#[derive(Default)]
pub struct UserRates(Mutex<Buckets>);

#[derive(Default)]
struct Buckets {
    by_user: HashMap<(TenantId, UserId), TokenBucket>,
    swept: Option<Instant>,
}

impl TokenBucket {
    pub fn full(rate: f64, now: Instant) -> Self {
        Self { tokens: rate, filled: now }
    }

    /// Counts a call, unless that would pass the rate.
    pub fn take(&mut self, rate: f64, now: Instant) -> bool {
        self.tokens = rate.min(self.tokens + rate * now.saturating_duration_since(self.filled).as_secs_f64());
        self.filled = self.filled.max(now);
        let has_one = self.tokens >= 1.0;
        self.tokens -= f64::from(u8::from(has_one));
        has_one
    }
}

impl UserRates {
    pub fn take(&self, user: (TenantId, UserId), rate: f64, now: Instant) -> bool {
        let Buckets { by_user, swept } = &mut *self.0.lock();
        // A bucket that has filled is the same as none.
        if swept.is_none_or(|swept| now.saturating_duration_since(swept) >= REFILL) {
            by_user.retain(|_, bucket| now.saturating_duration_since(bucket.filled) < REFILL);
            *swept = Some(now);
        }
        by_user.entry(user).or_insert_with(|| TokenBucket::full(rate, now)).take(rate, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_of_each_tenant_has_a_rate_and_is_forgotten_when_idle() {
        let (rates, start) = (UserRates::default(), Instant::now());
        for (tenant, user, milliseconds, is_allowed) in [
            ("acme", "ada", 0, true),
            ("acme", "ada", 0, true),
            ("acme", "ada", 400, false),
            ("acme", "bob", 400, true),
            ("globex", "ada", 400, true),
            ("acme", "ada", 600, true),
            ("acme", "ada", 600, false),
            ("acme", "eve", 5000, true),
        ] {
            let (key, now) =
                ((tenant.parse().unwrap(), user.parse().unwrap()), start + Duration::from_millis(milliseconds));
            assert_eq!(rates.take(key, 2.0, now), is_allowed, "{tenant} {user} {milliseconds}");
        }
        assert_eq!(rates.0.lock().by_user.len(), 1);
    }
}

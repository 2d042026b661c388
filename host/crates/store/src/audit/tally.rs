//! Adds calls up, and finds their median and 95th percentile.

use super::summary::{BINS, CACHE_HIT, CACHE_MISS, Entry, FAILED, duration_of};

/// How many entries a counter lists before it takes room for every bin. There may be a counter for each of 100,000 users.
const MAX_LISTED: usize = 256;

/// Durations are in microseconds, rounded down to two digits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub calls: i64,
    pub failed: i64,
    pub hits: i64,
    pub misses: i64,
    pub median: i64,
    pub p95: i64,
}

#[derive(Clone, Default)]
pub struct Counter {
    by_outcome: [i64; 8],
    /// A bin and a number of calls for each of the first entries.
    listed: Vec<(u16, u16)>,
    /// The calls of all later entries, by bin.
    by_bin: Option<Box<[i64; BINS]>>,
}

impl Counter {
    pub fn add(&mut self, entry: &Entry) {
        self.by_outcome[entry.outcome as usize] += entry.calls as i64;
        match &mut self.by_bin {
            Some(by_bin) => by_bin[entry.bin] += entry.calls as i64,
            None => {
                self.listed.push((entry.bin as u16, entry.calls as u16));
                self.by_bin = (self.listed.len() == MAX_LISTED).then(|| Box::new([0; BINS]));
            }
        }
    }

    pub fn calls(&self) -> i64 {
        self.by_outcome.iter().sum()
    }
}

impl Tally {
    /// All the calls of these counters together.
    pub(super) fn of<'a>(counters: impl IntoIterator<Item = &'a Counter>) -> Self {
        let (mut by_outcome, mut by_bin) = ([0; 8], [0; BINS]);
        let add = |sums: &mut [i64], more: &[i64]| sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        for counter in counters {
            add(&mut by_outcome, &counter.by_outcome);
            counter.by_bin.iter().for_each(|more| add(&mut by_bin, &**more));
            counter.listed.iter().for_each(|(bin, calls)| by_bin[usize::from(*bin)] += i64::from(*calls));
        }
        let calls: i64 = by_outcome.iter().sum();
        let with = |bit: u32| (0..8_u32).filter(|bits| bits & bit != 0).map(|bits| by_outcome[bits as usize]).sum();
        let percentile = |percent: i64| {
            let mut so_far = 0;
            let reaches = |in_bin: &i64| {
                so_far += in_bin;
                so_far * 100 >= calls * percent
            };
            by_bin.iter().position(reaches).map_or(0, duration_of)
        };
        let (failed, hits, misses) = (with(FAILED), with(CACHE_HIT), with(CACHE_MISS));
        Self { calls, failed, hits, misses, median: percentile(50), p95: percentile(95) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_calls_and_many_give_the_same_percentiles() {
        for rounds in [1, 10] {
            let mut counters = [Counter::default(), Counter::default()];
            for bin in (0..rounds).flat_map(|_| 0..100) {
                let outcome = if bin < 10 { FAILED | CACHE_MISS } else { CACHE_HIT };
                counters[bin % 2].add(&Entry { second_of_hour: 0, outcome, bin, calls: 2 });
            }
            let (calls, failed) = (200 * rounds, 20 * rounds);
            let expected = Tally { calls, failed, hits: calls - failed, misses: failed, median: 49, p95: 94 };
            assert_eq!(Tally::of(&counters), expected);
        }
        assert_eq!(Tally::of([]), Tally::default());
    }
}

//! The compact form of a run of tool calls: up to about 20 bytes for a call, where its audit row takes hundreds.
//!
//! It keeps each call's tenant, tool, user and second, so any filter and any span can be counted from it. Totals by hour
//! or by day would not be smaller, since many tenants, tools and users leave few calls to each total.
//!
//! ```text
//! summary = length of names (4 bytes), names with NULs between, group...
//! group   = 4 indexes into the names and the number of entries (2 bytes each), hour (4 bytes), entry...
//! entry   = 4 bytes: from the top, second of the hour (12 bits), outcome (3), duration's bin (10), number of calls (7)
//! ```
//!
//! Numbers are little-endian.

use std::collections::{BTreeMap, HashMap};

/// The bits of an outcome.
pub const FAILED: u32 = 1;
pub const CACHE_HIT: u32 = 2;
pub const CACHE_MISS: u32 = 4;
/// How many bins of durations there are.
pub const BINS: usize = 1 << 10;
/// The most calls in one summary, which lets an index into its names fit in two bytes.
pub const MAX_CALLS: usize = 10_000;

const MAX_IN_ENTRY: u32 = (1 << 7) - 1;
const HEADER_BYTES: usize = 14;
const HOUR: i64 = 3600;

/// A call's tenant, tool, user's id and user's name. Each is empty where the row has none.
pub type Labels = [String; 4];

#[derive(Default)]
pub struct SummaryBuilder {
    names: HashMap<String, u16>,
    /// By the labels' indexes and the hour, one entry for each call, with no number yet.
    groups: BTreeMap<([u16; 4], u32), Vec<u32>>,
    last_second: Option<i64>,
}

/// A summary whose structure has been checked.
pub struct Summary<'a> {
    pub names: Vec<&'a str>,
    pub groups: Vec<Group<'a>>,
}

/// The calls with the same labels in one hour.
pub struct Group<'a> {
    /// The [`Labels`], as indexes into the summary's names.
    pub labels: [usize; 4],
    /// The hour's first second.
    pub start: i64,
    pub entries: &'a [[u8; 4]],
}

/// Calls that are alike.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    pub second_of_hour: u32,
    pub outcome: u32,
    pub bin: usize,
    pub calls: u32,
}

impl SummaryBuilder {
    /// Adds calls, each as its time in milliseconds, its duration in microseconds, and its outcome.
    pub fn add(&mut self, labels: Labels, calls: impl Iterator<Item = (i64, i64, u32)>) {
        let labels = labels.map(|name| {
            let next = self.names.len() as u16;
            *self.names.entry(name.replace('\0', "\u{fffd}")).or_insert(next)
        });
        for (time, duration, outcome) in calls {
            let second = time.div_euclid(1000);
            // A time that does not fit is in no span that anybody can ask for.
            let Ok(hour) = u32::try_from(second.div_euclid(HOUR)) else { continue };
            let entry = ((second % HOUR) as u32) << 20 | outcome << 17 | bin_of(duration) << 7;
            self.groups.entry((labels, hour)).or_default().push(entry);
            self.last_second = self.last_second.max(Some(second));
        }
    }

    /// The summary, and the second of its latest call.
    pub fn finish(self) -> (Vec<u8>, Option<i64>) {
        let names = BTreeMap::from_iter(self.names.into_iter().map(|(name, index)| (index, name)));
        let names = Vec::from_iter(names.into_values()).join("\0");
        let mut bytes = [&(names.len() as u32).to_le_bytes(), names.as_bytes()].concat();
        for ((labels, hour), mut calls) in self.groups {
            calls.sort_unstable();
            let alike = calls.chunk_by(u32::eq).flat_map(|alike| alike.chunks(MAX_IN_ENTRY as usize));
            let entries = Vec::from_iter(alike.map(|alike| alike[0] | alike.len() as u32));
            bytes.extend(labels.into_iter().chain([entries.len() as u16]).flat_map(u16::to_le_bytes));
            bytes.extend([hour].into_iter().chain(entries).flat_map(u32::to_le_bytes));
        }
        (bytes, self.last_second)
    }
}

impl<'a> Summary<'a> {
    /// Gives none for bytes that are not a summary.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (names, mut rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let (names, mut groups) = (Vec::from_iter(str::from_utf8(names).ok()?.split('\0')), Vec::new());
        while !rest.is_empty() {
            let (header, after) = rest.split_first_chunk::<HEADER_BYTES>()?;
            let number = |at: usize| header[at] as usize | (header[at + 1] as usize) << 8;
            let (labels, entries) = ([number(0), number(2), number(4), number(6)], after.get(..number(8) * 4)?);
            if labels.iter().any(|index| *index >= names.len()) {
                return None;
            }
            let start = (number(10) as i64 | (number(12) as i64) << 16) * HOUR;
            groups.push(Group { labels, start, entries: entries.as_chunks().0 });
            rest = &after[entries.len()..];
        }
        Some(Self { names, groups })
    }
}

impl Entry {
    pub fn read(bytes: [u8; 4]) -> Self {
        let bits = u32::from_le_bytes(bytes);
        let bin = (bits >> 7) as usize % BINS;
        Self { second_of_hour: bits >> 20, outcome: bits >> 17 & 7, bin, calls: bits & MAX_IN_ENTRY }
    }
}

/// The bin of the durations that share their first two digits and their length. The last holds 11 days and more.
fn bin_of(microseconds: i64) -> u32 {
    let duration = microseconds.clamp(0, 10_i64.pow(12) - 1);
    let dropped_digits = duration.max(10).ilog10() - 1;
    dropped_digits * 90 + (duration / 10_i64.pow(dropped_digits)) as u32
}

/// The shortest duration in a bin, in microseconds.
pub fn duration_of(bin: usize) -> i64 {
    let dropped_digits = bin.saturating_sub(10) / 90;
    (bin - dropped_digits * 90) as i64 * 10_i64.pow(dropped_digits as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(tool: &str) -> Labels {
        ["acme", tool, "", ""].map(str::to_owned)
    }

    #[test]
    fn a_duration_is_rounded_down_to_two_digits() {
        let durations = [-5, 0, 9, 10, 99, 100, 109, 999, 1000, 123_456, i64::MAX];
        let rounded = durations.map(|duration| duration_of(bin_of(duration) as usize));
        assert_eq!(rounded, [0, 0, 9, 10, 99, 100, 100, 990, 1000, 120_000, 990_000_000_000]);
    }

    #[test]
    fn a_summary_gives_back_each_call() {
        let mut state = 7_u64;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 33) % below) as i64
        };
        for seconds in [1, 20_000] {
            let (mut builder, mut added, mut found) = (SummaryBuilder::default(), Vec::new(), Vec::new());
            for _ in 0..MAX_CALLS {
                let (tool, second) = (["a", "é"][random(2) as usize], 1_800_000_000 + random(seconds));
                let (duration, outcome) = (10_i64.pow(random(3) as u32), random(6) as u32);
                builder.add(labels(tool), [(second * 1000 + random(1000), duration, outcome)].into_iter());
                added.push((second, tool, duration, outcome));
            }
            let (bytes, last_second) = builder.finish();
            let summary = Summary::read(&bytes).unwrap();
            for group in &summary.groups {
                for entry in group.entries.iter().copied().map(Entry::read) {
                    let (second, tool) =
                        (group.start + i64::from(entry.second_of_hour), summary.names[group.labels[1]]);
                    found.extend(vec![(second, tool, duration_of(entry.bin), entry.outcome); entry.calls as usize]);
                }
            }
            added.sort_unstable();
            found.sort_unstable();
            assert_eq!((last_second, &found), (added.last().map(|call| call.0), &added));
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_read_within_bounds() {
        let mut builder = SummaryBuilder::default();
        builder.add(labels("a"), [(5000, 10, FAILED), (-1, 10, 0)].into_iter());
        let (bytes, _) = builder.finish();
        assert!(Summary::read(&bytes).is_some() && Summary::read(&bytes[..bytes.len() - 1]).is_none());
        for index in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[index] ^= 0x41;
            let Some(Summary { names, groups }) = Summary::read(&damaged) else { continue };
            assert!(groups.iter().flat_map(|group| group.labels).all(|index| index < names.len()));
        }
    }
}

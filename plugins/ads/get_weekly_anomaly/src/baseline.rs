//! What one metric usually does on a weekday, and how far a day strays from that.

/// How many earlier weeks a day is compared with, at most and at least.
pub const WEEKS: usize = 8;
pub const MIN_WEEKS: usize = 4;

/// The least spread on the square-root scale. Chance alone gives a count 0.5, and its median is uncertain too.
const MIN_SPREAD: f64 = 0.6;
/// Turns a median absolute deviation into the standard deviation of a normal distribution.
const MAD_TO_SIGMA: f64 = 1.4826;

/// The usual value for the day after `history`: the median of its weekday.
pub fn expected(history: &[f64]) -> f64 {
    median(weekday(history, 0))
}

/// How many standard deviations `value` lies from the usual value for the day after `history`.
///
/// Values are counts, or amounts in units of one event. Square roots give small counts an even spread. The spread is
/// taken over all weekdays, since eight values alone would make one ordinary day in twenty look strange.
pub fn z_score(history: &[f64], value: f64) -> f64 {
    let root = |count: f64| (count.max(0.0) + 0.375).sqrt();
    let roots: Vec<f64> = history.iter().copied().map(root).collect();
    let mut errors = Vec::new();
    // A weekday that never runs would only drag the spread towards zero.
    for offset in (0..7).filter(|&offset| median(weekday(history, offset)) > 0.0) {
        let days = weekday(&roots, offset);
        for (index, day) in days.iter().enumerate() {
            let others = median([&days[..index], &days[index + 1..]].concat());
            errors.push((day - others).abs() / others);
        }
    }
    let usual = expected(&roots);
    (root(value) - usual) / (MAD_TO_SIGMA * median(errors) * usual).max(MIN_SPREAD)
}

/// Every seventh value of `history`, for the weekday `offset` days after the day that follows it.
pub fn weekday(history: &[f64], offset: usize) -> Vec<f64> {
    history.iter().rev().skip(6 - offset).step_by(7).copied().collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

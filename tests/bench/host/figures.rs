//! Collects repeated measurements, and prints them as Markdown and as a chart.

use std::fmt::Write;

use crate::load::Sample;

/// By case and unit, in the order first measured.
#[derive(Default)]
pub struct Figures(Vec<(String, &'static str, Vec<f64>)>);

pub const RATE: &str = "calls/s";
pub const MEDIAN: &str = "median ms";
pub const P99: &str = "p99 ms";
pub const START: &str = "start ms";
pub const IDLE: &str = "idle MiB";

impl Figures {
    pub fn add(&mut self, case: &str, unit: &'static str, value: f64) {
        match self.0.iter_mut().find(|entry| entry.0 == case && entry.1 == unit) {
            Some((_, _, values)) => values.push(value),
            None => self.0.push((case.to_owned(), unit, vec![value])),
        }
    }

    pub fn add_sample(&mut self, case: &str, sample: &Sample) {
        eprintln!("{case}: {:.0} {RATE}", sample.rate);
        for (unit, value) in [(RATE, sample.rate), (MEDIAN, sample.median_ms), (P99, sample.p99_ms)] {
            self.add(case, unit, value);
        }
    }

    /// The median, and half the range as a share of it.
    fn summary(&self, case: &str, unit: &str) -> Option<(f64, f64)> {
        let mut values = self.0.iter().find(|entry| entry.0 == case && entry.1 == unit)?.2.clone();
        values.sort_by(f64::total_cmp);
        let median = values[values.len() / 2];
        Some((median, (values[values.len() - 1] - values[0]) / 2.0 / median))
    }

    pub fn median(&self, case: &str, unit: &str) -> Option<f64> {
        Some(self.summary(case, unit)?.0)
    }

    pub fn print_table(&self, units: &[&str]) {
        println!("\n| case | {} |\n|---|{}", units.join(" | "), "---:|".repeat(units.len()));
        for (case, ..) in self.0.iter().filter(|entry| entry.1 == units[0]) {
            let cell = |(median, spread): (f64, f64)| {
                format!("{median:.*} ±{:.0}%", if median < 20.0 { 2 } else { 0 }, spread * 100.0)
            };
            let cells = Vec::from_iter(units.iter().map(|unit| self.summary(case, unit).map(cell).unwrap_or_default()));
            println!("| {case} | {} |", cells.join(" | "));
        }
    }

    /// Bars of the rates of these cases, with Mortise's in colour. It reads on a light page and on a dark one.
    pub fn chart(&self, title: &str, cases: &[&str]) -> String {
        let mut bars = Vec::from_iter(
            cases.iter().filter_map(|case| Some((case.trim_start_matches("ping, "), self.median(case, RATE)?))),
        );
        bars.sort_by(|left, right| right.1.total_cmp(&left.1));
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 {}' font-family='sans-serif' font-size='14' fill='#7a828e' role='img'>\n\
             <title>{title}</title>\n<text y='18' font-weight='bold'>{title}</text>\n",
            40 + bars.len() * 30
        );
        for (index, (name, rate)) in bars.iter().enumerate() {
            let (top, width) = (34 + index * 30, rate / bars[0].1 * 440.0);
            let (line, colour) = (top + 16, if name.contains("Mortise") { "#d9822b" } else { "#a9b1bc" });
            let bar = format!("<rect x='210' y='{top}' width='{width:.0}' height='22' rx='3' fill='{colour}'/>");
            writeln!(svg, "<text x='200' y='{line}' text-anchor='end'>{name}</text>{bar}<text x='{:.0}' y='{line}'>{rate:.0}</text>", width + 218.0).unwrap();
        }
        svg + "</svg>\n"
    }
}

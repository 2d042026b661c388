//! Charts as inline SVG. Positions are percentages, so a chart fits its card with no script.

use maud::{Markup, html};

pub struct Chart {
    pub title: &'static str,
    /// The whole span in one figure, and a few words after it.
    pub figure: String,
    pub remark: String,
    pub shape: ChartKind,
    pub unit: fn(i64) -> String,
    pub series: Vec<Series>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChartKind {
    /// Bars, with the series stacked.
    Bars,
    Lines,
}

pub struct Series {
    pub name: &'static str,
    /// The stylesheet's class that gives the series its colour.
    pub colour: &'static str,
    /// A value for each step, or `None` for a step with no calls.
    pub values: Vec<Option<i64>>,
}

/// Turns a step, which may be a fraction, and a value into a position in the chart.
struct Scale {
    steps: usize,
    top: i64,
}

impl Chart {
    /// Draws the chart, with one label for each step.
    pub fn draw(&self, labels: &[String]) -> Markup {
        let height = |step: usize| {
            let values = self.series.iter().filter_map(|series| series.values[step]);
            if self.shape == ChartKind::Bars { values.sum() } else { values.max().unwrap_or(0) }
        };
        let scale = Scale { steps: labels.len(), top: round_up((0..labels.len()).map(height).max().unwrap_or(0)) };
        html! {
            section .card .chart aria-label=(self.title) {
                div .row .apart {
                    h2 { (self.title) }
                    @if self.series.len() > 1 {
                        ul .legend { @for series in &self.series { li .(series.colour) { (series.name) } } }
                    }
                }
                p { strong { (self.figure) } " " span .muted { (self.remark) } }
                div .plot {
                    div .values aria-hidden="true" {
                        span { ((self.unit)(scale.top)) } span { ((self.unit)(scale.top / 2)) } span { "0" }
                    }
                    svg role="list" aria-label={ (self.title) " over time" } {
                        @for level in ["0", "50%", "100%"] { line .rule x1="0" x2="100%" y1=(level) y2=(level) {} }
                        @match self.shape { ChartKind::Bars => (self.bars(&scale)), ChartKind::Lines => (self.lines(&scale)) }
                        @for (step, label) in labels.iter().enumerate() {
                            rect .step role="listitem" x=(scale.x(step as f64)) width=(scale.x(1.0)) height="100%" {
                                title { (label) (self.reading(step)) }
                            }
                        }
                    }
                    div .times aria-hidden="true" {
                        @for step in [0, labels.len() / 2, labels.len() - 1] { span { (labels[step]) } }
                    }
                }
            }
        }
    }

    fn bars(&self, scale: &Scale) -> Markup {
        html! {
            @for (index, series) in self.series.iter().enumerate() {
                @for (step, value) in series.points().filter(|(_, value)| *value > 0) {
                    @let below: i64 = self.series[..index].iter().filter_map(|lower| lower.values[step]).sum();
                    rect .bar .(series.colour) x=(scale.x(step as f64 + 0.15)) width=(scale.x(0.7))
                        y=(scale.y(below + value)) height=(share(value, scale.top)) rx="1.5" {}
                }
            }
        }
    }

    fn lines(&self, scale: &Scale) -> Markup {
        let middle = |step: usize| scale.x(step as f64 + 0.5);
        html! {
            @for series in self.series.iter().rev() {
                @for (step, value) in series.points() {
                    @if let Some(Some(next)) = series.values.get(step + 1) {
                        line .(series.colour) x1=(middle(step)) y1=(scale.y(value))
                            x2=(middle(step + 1)) y2=(scale.y(*next)) {}
                    }
                    circle .(series.colour) cx=(middle(step)) cy=(scale.y(value)) r="2" {}
                }
            }
        }
    }

    fn reading(&self, step: usize) -> String {
        let read = |series: &Series| Some(format!("\n{}: {}", series.name, (self.unit)(series.values[step]?)));
        self.series.iter().map(read).collect::<Option<String>>().unwrap_or_else(|| "\nNo calls".to_owned())
    }
}

impl Series {
    fn points(&self) -> impl Iterator<Item = (usize, i64)> {
        self.values.iter().enumerate().filter_map(|(step, value)| Some((step, (*value)?)))
    }
}

impl Scale {
    fn x(&self, step: f64) -> String {
        format!("{:.2}%", step * 100.0 / self.steps as f64)
    }

    fn y(&self, value: i64) -> String {
        share(self.top - value, self.top)
    }
}

/// A thin bar under a name.
pub fn meter(value: i64, most: i64) -> Markup {
    html! { svg .meter aria-hidden="true" { rect .accent width=(share(value, most)) height="100%" rx="1.5" {} } }
}

fn share(value: i64, whole: i64) -> String {
    format!("{:.2}%", value as f64 * 100.0 / whole as f64)
}

/// The top of an axis: a round number whose half is round too.
fn round_up(value: i64) -> i64 {
    let unit = 10_i64.pow(value.max(1).ilog10());
    [1, 2, 4, 6, 8, 10].into_iter().map(|times| times * unit).find(|top| *top >= value.max(2)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_axis_ends_on_a_round_number() {
        assert_eq!([0, 1, 3, 9, 10, 11, 4100].map(super::round_up), [2, 2, 4, 10, 10, 20, 6000]);
    }
}

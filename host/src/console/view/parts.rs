//! Small pieces that several pages share.

use maud::{Markup, html};

use super::format::{plain, sentence};

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

/// A path with a query, less its empty values.
pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    let filled = query.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span .badge .(tone.class()) { (plain(text)) } }
}

pub fn notice(tone: Tone, text: &str) -> Markup {
    html! { p .notice .(tone.class()) role=(if tone == Tone::Bad { "alert" } else { "status" }) { (sentence(text)) } }
}

pub fn refusal(cause: &anyhow::Error) -> Markup {
    notice(Tone::Bad, &format!("{cause:#}"))
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section .card aria-label=(title) { header { h2 { (title) } } (body) } }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div .empty { h2 { (title) } p .muted { (advice) } } }
}

/// The form sends it under its label, in lower case.
pub fn text_field(label: &str, value: &str, hint: &str) -> Markup {
    html! { label .field { span { (label) } input name=(label.to_lowercase()) value=(value) placeholder=(hint); } }
}

/// One line to copy.
pub fn command(text: &str) -> Markup {
    html! { div .command { code { (plain(text)) } button .small type="button" data-copy { "Copy" } } }
}

/// The script says here whether its stream of changes is open.
pub fn stream_state() -> Markup {
    html! { span #stream .badge .warn role="status" { "Not connected" } }
}

/// A heading that starts with `>` is set to the right, over numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    if rows.0.is_empty() {
        return html! { p .padded .muted { "None." } };
    }
    html! {
        div .scroll tabindex="0" {
            table {
                thead { tr { @for heading in headings {
                    th .number[heading.starts_with('>')] scope="col" { (heading.strip_prefix('>').unwrap_or(heading)) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

//! Small pieces that several pages share.

use admin::{AdminError, Remedy};
use maud::{Markup, html};

use super::format::{plain, sentence};
use crate::console::commands::for_this_home;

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

/// An error, with a link to where it can be mended. A remedy that is a choice in a form is shown by that form.
pub fn refusal(cause: &anyhow::Error) -> Markup {
    let link = match AdminError::of(cause).and_then(AdminError::remedy) {
        Some(Remedy::AddTenant(_) | Remedy::SeeKeys) => Some(("/tenants".to_owned(), "See the tenants and their keys")),
        Some(Remedy::SeeConnections(tenant)) => Some((format!("/tenants/{tenant}"), "See the tenant's connections")),
        Some(Remedy::SeePlugins | Remedy::SeePlugin(_) | Remedy::AllowUnmatched) => {
            Some(("/plugins".to_owned(), "See the plugins"))
        }
        _ => None,
    };
    html! {
        p .notice .bad role="alert" {
            (sentence(&format!("{cause:#}")))
            @if let Some((address, text)) = link { " " a href=(address) { (text) } }
        }
    }
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section .card aria-label=(title) { header { h2 { (title) } } (body) } }
}

pub fn empty(title: &str, advice: Markup) -> Markup {
    html! { div .empty { h2 { (title) } p .muted { (advice) } } }
}

/// A labelled text input. Its name in the form is the label in lower case.
pub fn text_field(label: &str, value: &str, hint: &str) -> Markup {
    html! { label .field { span { (label) } input name=(label.to_lowercase()) value=(value) placeholder=(hint); } }
}

/// A command to copy, which acts on this host's home.
pub fn command(text: &str) -> Markup {
    copyable(&for_this_home(text))
}

/// Text to copy, on one line.
pub fn copyable(text: &str) -> Markup {
    html! { div .command { code { (plain(text)) } button .small type="button" data-copy { "Copy" } } }
}

/// The place where the page's script says whether its stream of changes is open.
pub fn stream_state() -> Markup {
    html! { span #stream .badge .warn role="status" { "Not connected" } }
}

//! What only an upstream server has: how calls to it last went, and what it has changed behind its pin.

use admin::upstreams::LastCall;
use jiff::Timestamp;
use maud::{Markup, html};
use model::Role;
use runtime::catalog::Plugin;
use runtime::drift::{Change, Difference, Drift, FieldChange};

use crate::console::view::format::{count, plain, sentence, time, visible};
use crate::console::view::{Tone, badge, card, command, table};

/// The most tenants whose last calls are listed.
const MAX_CALLS: usize = 50;
/// The most differences that are shown. Tenants that found the same one share it.
const MAX_DIFFERENCES: usize = 5;
/// The most tools and prompts of one difference that are shown.
const MAX_ENTRIES: usize = 100;

/// Only an admin reads a failure's message, since a server may repeat a call's arguments in it.
pub fn last_calls(calls: &[LastCall], role: Role) -> Markup {
    let rows = html! {
        @for call in calls.iter().take(MAX_CALLS) {
            tr {
                th scope="row" { (call.tenant) }
                td { (time(Timestamp::try_from(call.time).unwrap_or_default())) }
                td .wide {
                    @match &call.failure {
                        Some(failure) => {
                            (badge(Tone::Bad, failure.shown_code()))
                            @if role == Role::Admin { " " (sentence(&failure.message)) }
                        }
                        None => (badge(Tone::Good, "answered")),
                    }
                }
            }
        }
    };
    let body = html! {
        @if calls.is_empty() {
            p .padded .muted { "Not known, since this host has not called it yet. Its tools are listed from its file." }
        } @else {
            (table(&["Tenant", "Last call", "Outcome"], rows))
        }
        (more(calls.len(), MAX_CALLS, "tenants"))
    };
    card("State of the server", body)
}

pub fn changes(plugin: &Plugin) -> Markup {
    let mut groups: Vec<Vec<&Drift>> = Vec::new();
    for drift in &plugin.drifts {
        match groups.iter_mut().find(|group| group[0].difference == drift.difference) {
            Some(group) => group.push(drift),
            None => groups.push(vec![drift]),
        }
    }
    let body = html! {
        @for group in groups.iter().take(MAX_DIFFERENCES) {
            div .difference {
                p {
                    "Found for " (plain(&Vec::from_iter(group.iter().map(|drift| finder(drift))).join(", ")))
                    ". To see every word, and approve it:"
                }
                (command(&group[0].review_command()))
                (entries(&group[0].difference))
            }
        }
        (more(groups.len(), MAX_DIFFERENCES, "differences"))
    };
    html! { @if !groups.is_empty() { (card("Changed on the server", body)) } }
}

fn finder(drift: &Drift) -> String {
    match &drift.connection {
        Some(connection) => format!("{} ({connection})", drift.tenant_name),
        None => drift.tenant_name.to_string(),
    }
}

/// Those that changed come first, since only they hide new words under an approved name.
fn entries(difference: &Difference) -> Markup {
    let lists = [("tool", &difference.tools), ("prompt", &difference.prompts)];
    let mut all = Vec::from_iter(
        lists
            .into_iter()
            .flat_map(|(kind, list)| list.iter().map(move |(name, change)| (format!("{kind} {name}"), *change))),
    );
    all.sort_by_key(|(_, change)| *change as u8);
    html! {
        @for (name, change) in all.iter().take(MAX_ENTRIES) {
            div .entry {
                p {
                    b { (plain(name)) } " "
                    (badge(Tone::Warn, match change { Change::Changed => "changed", Change::New => "new", Change::Gone => "gone" }))
                }
                @match difference.fields.get(name) {
                    Some(fields) => { @for field in fields { (side_by_side(field)) } }
                    None => { @if *change != Change::Gone { small { "The command shows its words." } } }
                }
            }
        }
        (more(all.len(), MAX_ENTRIES, "tools and prompts"))
    }
}

fn side_by_side(FieldChange { field, approved, listed }: &FieldChange) -> Markup {
    let [old, new] = [approved, listed].map(|text| text.as_deref().map(visible));
    let side = |title: &str, own: &Option<String>, other: &Option<String>| {
        html! {
            div {
                h3 { (plain(field)) ", " (title) }
                @match own {
                    Some(own) => {
                        @let (start, middle, end) = around_difference(own, other.as_deref().unwrap_or_default());
                        pre { (start) @if !middle.is_empty() { mark { (middle) } } (end) }
                    }
                    None => p .muted { "None." },
                }
            }
        }
    };
    html! { div .sides { (side("as approved", &old, &new)) (side("as listed now", &new, &old)) } }
}

/// Parts a text into the start that it shares with the other, what follows, and the end that they share.
fn around_difference<'a>(own: &'a str, other: &str) -> (&'a str, &'a str, &'a str) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(own, other)| own == other).map(|(own, _)| own.len_utf8()).sum()
    }
    let (start, rest) = own.split_at(shared(own.chars().zip(other.chars())));
    let (middle, end) = rest.split_at(rest.len() - shared(rest.chars().rev().zip(other[start.len()..].chars().rev())));
    (start, middle, end)
}

fn more(total: usize, shown: usize, things: &str) -> Markup {
    html! { @if total > shown { p .padded .muted { (count((total - shown) as i64)) " more " (things) " are not shown." } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_is_set_apart() {
        assert_eq!(around_difference("Adds é and è.", "Adds ê or è."), ("Adds ", "é and", " è."));
        assert_eq!(around_difference("aa", "aaa"), ("aa", "", ""));
        assert_eq!(around_difference("aaa", "aa"), ("aa", "a", ""));
        assert_eq!(around_difference("new", ""), ("", "new", ""));
    }
}

//! A plugin's kind and state in words, as the list and its own page both give them.

use std::collections::BTreeSet;

use admin::plugins::PluginKind;
use admin::upstreams::LastCall;
use maud::{Markup, html};
use runtime::catalog::{PluginState, Status};

use crate::console::view::{Tone, badge};

/// How many tenants a warning names.
const NAMED_TENANTS: usize = 5;

pub fn kind(status: &Status) -> String {
    let asks = status.serving.as_ref().map(|plugin| &plugin.manifest().permissions);
    match PluginKind::of(status) {
        PluginKind::Component if status.serving.iter().any(|plugin| plugin.manifest().driver) => "driver".to_owned(),
        PluginKind::Component => "component".to_owned(),
        PluginKind::Document { driver } => format!("{driver} document"),
        PluginKind::Upstream => match asks.map(|asks| asks.commands.is_empty()) {
            Some(true) => "upstream over HTTP".to_owned(),
            Some(false) => "upstream as a child".to_owned(),
            None => "upstream".to_owned(),
        },
    }
}

/// The state that `plugin list` gives, and then whatever qualifies it. It is green only if nothing does.
pub fn badges(status: &Status, last_calls: &[LastCall]) -> Markup {
    let offered = status.offered();
    let qualifiers = [
        (status.offered_earlier().is_some(), "earlier version serves"),
        (offered.is_some_and(|plugin| !plugin.lacks.is_empty() && !plugin.lacks_all), "partly granted"),
        (offered.is_some_and(|plugin| !plugin.drifts.is_empty()), "server changed"),
        (last_calls.iter().any(|call| call.failure.is_some()), "last call failed"),
    ];
    let qualifiers = Vec::from_iter(qualifiers.into_iter().filter_map(|(holds, words)| holds.then_some(words)));
    let tone = match status.state {
        PluginState::Ready if qualifiers.is_empty() => Tone::Good,
        PluginState::Ready | PluginState::Loading => Tone::Plain,
        PluginState::NotGranted | PluginState::AwaitingGrant => Tone::Warn,
        PluginState::Failed => Tone::Bad,
    };
    html! { (badge(tone, &status.state.to_string())) @for words in qualifiers { " " (badge(Tone::Warn, words)) } }
}

/// What the operator should act on. What can be many, such as withheld tools, is summed up.
pub fn warnings(status: &Status, last_calls: &[LastCall]) -> Vec<String> {
    let mut warnings = Vec::from_iter(status.problem.iter().cloned().chain(status.complaints_about_grant()));
    let drifts = status.offered().into_iter().flat_map(|plugin| &plugin.drifts);
    warnings.extend(in_words(drifts.map(|drift| &*drift.tenant_name)).map(|tenants| {
        format!("Its server no longer lists what was approved, so what differs is withheld from {tenants}.")
    }));
    let failed = last_calls.iter().filter(|call| call.failure.is_some());
    warnings.extend(
        in_words(failed.map(|call| &*call.tenant))
            .map(|tenants| format!("The last call to its server failed for {tenants}.")),
    );
    match &Vec::from_iter(status.notes.iter().filter(|note| note.withheld))[..] {
        [] => {}
        [note] => warnings.push(format!("{} is withheld: {}", note.about, note.text)),
        many => warnings.push(format!("{} of its parts are withheld. Each is listed with the reason.", many.len())),
    }
    warnings
}

/// Says what clients get, if that is not what the file holds.
pub fn what_serves(status: &Status) -> Option<String> {
    if status.offered().is_none() {
        return Some("Nothing of it is served.".to_owned());
    }
    let version = &status.offered_earlier()?.manifest().version;
    let version = if version.is_empty() { String::new() } else { format!(", {version},") };
    let until = if status.state == PluginState::Loading {
        "the new one is compiled"
    } else {
        "this is mended or the host restarts"
    };
    Some(format!(
        "The version that was loaded before{version} still serves, until {until}. This page describes that one."
    ))
}

/// A message in its parts, if it has the form `CAUSE. ADVICE: COMMAND`. Otherwise all of it is the cause.
pub fn split_command(message: &str) -> (&str, Option<(&str, &str)>) {
    let split = || {
        let command = message.find(": mortise ")? + 2;
        let advice = message[..command].rfind(". ")? + 2;
        let parts = (message[..advice].trim_end(), Some((&message[advice..command], &message[command..])));
        (!message[command..].contains(". ")).then_some(parts)
    };
    split().unwrap_or((message, None))
}

fn in_words<'a>(tenants: impl Iterator<Item = &'a str>) -> Option<String> {
    let tenants = Vec::from_iter(BTreeSet::from_iter(tenants));
    let (named, others) = tenants.split_at(tenants.len().min(NAMED_TENANTS));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!named.is_empty()).then(|| named.join(", ") + &more)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_ends_a_message_is_set_apart() {
        let advice = Some(("If you trust it: ", "mortise plugin grant a"));
        assert_eq!(
            split_command("It fails. Badly. If you trust it: mortise plugin grant a"),
            ("It fails. Badly.", advice)
        );
        for whole in ["It fails.", "It fails. See: mortise plugin list. Or wait", "See: mortise plugin list"] {
            assert_eq!(split_command(whole), (whole, None));
        }
    }
}

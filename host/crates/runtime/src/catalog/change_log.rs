//! Tells the operator what became of each file that changed.

use model::printable;
use std::collections::HashMap;

use super::Snapshot;

pub fn log_changes(before: &Snapshot, after: &Snapshot) {
    let known: HashMap<_, _> = before.statuses.iter().map(|status| (&status.name, status.complaints())).collect();
    for status in &after.statuses {
        let is_new = |complaint: &String| known.get(&status.name).is_none_or(|known| !known.contains(complaint));
        for complaint in status.complaints().into_iter().filter(is_new) {
            tracing::warn!("{}", printable(&format!("{}: {complaint}", status.file.display())));
        }
    }
    if !before.is_complete {
        if after.is_complete {
            tracing::info!("{} plugins offer {} tools", after.plugins.len(), after.tools.len());
        }
        return;
    }
    for (name, plugin) in &after.plugins {
        match before.plugins.get(name) {
            Some(old) if old.version.digest == plugin.version.digest && old.grant == plugin.grant => {}
            Some(old) if old.version.digest == plugin.version.digest => {
                tracing::info!("The grant of {name} has changed")
            }
            _ => tracing::info!("Loaded {name}, {}", plugin.version.digest),
        }
    }
    before
        .plugins
        .keys()
        .filter(|name| !after.plugins.contains_key(*name))
        .for_each(|name| tracing::info!("Unloaded {name}"));
}

//! `plugins/NAME.toml`: what the operator says about a plugin.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Digest, Granted, LimitOverrides, Manifest, Scope, repair_name};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GrantFile {
    /// The one file that `allow` is for. Without it, any file of this name.
    pub digest: Option<Digest>,
    /// Globs over the tools that wait for a person's yes.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_approval: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow: Granted,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: LimitOverrides,
    /// The name to list a tool or a prompt under, by the name that the plugin gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub aliases: BTreeMap<String, String>,
    /// How long a report stays cached, by its tool's name.
    #[serde(skip_serializing_if = "is_default")]
    pub ttl: BTreeMap<String, humantime_serde::Serde<Duration>>,
}

impl GrantFile {
    pub fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|mut error| {
            // The message quotes the line at fault, however long.
            if text.lines().any(|line| line.len() > 1000) {
                error.set_input(None);
            }
            error.into()
        })
    }

    /// The name that the operator wants a tool or a prompt to have, before it is repaired.
    pub fn name_for<'a>(&'a self, declared: &'a str) -> &'a str {
        self.aliases.get(declared).map_or(declared, |alias| alias.trim())
    }

    /// Widens this grant to all that the manifest asks for, bar the folders, whose paths only the operator knows.
    pub fn with_all_asked(mut self, manifest: &Manifest) -> Self {
        self.allow.extend(manifest.permissions.list());
        Self { limits: self.limits.or(manifest.limits), ..self }
    }

    /// Whether the permissions are for the file with this digest.
    pub fn covers(&self, digest: &Digest) -> bool {
        self.digest.as_ref().is_none_or(|pinned| pinned == digest)
    }

    /// The two names by which a grant file may refer to a tool: its own, and the one that it is listed under.
    pub fn names_of(&self, declared: &str) -> [String; 2] {
        [declared.to_owned(), repair_name(self.name_for(declared))]
    }

    /// The `needs_approval` globs that match none of this manifest's tools. Each may be a misspelt restriction.
    pub fn unmatched_approvals(&self, manifest: &Manifest) -> Vec<String> {
        let names = Vec::from_iter(manifest.tools.iter().flat_map(|tool| self.names_of(&tool.name)));
        Scope::from(self.needs_approval.clone()).unmatched(&names)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_approval_glob_must_match_a_declared_name_or_an_alias() {
        let manifest =
            json!({ "tools": [{ "name": "mail.send", "inputSchema": {} }, { "name": "drop", "inputSchema": {} }] });
        let manifest: Manifest = serde_json::from_value(manifest).unwrap();
        for (glob, matches) in [
            ("*", true),
            ("mail.*", true),
            ("mail_send", true),
            ("erase", true),
            ("drop", true),
            ("Drop", false),
            ("sned*", false),
        ] {
            let grant = GrantFile::parse(&format!("needs_approval = ['{glob}']\naliases.drop = 'erase'")).unwrap();
            assert_eq!(grant.unmatched_approvals(&manifest).is_empty(), matches, "{glob}");
        }
    }
}

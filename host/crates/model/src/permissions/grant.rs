//! `plugins/NAME.toml`: what the operator says about a plugin.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{Digest, Granted, LimitOverrides, Manifest};

/// What a document's driver is told besides the document, such as a `base_url`.
pub type DriverOptions = BTreeMap<String, String>;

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
    /// Globs over the tools to serve. Without any, all are served.
    #[serde(skip_serializing_if = "is_default")]
    pub only: Vec<String>,
    /// Whether to serve only the tools that say that they change nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// Whether each user calls with a connection of their own, and never with the tenant's.
    #[serde(skip_serializing_if = "is_default")]
    pub personal: bool,
    /// Globs over the tools that are listed even for a caller who searches.
    #[serde(skip_serializing_if = "is_default")]
    pub always_listed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub options: DriverOptions,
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

    /// Widens this grant to all that the manifest asks for, bar the folders, whose paths only the operator knows.
    /// A read-only grant stays with the safe methods.
    pub fn with_all_asked(mut self, manifest: &Manifest) -> Self {
        self.allow.extend(manifest.permissions.list());
        if self.read_only {
            self.allow.narrow_to_reading();
        }
        Self { limits: self.limits.or(manifest.limits), ..self }
    }

    /// Whether the permissions are for the file with this digest.
    pub fn covers(&self, digest: &Digest) -> bool {
        self.digest.as_ref().is_none_or(|pinned| pinned == digest)
    }
}

//! `plugins/NAME.toml`: what the operator says about a plugin.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Access, AddressRange, CommandPattern, Manifest, OriginPattern, Permissions};
use crate::config::{Digest, LimitOverrides, Name};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Granted {
    #[serde(skip_serializing_if = "is_default")]
    pub http: Vec<OriginPattern>,
    /// Addresses that are not public, which the origins in `http` may lead to.
    #[serde(skip_serializing_if = "is_default")]
    pub addresses: Vec<AddressRange>,
    #[serde(skip_serializing_if = "is_default")]
    pub datasets: Vec<String>,
    pub workspace: Option<Access>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub commands: Vec<CommandPattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub commands_for: Callers,
    #[serde(skip_serializing_if = "is_default")]
    pub approval: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub folders: BTreeMap<Name, FolderGrant>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Callers {
    /// Those on stdio and the command line.
    #[default]
    Local,
    All,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FolderGrant {
    pub path: PathBuf,
    pub access: Access,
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

    /// This grant, widened to all that the manifest asks for, bar the folders, whose paths only the operator knows.
    pub fn with_all_asked(mut self, manifest: &Manifest) -> Self {
        let asked = manifest.permissions.clone();
        self.allow.add(Granted {
            http: asked.http,
            datasets: asked.datasets,
            workspace: asked.workspace,
            env: asked.env,
            commands: asked.commands,
            approval: asked.approval,
            ..Granted::default()
        });
        let (set, asked) = (self.limits, manifest.limits);
        self.limits = LimitOverrides {
            timeout: set.timeout.or(asked.timeout),
            memory: set.memory.or(asked.memory),
            output: set.output.or(asked.output),
            response: set.response.or(asked.response),
            logs: set.logs.or(asked.logs),
            requests: set.requests.or(asked.requests),
            handles: set.handles.or(asked.handles),
        };
        self
    }

    pub fn covers(&self, digest: &Digest) -> bool {
        self.digest.as_ref().is_none_or(|pinned| pinned == digest)
    }
}

impl Granted {
    pub fn add(&mut self, more: Self) {
        fn extend<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !list.contains(&item) {
                    list.push(item);
                }
            }
        }
        extend(&mut self.http, more.http);
        extend(&mut self.addresses, more.addresses);
        extend(&mut self.datasets, more.datasets);
        extend(&mut self.env, more.env);
        extend(&mut self.commands, more.commands);
        self.folders.extend(more.folders);
        self.workspace = self.workspace.max(more.workspace);
        self.approval |= more.approval;
        if more.commands_for == Callers::All {
            self.commands_for = Callers::All;
        }
    }

    pub fn remove(&mut self, less: &Self) {
        self.http.retain(|item| !less.http.contains(item));
        self.addresses.retain(|item| !less.addresses.contains(item));
        self.datasets.retain(|item| !less.datasets.contains(item));
        self.env.retain(|item| !less.env.contains(item));
        self.commands.retain(|item| !less.commands.contains(item));
        self.folders.retain(|name, _| !less.folders.contains_key(name));
        self.workspace = match less.workspace {
            Some(Access::Write) => self.workspace.min(Some(Access::Read)),
            Some(Access::Read) => None,
            None => self.workspace,
        };
        self.approval &= !less.approval;
        if less.commands_for == Callers::All {
            self.commands_for = Callers::Local;
        }
    }

    /// Takes away whatever `other` does not have too.
    pub fn keep_only(&mut self, other: &Self) {
        self.http.retain(|item| other.http.contains(item));
        self.addresses.retain(|item| other.addresses.contains(item));
        self.datasets.retain(|item| other.datasets.contains(item));
        self.env.retain(|item| other.env.contains(item));
        self.commands.retain(|item| other.commands.contains(item));
        self.folders.retain(|name, folder| {
            let same = other.folders.get(name).filter(|other| other.path == folder.path);
            same.inspect(|other| folder.access = folder.access.min(other.access)).is_some()
        });
        self.workspace = self.workspace.min(other.workspace);
        self.approval &= other.approval;
        if other.commands_for == Callers::Local {
            self.commands_for = Callers::Local;
        }
    }

    /// One phrase for each permission, worded as [`Permissions::phrases`] does.
    pub fn phrases(&self) -> Vec<String> {
        let Self { http, datasets, workspace, env, commands, approval, .. } = self.clone();
        let folders = self.folders.iter().map(|(name, folder)| (name.clone(), folder.access)).collect();
        let mut phrases = Permissions { http, datasets, workspace, folders, env, commands, approval }.phrases();
        phrases.extend(self.addresses.iter().map(|range| format!("reach the private address {range}")));
        phrases.extend((self.commands_for == Callers::All).then(|| "run commands for remote callers too".to_owned()));
        phrases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example() -> GrantFile {
        let mut blocks = include_str!("../../../docs/plugins.md").split("```");
        GrantFile::parse(blocks.find(|block| block.starts_with("toml\ndigest")).unwrap().trim_start_matches("toml"))
            .unwrap()
    }

    #[test]
    fn keeping_only_what_another_grant_has_never_adds_a_permission() {
        let mut whole = example().allow;
        whole.commands_for = Callers::All;
        let kept = |mut own: Granted, other: &Granted| {
            own.keep_only(other);
            own
        };
        assert_eq!(kept(whole.clone(), &whole), whole);
        assert_eq!(kept(whole.clone(), &Granted::default()), Granted::default());
        assert_eq!(kept(Granted::default(), &whole), Granted::default());

        let folder = |text: &str| GrantFile::parse(&format!("allow.folders.drafts = {{ {text} }}")).unwrap().allow;
        let read_only = folder("path = '/srv/drafts', access = 'read'");
        assert_eq!(kept(whole.clone(), &read_only), read_only);
        assert_eq!(kept(whole, &folder("path = '/elsewhere', access = 'write'")), Granted::default());
    }
}

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{Code, Note, Offers};
use crate::config::{Failure, LimitOverrides, Limits, Name, Scope};
use crate::manifest::{GrantFile, Granted, Manifest, Permissions, Policy, repair_name};
use crate::sandbox::Program;

/// A version of a plugin that serves, with what it was granted.
pub struct Plugin {
    pub name: Name,
    pub code: Arc<Code>,
    pub offers: Arc<Offers>,
    pub grant: Option<GrantFile>,
    /// Whether the grant file's permissions apply. Its restrictions always do.
    pub is_granted: bool,
    pub policy: Policy,
    pub limits: Limits,
    pub needs_approval: Scope,
}

/// What became of one file in the plugins directory.
#[derive(Clone)]
pub struct Status {
    pub name: String,
    pub file: PathBuf,
    pub grant_file: PathBuf,
    /// False for a file that a command only tries.
    pub is_installed: bool,
    pub state: State,
    /// Why the file on disk is not the one that serves, or serves without its grant.
    pub problem: Option<String>,
    /// It may be an earlier version than the file.
    pub serving: Option<Arc<Plugin>>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Ready,
    Loading,
    #[serde(rename = "awaiting grant")]
    AwaitingGrant,
    Failed,
}

impl std::fmt::Display for State {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl Status {
    /// What the operator should act on.
    pub fn complaints(&self) -> Vec<String> {
        let withheld = self
            .notes
            .iter()
            .filter(|note| note.withheld)
            .map(|note| format!("{} is withheld: {}", note.about, note.text));
        let is_ungranted =
            |plugin: &&Arc<Plugin>| plugin.grant.is_none() && plugin.manifest().permissions != Permissions::default();
        let ungranted = self.serving.as_ref().filter(is_ungranted).map(|plugin| &plugin.name).map(|name| {
            let fix = match self.is_installed {
                true => format!("mortise plugin grant {name}"),
                false => format!("put them under [allow] in {}", self.grant_file.display()),
            };
            format!("it has none of the permissions that it asks for. If you trust it: {fix}")
        });
        let idle = self.serving.iter().flat_map(|plugin| plugin.idle_entries());
        self.problem.iter().cloned().chain(withheld).chain(ungranted).chain(idle).collect()
    }
}

impl Plugin {
    pub(super) fn new(
        name: Name,
        (code, offers): (Arc<Code>, Arc<Offers>),
        grant: Option<GrantFile>,
        is_granted: bool,
        defaults: Limits,
        grant_beside: Option<&Path>,
    ) -> Self {
        let limits = defaults.with(&grant.as_ref().map_or_else(LimitOverrides::default, |grant| grant.limits));
        let allowed = grant.as_ref().filter(|_| is_granted).map_or_else(Granted::default, |grant| grant.allow.clone());
        Self {
            policy: Policy::new(name.clone(), offers.manifest.clone(), allowed).with_grant_beside(grant_beside),
            limits: if is_granted { limits } else { limits.least(defaults) },
            needs_approval: grant.iter().flat_map(|grant| grant.needs_approval.clone()).collect::<Vec<_>>().into(),
            name,
            code,
            offers,
            grant,
            is_granted,
        }
    }

    pub fn manifest(&self) -> &Manifest {
        &self.offers.manifest
    }

    pub async fn program(&self) -> Result<Arc<Program>, Failure> {
        self.code.program().await.map_err(|cause| {
            let message = format!("The plugin {0} cannot be loaded. See why: mortise plugin check {0}", self.name);
            Failure { for_operator: Some(cause), ..Failure::new("plugin_error", message) }
        })
    }

    /// A complaint for each entry of the grant file that names nothing of this plugin's, and so has no effect.
    fn idle_entries(&self) -> Vec<String> {
        let Some(grant) = &self.grant else { return Vec::new() };
        let Manifest { tools, prompts, .. } = self.manifest();
        let names = |declared: &String| [declared.clone(), repair_name(grant.name_for(declared))];
        let globs = grant.needs_approval.iter().filter(|glob| {
            let scope = Scope::from(vec![(*glob).clone()]);
            !tools.iter().flat_map(|tool| names(&tool.name)).any(|name| scope.allows(&name))
        });
        let aliases = grant.aliases.keys().filter(|key| {
            tools.iter().all(|tool| tool.name != **key) && prompts.iter().all(|prompt| prompt.name != **key)
        });
        let ttls = grant
            .ttl
            .keys()
            .filter(|key| !tools.iter().any(|tool| tool.report.is_some() && names(&tool.name).contains(key)));
        let idle = |entry: &String, table: &str, kinds: &str| {
            format!("{entry:?} in its grant's `{table}` matches none of its {kinds}. Correct it, or remove it")
        };
        let globs = globs.map(|glob| idle(glob, "needs_approval", "tools"));
        let aliases = aliases.map(|key| idle(key, "aliases", "tools or prompts"));
        globs.chain(aliases).chain(ttls.map(|key| idle(key, "ttl", "reports"))).collect()
    }
}

//! A plugin that serves, and what became of each file in the plugins directory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use model::{
    Access, Code, Failure, GrantFile, Granted, LimitOverrides, Limits, Manifest, Name, Permission, Policy, Report,
    RequestPattern, TenantId,
};
use serde::Serialize;

use super::{Described, Naming, Note, Offers, ToolOffer, Version};
use crate::Executor;
use crate::drift::Drift;

static NO_GRANT: LazyLock<GrantFile> = LazyLock::new(GrantFile::default);

/// A version of a plugin that serves, with what it was granted.
pub struct Plugin {
    pub name: Name,
    pub version: Arc<Version>,
    pub offers: Arc<Offers>,
    /// Those of its tools that the grant file keeps.
    pub tools: Vec<Arc<ToolOffer>>,
    pub grant: Option<GrantFile>,
    /// Whether the grant file's permissions apply. Its restrictions always do.
    pub is_granted: bool,
    pub policy: Policy,
    /// What the tools that it serves ask for, and the grant does not wholly allow.
    pub lacks: Vec<Permission>,
    /// Whether they ask for something, and the grant allows no part of it.
    pub lacks_all: bool,
    pub limits: Limits,
    /// The declared names of the tools that wait for the operator's yes.
    pub needs_approval: BTreeSet<String>,
    /// What it asks for and lacks, and what it has beyond that.
    pub grant_differences: Vec<String>,
    /// False for a file that a command only tries.
    pub is_installed: bool,
    /// For an upstream server: how it has been found to differ from this version.
    pub drifts: Vec<Drift>,
    /// The listed names that each tenant does not see because of that.
    pub withheld: BTreeMap<TenantId, BTreeSet<String>>,
}

/// What became of one file in the plugins directory.
#[derive(Clone)]
pub struct Status {
    pub name: String,
    pub file: PathBuf,
    pub grant_file: PathBuf,
    /// False for a file that a command only tries.
    pub is_installed: bool,
    /// For a document, the plugin that reads and runs it.
    pub driver: Option<Name>,
    pub state: PluginState,
    /// Whether the fault is in the plugin's own file. A host that has loaded an earlier version then serves that.
    pub has_broken_file: bool,
    /// Why the file on disk is not the one that serves, or serves without its grant.
    pub problem: Option<String>,
    /// The file as it is now, if it could be read and described.
    pub on_disk: Option<Described>,
    /// What serves, which may be an earlier version than the file. A file that awaits its grant is here for the operator to
    /// look at, and offers nothing.
    pub serving: Option<Arc<Plugin>>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PluginState {
    Ready,
    /// It serves, with none of the permissions that it asks for.
    #[serde(rename = "not granted")]
    NotGranted,
    Loading,
    #[serde(rename = "awaiting grant")]
    AwaitingGrant,
    Failed,
}

impl std::fmt::Display for PluginState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl Status {
    /// The version that clients are offered, if there is one.
    pub fn offered(&self) -> Option<&Arc<Plugin>> {
        self.serving.as_ref().filter(|plugin| plugin.is_offered())
    }

    /// The same, if that is an earlier version than the file holds.
    pub fn offered_earlier(&self) -> Option<&Arc<Plugin>> {
        let on_disk = self.on_disk.as_ref().map(|file| &file.version.identity);
        self.offered().filter(|plugin| on_disk != Some(&plugin.version.identity))
    }

    /// What the operator should act on.
    pub fn complaints(&self) -> Vec<String> {
        let withheld = self
            .notes
            .iter()
            .filter(|note| note.withheld)
            .map(|note| format!("{} is withheld: {}", note.about, note.text));
        let drifts = self.serving.iter().flat_map(|plugin| &plugin.drifts).map(Drift::complaint);
        self.problem.iter().cloned().chain(drifts).chain(withheld).chain(self.complaints_about_grant()).collect()
    }

    /// Those of the complaints that are about a grant which is missing, empty or partly without effect.
    pub fn complaints_about_grant(&self) -> Vec<String> {
        let ungranted = self.offered().filter(|plugin| plugin.lacks_all).map(|plugin| {
            let fix = match self.is_installed {
                true => format!("mortise plugin grant {}", plugin.name),
                false => format!("put them under [allow] in {}", self.grant_file.display()),
            };
            format!("it has none of the permissions that it asks for. If you trust it: {fix}")
        });
        ungranted.into_iter().chain(self.serving.iter().flat_map(|plugin| plugin.idle_entries())).collect()
    }
}

impl Plugin {
    /// Whether its tools take an account only to choose a folder's part, since nothing else gives their calls one.
    pub fn takes_account_for_folders(&self) -> bool {
        self.manifest().connection.is_none()
            && self.offers.account_reports.is_empty()
            && self.policy.splits_by_account()
    }

    /// `grant_beside` is the grant file of a plugin that is only tried.
    pub(crate) fn new(
        name: Name,
        Described { version, offers }: Described,
        grant: Option<GrantFile>,
        is_granted: bool,
        defaults: Limits,
        grant_beside: Option<&Path>,
    ) -> Self {
        let manifest = &offers.manifest;
        let limits = defaults.with(&grant.as_ref().map_or_else(LimitOverrides::default, |grant| grant.limits));
        let mut allowed =
            grant.as_ref().filter(|_| is_granted).map_or_else(Granted::default, |grant| grant.allow.clone());
        if grant.as_ref().is_some_and(|grant| grant.read_only) {
            allowed.narrow_to_reading();
        }
        let [asked, held] = [manifest.permissions.phrases(), allowed.phrases()].map(BTreeSet::from_iter);
        let naming = Naming { offers: &offers, grant: grant.as_ref().unwrap_or(&NO_GRANT) };
        let needs_approval = manifest.tools.iter().filter(|tool| naming.means(&naming.grant.needs_approval, tool));
        let policy = Policy::new(name.clone(), manifest, allowed).with_grant_beside(grant_beside);
        let mut needed = naming.needed_permissions();
        if naming.grant.read_only {
            needed.http = needed.http.into_iter().map(RequestPattern::for_reading).collect();
            needed.sql = needed.sql.min(Some(Access::Read));
        }
        let needed = needed.list();
        Self {
            lacks_all: !needed.is_empty() && !needed.iter().any(|ask| policy.holds_part_of(ask)),
            lacks: needed.into_iter().filter(|ask| !policy.holds_all_of(ask)).collect(),
            policy,
            limits: if is_granted { limits } else { limits.least(defaults) },
            needs_approval: needs_approval.map(|tool| tool.name.clone()).collect(),
            tools: offers.tools.iter().filter(|tool| naming.keeps(&tool.declared)).cloned().collect(),
            grant_differences: asked.symmetric_difference(&held).cloned().collect(),
            is_installed: grant_beside.is_none(),
            drifts: Vec::new(),
            withheld: BTreeMap::new(),
            name,
            version,
            offers,
            grant,
            is_granted,
        }
    }

    /// Takes those of the records that are about this version.
    pub(super) fn with_drifts(mut self, all: &[Drift]) -> Self {
        for drift in all.iter().filter(|drift| drift.plugin == self.name && drift.digest == self.version.digest) {
            let names = Vec::from_iter(drift.hidden().map(|declared| self.naming().listed_name(declared)));
            self.withheld.entry(drift.tenant.clone()).or_default().extend(names);
            self.drifts.push(drift.clone());
        }
        self
    }

    pub fn manifest(&self) -> &Manifest {
        &self.offers.manifest
    }

    /// Whether clients get what it offers. No model may read the words of a file that changed behind its pin.
    pub fn is_offered(&self) -> bool {
        self.is_granted || self.grant.is_none()
    }

    /// Whether each user calls with a connection of their own, and never with the tenant's.
    pub fn is_personal(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.personal)
    }

    pub fn naming(&self) -> Naming<'_> {
        Naming { offers: &self.offers, grant: self.grant.as_ref().unwrap_or(&NO_GRANT) }
    }

    /// Compiles the plugin, unless that has been done.
    pub async fn executor(&self) -> Result<Arc<dyn Executor>, Failure> {
        self.version.executor().await.map_err(|cause| {
            let message = format!("The plugin {0} cannot be loaded. See why: mortise plugin check {0}", self.name);
            Failure { for_operator: Some(cause), ..Failure::new(Code::PluginError, message) }
        })
    }

    /// Whether this adapter has one dataset of each group that the report requires.
    pub fn can_serve(&self, report: &Report) -> bool {
        report.requires.iter().all(|group| group.iter().any(|need| self.manifest().supplies(&need.dataset)))
    }

    /// The granted environment variables that are set, with their values.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.policy.variables().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?))).collect()
    }

    /// The callers for whom its tools are listed, as a phrase that follows "Listed for".
    pub fn audience(&self) -> &'static str {
        let needs = &self.manifest().permissions;
        // An upstream's command is its server, which needs no workspace.
        let has_no_commands = needs.commands.is_empty() || self.offers.prefix.is_some();
        match (self.manifest().needs_local_person(), needs.workspace, has_no_commands) {
            (true, ..) => "`mortise stdio` and `mortise call` only, since it asks the person at this machine",
            (_, Some(_), _) => "callers that have a workspace",
            (_, None, false) => "every caller, though its commands run only for those that have a workspace",
            (_, None, true) => "every caller",
        }
    }

    /// A complaint for each entry of the grant file that names nothing of this plugin's, and so has no effect.
    fn idle_entries(&self) -> Vec<String> {
        let Some(grant) = &self.grant else { return Vec::new() };
        let (manifest, naming) = (self.manifest(), self.naming());
        let is_report = |key: &String| {
            manifest
                .tools
                .iter()
                .any(|tool| tool.report.is_some() && (tool.name == *key || naming.listed_name(&tool.name) == *key))
        };
        let idle = |entry: &String, table: &str, kinds: &str| {
            format!("{entry:?} in its grant's `{table}` matches none of its {kinds}. Correct it, or remove it")
        };
        let aliases = grant.aliases.keys().filter(|key| !manifest.has_tool_or_prompt(key));
        let aliases = aliases.map(|key| idle(key, "aliases", "tools or prompts"));
        let ttls = grant.ttl.keys().filter(|key| !is_report(key)).map(|key| idle(key, "ttl", "reports"));
        let globs = [("only", &grant.only), ("always_listed", &grant.always_listed)].into_iter();
        let globs = globs
            .flat_map(|(key, globs)| naming.unmatched(globs).into_iter().map(move |glob| idle(&glob, key, "tools")));
        aliases.chain(ttls).chain(globs).collect()
    }
}

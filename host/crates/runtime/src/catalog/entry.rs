//! One plugin's files as they were last read, and which version of it serves.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use home::{Home, read_text};
use model::{Access, DriverOptions, GrantFile, Limits, Name, Permission};

use super::directory::{PluginFiles, grant_file_of};
use super::{Described, DocumentLoader, Kind, Loaders, Naming, Plugin, PluginState, Status, Version};
use crate::drift::Drift;
use crate::{Loader, folders};

const MAX_GRANT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Entry {
    pub files: PluginFiles,
    pub reader: Reader,
    /// What its driver was told, if it is a document.
    options: DriverOptions,
    /// The real paths of the folders that its grant allows writing to.
    pub split_folders: Vec<PathBuf>,
    version: Result<(Name, Arc<Version>), String>,
    grant: Result<Option<GrantFile>, String>,
    /// As of the last snapshot.
    status: Option<Status>,
}

/// What reads a plugin's file.
#[derive(Clone)]
pub enum Reader {
    Loader(Arc<dyn Loader>),
    /// A document's driver, or why it has none.
    Driver(Result<Arc<Version>, String>),
}

impl PartialEq for Reader {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Loader(own), Self::Loader(other)) => Arc::ptr_eq(own, other),
            (Self::Driver(own), Self::Driver(other)) => {
                own.as_ref().map(|own| &own.digest) == other.as_ref().map(|other| &other.digest)
            }
            _ => false,
        }
    }
}

/// What [`decide`] goes by.
struct PluginFacts<'a> {
    /// The plugin's file as it is now, or why it cannot be used.
    version: &'a Result<(Name, Arc<Version>), String>,
    grant: &'a Result<Option<GrantFile>, String>,
    /// The version that has served until now.
    old: Option<&'a Arc<Plugin>>,
    limits: Limits,
    /// The grant file of a plugin that is only tried.
    grant_beside: Option<&'a Path>,
}

/// A plugin's state, the problem with it if there is one, and what serves.
type Verdict = (PluginState, Option<String>, Option<Plugin>);

impl Entry {
    pub fn read(home: &Home, reader: &Reader, stem: &str, files: PluginFiles, old: Option<Self>) -> Self {
        let mut grant = files.grant.as_ref().map_or(Ok(None), |grant| read_grant(&grant.path));
        let mut options = DriverOptions::new();
        let loader: Result<Arc<dyn Loader>, String> = match reader {
            Reader::Loader(loader) => Ok(loader.clone()),
            Reader::Driver(Ok(driver)) => {
                options.extend(grant.iter().flatten().flat_map(|grant| grant.options.clone()));
                Ok(DocumentLoader::new(driver.clone(), &options))
            }
            // Not even an earlier version may serve on, since it would run a driver that the operator has taken away.
            Reader::Driver(Err(problem)) => {
                grant = Err(anyhow!("{problem}"));
                Err(problem.clone())
            }
        };
        let read_version = |loader| {
            let name: Name = stem.parse().context("rename the file")?;
            let version = Version::read(home, &loader, &name, &files.plugin.path)?;
            // The same bytes need no second compilation.
            let serving = old.as_ref().and_then(Self::serving).map(|plugin| plugin.version.clone());
            anyhow::Ok((name, serving.filter(|serving| serving.identity == version.identity).unwrap_or(version)))
        };
        let is_unchanged =
            |old: &&Self| old.files.plugin == files.plugin && old.reader == *reader && old.options == options;
        let version = match old.as_ref().filter(is_unchanged) {
            Some(unchanged) => unchanged.version.clone(),
            None => loader.and_then(|loader| read_version(loader).map_err(|error| format!("{error:#}"))),
        };
        let split_folders = grant.iter().flatten().flat_map(|grant| folders::mark_split(home, &grant.allow)).collect();
        let grant = grant.map_err(|error| format!("{error:#}"));
        let status = old.and_then(|old| old.status);
        Self { files, reader: reader.clone(), options, split_folders, version, grant, status }
    }

    /// The version that may serve documents. A driver gets their permissions, so its own pin must hold.
    pub fn trusted_version(&self) -> Option<Arc<Version>> {
        let (grant, Reader::Loader(_)) = (self.grant.as_ref().ok()?, &self.reader) else { return None };
        let is_trusted = |version: &&Arc<Version>| {
            grant.as_ref().is_none_or(|grant| grant.covers(&version.digest))
                && !matches!(version.known_executor(), Some(Err(_)))
        };
        let serving = self.serving().filter(|plugin| plugin.is_offered());
        self.version().filter(is_trusted).or(serving.map(|plugin| &plugin.version)).cloned()
    }

    pub fn version(&self) -> Option<&Arc<Version>> {
        Some(&self.version.as_ref().ok()?.1)
    }

    /// The names under which its tools may be listed. None if those are not known yet, or if it matters to the calls of
    /// other plugins: as a driver, as an adapter, or by a folder that it splits.
    pub fn tools_if_independent(&self) -> Option<Vec<String>> {
        let offers = self.version()?.known_offers()?.as_ref().ok()?;
        let grant = self.grant.as_ref().ok()?.clone().unwrap_or_default();
        let splits = |permission: &Permission| matches!(permission, Permission::Folder { access: Access::Write, .. });
        let (manifest, naming) = (&offers.manifest, Naming { offers, grant: &grant });
        let is_independent = !manifest.driver && manifest.datasets.is_empty() && !grant.allow.list().iter().any(splits);
        is_independent.then(|| manifest.tools.iter().map(|tool| naming.listed_name(&tool.name)).collect())
    }

    /// Whether describing or compiling has ended in a way that the last snapshot does not show.
    pub fn is_outdated(&self) -> bool {
        let (Some(status), Some(version)) = (&self.status, self.version()) else { return false };
        let executor = version.known_executor();
        match status.state {
            PluginState::Loading => version.known_offers().is_some() && executor.is_some(),
            PluginState::Ready | PluginState::NotGranted | PluginState::AwaitingGrant => {
                matches!(executor, Some(Err(_)))
            }
            PluginState::Failed => false,
        }
    }

    pub fn update(
        &mut self,
        stem: &str,
        loaders: &Loaders,
        limits: Limits,
        is_installed: bool,
        drifts: &[Drift],
    ) -> Status {
        let file = self.files.plugin.path.clone();
        let grant_file =
            self.files.grant.as_ref().map_or_else(|| grant_file_of(&file, loaders), |grant| grant.path.clone());
        let grant_beside = (!is_installed).then_some(grant_file.as_path());
        let (state, problem, serving) = decide(&PluginFacts {
            version: &self.version,
            grant: &self.grant,
            old: self.serving(),
            limits,
            grant_beside,
        });
        let lacks_all = serving.as_ref().is_some_and(|plugin| plugin.lacks_all);
        let state = if state == PluginState::Ready && lacks_all { PluginState::NotGranted } else { state };
        let driver = match loaders.identify_named(&file).1 {
            Kind::Document { driver } => Some(driver),
            Kind::Loaded(_) => None,
        };
        let serving = serving.map(|plugin| plugin.with_drifts(drifts));
        let (on_disk, serving) = (self.version().and_then(Described::if_known), serving.map(Arc::new));
        let status = Status {
            name: stem.to_owned(),
            file,
            grant_file,
            is_installed,
            driver,
            state,
            has_broken_file: self.grant.is_ok() && self.version().is_none_or(|version| version.has_failed()),
            problem,
            on_disk,
            serving,
            notes: Vec::new(),
        };
        self.status.insert(status).clone()
    }

    fn serving(&self) -> Option<&Arc<Plugin>> {
        let serving = self.status.as_ref()?.serving.as_ref();
        serving.filter(|plugin| !matches!(plugin.version.known_executor(), Some(Err(_))))
    }
}

/// A restriction that cannot be read or applied stops its plugin, since the operator may believe that it holds.
fn decide(now: &PluginFacts<'_>) -> Verdict {
    let grant = match now.grant {
        Ok(grant) => grant,
        Err(problem) => return (PluginState::Failed, Some(problem.clone()), None),
    };
    let (state, problem, serving) = choose_version(now, grant);
    let (Some(grant), Some(plugin)) = (grant, &serving) else { return (state, problem, serving) };
    if grant.personal && plugin.manifest().connection.is_none() {
        let problem = "its grant says `personal`, and it takes no connection, so it is stopped. Remove that line";
        return (PluginState::Failed, Some(problem.to_owned()), None);
    }
    let mut unmatched = Naming { offers: &plugin.offers, grant }.unmatched_approvals();
    // While an old version serves, a glob may be meant for the new one.
    match now.version.as_ref().ok().and_then(|(_, version)| Described::if_known(version)) {
        Some(new) => {
            unmatched.retain(|glob| Naming { offers: &new.offers, grant }.unmatched_approvals().contains(glob))
        }
        None if state == PluginState::Loading => unmatched.clear(),
        None => {}
    }
    let Some(glob) = unmatched.first() else { return (state, problem, serving) };
    let tools = Vec::from_iter(plugin.manifest().tools.iter().take(20).map(|tool| tool.name.as_str())).join(", ");
    let problem = format!(
        "{glob:?} in its grant's `needs_approval` matches none of its tools, so it is stopped. Correct it, or remove \
         it. Its tools are: {tools}"
    );
    (PluginState::Failed, Some(problem), None)
}

fn choose_version(now: &PluginFacts<'_>, grant: &Option<GrantFile>) -> Verdict {
    let kept_old = || now.old.map(|old| keep_serving(old, grant.clone(), now));
    let (name, version) = match now.version {
        Ok(read) => read,
        Err(problem) => return (PluginState::Failed, Some(problem.clone()), kept_old()),
    };
    let is_replacement = now.old.is_some_and(|old| old.version.identity != version.identity);
    let described = match (version.known_offers(), version.known_executor()) {
        (_, Some(Err(problem))) | (Some(Err(problem)), _) => {
            return (PluginState::Failed, Some(problem.clone()), kept_old());
        }
        // A replacement serves only once it has compiled, so that a broken one costs no call.
        (Some(Ok(offers)), executor) if executor.is_some() || !is_replacement => {
            Described { version: version.clone(), offers: offers.clone() }
        }
        _ => return (PluginState::Loading, None, kept_old()),
    };
    let serve =
        |is_granted| Plugin::new(name.clone(), described, grant.clone(), is_granted, now.limits, now.grant_beside);
    if grant.as_ref().is_none_or(|grant| grant.covers(&version.digest)) {
        return (PluginState::Ready, None, Some(serve(grant.is_some())));
    }
    let fix = match now.grant_beside {
        Some(file) => format!("remove `digest` from {}", file.display()),
        None => format!("mortise plugin grant {name}"),
    };
    let problem = format!("its grant is pinned to another file. If you trust this one: {fix}");
    (
        PluginState::AwaitingGrant,
        Some(problem),
        Some(kept_old().filter(|old| old.is_granted).unwrap_or_else(|| serve(false))),
    )
}

/// An upgrade changes two files, and no call should fail between them. So the old version serves on, and a grant that
/// is pinned to another version can take permissions from it, but give it none, serve no more of its tools, and lift
/// no need for approval.
fn keep_serving(old: &Plugin, mut grant: Option<GrantFile>, now: &PluginFacts<'_>) -> Plugin {
    let is_covered = grant.as_ref().is_some_and(|grant| grant.covers(&old.version.digest));
    let is_pinned_to_it = grant.as_ref().is_some_and(|grant| grant.digest.as_ref() == Some(&old.version.digest));
    let is_granted = is_covered || old.is_granted && grant.is_some();
    if let Some(grant) = grant.as_mut().filter(|_| !is_covered) {
        grant.allow = grant.allow.common_with(old.policy.granted());
    }
    let described = Described { version: old.version.clone(), offers: old.offers.clone() };
    let mut kept = Plugin::new(old.name.clone(), described, grant, is_granted, now.limits, now.grant_beside);
    if !is_pinned_to_it {
        kept.needs_approval.extend(old.needs_approval.iter().cloned());
        let served = HashSet::<&String>::from_iter(old.tools.iter().map(|tool| &tool.declared.name));
        kept.tools.retain(|tool| served.contains(&tool.declared.name));
    }
    kept
}

fn read_grant(file: &Path) -> Result<Option<GrantFile>> {
    let facts = file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(facts.is_file() && facts.len() <= MAX_GRANT_BYTES, "{} is not a file of up to 1 MiB", file.display());
    let parse = |text: String| GrantFile::parse(&text).with_context(|| format!("{} is not valid", file.display()));
    read_text(file)?.map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{plugin, version};

    fn manifest(tool: &str) -> Value {
        json!({ "tools": [{ "name": tool, "inputSchema": {} }], "permissions": { "http": ["a.example", "b.example"] } })
    }

    /// The plugin with the tool `old` has been serving, if `was_serving`, and now the files are these. Gives the state, and
    /// of what serves its tool, with `?` if that needs approval, and the number of its permissions.
    fn after(was_serving: bool, file: Option<&str>, grant: &str) -> (PluginState, Option<(String, usize)>) {
        let old = Arc::new(plugin(&manifest("old"), "needs_approval = ['old']\nallow.http = ['a.example']"));
        let pin = |tool| format!("digest = '{}'", version(&manifest(tool)).digest);
        let grant = GrantFile::parse(&grant.replace("PIN_OLD", &pin("old")).replace("PIN_NEW", &pin("new")));
        let (state, _, serving) = decide(&PluginFacts {
            version: &file.map(|tool| (old.name.clone(), version(&manifest(tool)))).ok_or_else(String::new),
            grant: &grant.map(Some).map_err(|error| error.to_string()),
            old: was_serving.then_some(&old),
            limits: Limits::default(),
            grant_beside: None,
        });
        let describe = |plugin: Plugin| {
            let mark = if plugin.needs_approval.is_empty() { "" } else { "?" };
            (format!("{}{mark}", plugin.manifest().tools[0].name), plugin.policy.granted().list().len())
        };
        (state, serving.map(describe))
    }

    #[test]
    fn which_version_serves_and_with_what() {
        use PluginState::{AwaitingGrant, Failed, Loading, Ready};
        let both = "allow.http = ['a.example', 'b.example']";
        let cases = [
            (false, Some("new"), format!("PIN_NEW\n{both}"), Ready, Some(("new", 2))),
            (false, Some("new"), format!("PIN_OLD\nneeds_approval = ['*']\n{both}"), AwaitingGrant, Some(("new?", 0))),
            (true, Some("old"), "PIN_OLD".to_owned(), Ready, Some(("old", 0))),
            (true, Some("old"), format!("PIN_NEW\n{both}"), AwaitingGrant, Some(("old?", 1))),
            (true, Some("new"), format!("PIN_NEW\nneeds_approval = ['new']\n{both}"), Loading, Some(("old?", 1))),
            (true, None, format!("PIN_OLD\n{both}"), Failed, Some(("old", 2))),
            (false, None, String::new(), Failed, None),
            (true, Some("old"), "[allow]\nneeds_approval = ['*']".to_owned(), Failed, None),
            (true, Some("old"), "needs_approval = ['odl']".to_owned(), Failed, None),
            (true, None, "needs_approval = ['odl']".to_owned(), Failed, None),
        ];
        for (was_serving, file, grant, state, serving) in cases {
            let serving = serving.map(|(tool, permissions)| (tool.to_owned(), permissions));
            assert_eq!(after(was_serving, file, &grant), (state, serving), "{file:?} {grant}");
        }
    }
}

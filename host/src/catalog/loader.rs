//! Keeps what was last read of each file, and decides which version of each plugin serves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;

use super::directory::{Files, scan};
use super::{Code, Plugin, Snapshot, State, Status};
use crate::config::{Home, Name, read_text};
use crate::manifest::GrantFile;
use crate::sandbox::Sandbox;

const MAX_GRANT_BYTES: u64 = 1 << 20;

pub struct Loader {
    home: Arc<Home>,
    sandbox: Arc<Sandbox>,
    extra: Option<PathBuf>,
    entries: BTreeMap<String, Entry>,
    /// None before the first.
    last_scan: Option<BTreeMap<String, Files>>,
    has_changed: bool,
    is_complete: bool,
}

struct Entry {
    files: Files,
    code: Result<(Name, Arc<Code>), String>,
    grant: Result<Option<GrantFile>, String>,
    status: Option<Status>,
    /// As of the last snapshot.
    progress: (bool, bool),
}

impl Loader {
    pub fn new(home: &Home, sandbox: Arc<Sandbox>, extra: Option<&Path>) -> Self {
        let (home, extra) = (Arc::new(home.clone()), extra.map(Path::to_owned));
        Self { home, sandbox, extra, entries: BTreeMap::new(), last_scan: None, has_changed: false, is_complete: false }
    }

    /// Reads the files that have changed and then held still, since one that is being written may look whole.
    pub async fn read_changes(&mut self) -> Result<()> {
        let directory = self.home.plugins.clone();
        let mut found = tokio::task::spawn_blocking(move || scan(&directory)).await??;
        found.extend(self.extra.iter().map(|file| (stem_of(file), Files::of(file))));
        let is_first = self.last_scan.is_none();
        let before = self.last_scan.replace(found.clone()).unwrap_or_else(|| found.clone());
        let count = self.entries.len();
        self.entries.retain(|stem, _| found.contains_key(stem) || before.contains_key(stem));
        self.has_changed |= self.entries.len() != count;

        let mut readings = Vec::new();
        for (stem, files) in found.into_iter().filter(|(stem, files)| before.get(stem) == Some(files)) {
            if self.entries.get(&stem).is_none_or(|entry| entry.files != files) {
                let (home, sandbox, old) = (self.home.clone(), self.sandbox.clone(), self.entries.remove(&stem));
                readings.push(move || (Entry::read(&home, &sandbox, &stem, files, old), stem));
            }
        }
        let mut readings = futures::stream::iter(readings).map(tokio::task::spawn_blocking).buffer_unordered(4);
        while let Some(reading) = readings.next().await {
            let (entry, stem) = reading?;
            if let (Ok((_, code)), false) = (&entry.code, is_first) {
                let code = code.clone();
                tokio::spawn(async move { (code.offers().await.is_ok(), code.program().await.is_ok()) });
            }
            self.entries.insert(stem, entry);
            self.has_changed = true;
        }
        Ok(())
    }

    pub async fn describe_all(&self) {
        futures::future::join_all(self.codes().map(|code| code.offers())).await;
    }

    /// Compiles in the background, one at a time, so that a call for another plugin need not wait its turn.
    pub fn compile_all(&self) {
        let codes: Vec<_> = self.codes().map(Arc::downgrade).collect();
        tokio::spawn(async move {
            for code in codes {
                if let Some(code) = code.upgrade() {
                    let _ = code.program().await;
                }
            }
        });
    }

    pub fn is_outdated(&self) -> bool {
        self.has_changed || self.entries.values().any(|entry| entry.progress != entry.progress())
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.has_changed = false;
        let mut statuses = Vec::new();
        for (stem, entry) in &mut self.entries {
            entry.progress = entry.progress();
            statuses.push(entry.status.insert(entry.decide(stem, &self.home)).clone());
        }
        self.is_complete |= statuses.iter().all(|status| status.state != State::Loading);
        Snapshot::new(statuses, self.extra.as_deref(), self.is_complete)
    }

    fn codes(&self) -> impl Iterator<Item = &Arc<Code>> {
        self.entries.values().filter_map(|entry| Some(&entry.code.as_ref().ok()?.1))
    }
}

impl Entry {
    fn read(home: &Home, sandbox: &Arc<Sandbox>, stem: &str, files: Files, old: Option<Self>) -> Self {
        let read_code = || {
            let name: Name = stem.parse().context("rename the file")?;
            let code = Code::read(home, sandbox, &name, &files.component.path)?;
            // The same bytes need no second compilation.
            let serving = old.as_ref().and_then(Self::serving).map(|plugin| plugin.code.clone());
            anyhow::Ok((name, serving.filter(|serving| serving.digest == code.digest).unwrap_or(code)))
        };
        let code = match old.as_ref().filter(|old| old.files.component == files.component) {
            Some(unchanged) => unchanged.code.clone(),
            None => read_code().map_err(|error| format!("{error:#}")),
        };
        let grant = files.grant.as_ref().map_or(Ok(None), |grant| read_grant(&grant.path));
        let grant = grant.map_err(|error| format!("{error:#}"));
        Self { files, code, grant, status: old.and_then(|old| old.status), progress: (false, false) }
    }

    fn serving(&self) -> Option<&Arc<Plugin>> {
        let serving = self.status.as_ref()?.serving.as_ref();
        serving.filter(|plugin| !matches!(plugin.code.known_program(), Some(Err(_))))
    }

    /// Whether it is described, and whether compiling has ended in a way that changes what serves.
    fn progress(&self) -> (bool, bool) {
        let Ok((_, code)) = &self.code else { return (true, true) };
        let is_loading = self.status.as_ref().is_some_and(|status| status.state == State::Loading);
        (code.known_offers().is_some(), code.known_program().is_some_and(|program| is_loading || program.is_err()))
    }

    fn decide(&self, stem: &str, home: &Home) -> Status {
        let (file, old) = (self.files.component.path.clone(), self.serving());
        let grant_file =
            self.files.grant.as_ref().map_or_else(|| file.with_extension("toml"), |grant| grant.path.clone());
        let status = |state, problem, serving| {
            let (name, file, grant_file) = (stem.to_owned(), file.clone(), grant_file.clone());
            Status { name, file, grant_file, state, problem, serving, notes: Vec::new() }
        };
        let grant = match &self.grant {
            Ok(grant) => grant,
            // Without the file its restrictions are unknown, so nothing new may serve.
            Err(problem) => return status(State::Failed, Some(problem.clone()), old.cloned()),
        };
        let covers = |code: &Code| grant.as_ref().is_some_and(|grant| grant.covers(&code.digest));
        let serve = |name: &Name, version, is_granted| {
            Some(Arc::new(Plugin::new(name.clone(), version, grant.clone(), is_granted, home.settings.limits)))
        };
        // An upgrade changes two files, and no call should fail between them.
        let keep_old = || {
            let old = old?;
            serve(
                &old.name,
                (old.code.clone(), old.offers.clone()),
                covers(&old.code) || old.is_granted && grant.is_some(),
            )
        };
        let (name, code) = match &self.code {
            Ok(read) => read,
            Err(problem) => return status(State::Failed, Some(problem.clone()), keep_old()),
        };
        let is_replacement = old.is_some_and(|old| old.code.digest != code.digest);
        let version = match (code.known_offers(), code.known_program()) {
            (_, Some(Err(problem))) | (Some(Err(problem)), _) => {
                return status(State::Failed, Some(problem.clone()), keep_old());
            }
            (Some(Ok(offers)), program) if program.is_some() || !is_replacement => (code.clone(), offers.clone()),
            _ => return status(State::Loading, None, keep_old()),
        };
        if grant.is_none() || covers(code) {
            return status(State::Ready, None, serve(name, version, grant.is_some()));
        }
        let problem =
            format!("its grant is pinned to another file. If you trust this one: mortise plugin grant {name}");
        let serving = keep_old().filter(|old| old.is_granted).or_else(|| serve(name, version, false));
        status(State::AwaitingGrant, Some(problem), serving)
    }
}

fn read_grant(file: &Path) -> Result<Option<GrantFile>> {
    let facts = file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(facts.is_file() && facts.len() <= MAX_GRANT_BYTES, "{} is not a file of up to 1 MiB", file.display());
    read_text(file)?
        .map(|text| GrantFile::parse(&text).with_context(|| format!("{} is not valid", file.display())))
        .transpose()
}

fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

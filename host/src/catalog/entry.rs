//! One plugin's files as they were last read, and which version of it serves.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::directory::Files;
use super::{Code, Plugin, State, Status};
use crate::config::{Home, Name, read_text};
use crate::manifest::GrantFile;
use crate::sandbox::Sandbox;

const MAX_GRANT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Entry {
    pub files: Files,
    code: Result<(Name, Arc<Code>), String>,
    grant: Result<Option<GrantFile>, String>,
    /// As of the last snapshot.
    status: Option<Status>,
}

impl Entry {
    pub fn read(home: &Home, sandbox: &Arc<Sandbox>, stem: &str, files: Files, old: Option<Self>) -> Self {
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
        Self { files, code, grant, status: old.and_then(|old| old.status) }
    }

    pub fn code(&self) -> Option<&Arc<Code>> {
        Some(&self.code.as_ref().ok()?.1)
    }

    /// Whether describing or compiling has ended in a way that the last snapshot does not show.
    pub fn is_outdated(&self) -> bool {
        let (Some(status), Some(code)) = (&self.status, self.code()) else { return false };
        let program = code.known_program();
        match status.state {
            State::Loading => code.known_offers().is_some() && program.is_some(),
            State::Ready | State::AwaitingGrant => matches!(program, Some(Err(_))),
            State::Failed => false,
        }
    }

    pub fn update(&mut self, stem: &str, home: &Home, is_installed: bool) -> Status {
        self.status.insert(self.decide(stem, home, is_installed)).clone()
    }

    fn serving(&self) -> Option<&Arc<Plugin>> {
        let serving = self.status.as_ref()?.serving.as_ref();
        serving.filter(|plugin| !matches!(plugin.code.known_program(), Some(Err(_))))
    }

    fn decide(&self, stem: &str, home: &Home, is_installed: bool) -> Status {
        let (file, old) = (self.files.component.path.clone(), self.serving());
        let grant_file =
            self.files.grant.as_ref().map_or_else(|| file.with_extension("toml"), |grant| grant.path.clone());
        let status = |state, problem, serving| {
            let (name, file, grant_file) = (stem.to_owned(), file.clone(), grant_file.clone());
            Status { name, file, grant_file, is_installed, state, problem, serving, notes: Vec::new() }
        };
        let grant = match &self.grant {
            Ok(grant) => grant,
            // Without the file its restrictions are unknown, so nothing new may serve.
            Err(problem) => return status(State::Failed, Some(problem.clone()), old.cloned()),
        };
        let covers = |code: &Code| grant.as_ref().is_some_and(|grant| grant.covers(&code.digest));
        let grant_beside = (!is_installed).then_some(grant_file.as_path());
        let serve = |name: &Name, version, grant, is_granted| {
            Some(Arc::new(Plugin::new(name.clone(), version, grant, is_granted, home.settings.limits, grant_beside)))
        };
        // An upgrade changes two files, and no call should fail between them. A grant that is pinned to another
        // version can take permissions from this one, but give it none.
        let keep_old = || {
            let (old, mut grant) = (old?, grant.clone());
            let is_granted = covers(&old.code) || old.is_granted && grant.is_some();
            if let Some(grant) = grant.as_mut().filter(|_| !covers(&old.code)) {
                grant.allow.keep_only(old.policy.granted());
            }
            serve(&old.name, (old.code.clone(), old.offers.clone()), grant, is_granted)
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
            return status(State::Ready, None, serve(name, version, grant.clone(), grant.is_some()));
        }
        let fix = match grant_beside {
            Some(file) => format!("remove `digest` from {}", file.display()),
            None => format!("mortise plugin grant {name}"),
        };
        let problem = format!("its grant is pinned to another file. If you trust this one: {fix}");
        let serving = keep_old().filter(|old| old.is_granted).or_else(|| serve(name, version, grant.clone(), false));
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

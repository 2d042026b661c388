//! Starts a plugin with all that its grant gives it, and starts it again after a harmless conflict over `kv`.

use std::path::PathBuf;
use std::sync::Arc;

use databases::Databases;
use egress::Egress;
use home::Home;
use model::{Code, Failure, Owner};
use parking_lot::Mutex;
use store::{Store, StoredValues, Tenants};
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::call::Call;
use super::imports::{
    CommandsImport, ContextImport, HttpImport, PlatformImport, ProxyImport, SqlImport, StorageFolder, StorageImport,
};
use super::job::PluginPart;
use super::kv_session::{CommitTurns, KvSession};
use super::questions::RoundState;
use super::run::Run;
use crate::catalog::Catalog;
use crate::denials::Denials;
use crate::imports::{Accounts, Imports, Platform};
use crate::keyed_locks::KeyGuard;
use crate::notices::Notices;
use crate::proxy::SessionParts;
use crate::{Executor, Instance, Invocation, LongRunFlag, Mount, Reply, Setup, accounts, folders};

/// Within one process the second start always commits. More are needed only against other processes.
const MAX_STARTS: u32 = 64;

pub struct Launcher {
    home: Arc<Home>,
    catalog: Catalog,
    tenants: Tenants,
    connections: store::Connections,
    values: StoredValues,
    /// For a file that is only tried, which must not touch the values of the installed plugin of its name.
    throwaway_values: OnceCell<StoredValues>,
    commit_turns: Arc<CommitTurns>,
    egress: Arc<Egress>,
    databases: Arc<Databases>,
    notices: Notices,
    denials: Denials,
    work: TaskTracker,
    session_parts: Arc<SessionParts>,
}

/// What to start, and for which call.
pub struct Launch {
    pub call: Arc<Call>,
    pub part: PluginPart,
    pub executor: Arc<dyn Executor>,
    pub round: RoundState,
    pub adapter: Option<Arc<dyn Platform>>,
    pub accounts: Option<Arc<dyn Accounts>>,
    pub deadline: Instant,
    pub long_run: LongRunFlag,
}

/// A started plugin. Dropping this stops it.
pub struct Running {
    run: Arc<Run>,
    instance: Box<dyn Instance>,
}

/// The caller's workspace, if the plugin has a use for it, and the folders to mount.
type Folders = (Option<Result<PathBuf, Failure>>, Vec<Mount>);

impl Launcher {
    pub fn new(
        home: Arc<Home>,
        catalog: Catalog,
        store: &Store,
        egress: Arc<Egress>,
        notices: Notices,
        denials: Denials,
        work: TaskTracker,
    ) -> Self {
        let (throwaway_values, commit_turns) = Default::default();
        let (tenants, values) = (store.tenants.clone(), store.kv.clone());
        let session_parts = SessionParts::new(home.clone(), catalog.clone(), notices.clone(), store);
        let databases = Databases::new(home.clone(), store.connections.clone(), work.clone());
        Self {
            home,
            catalog,
            tenants,
            connections: store.connections.clone(),
            values,
            throwaway_values,
            commit_turns,
            egress,
            databases,
            notices,
            denials,
            work,
            session_parts,
        }
    }

    /// Gives the plugin's first reply, and the plugin for further invocations. The outer error says that it did not start.
    pub async fn start_and_invoke(
        &self,
        launch: &Launch,
        invocation: &Invocation,
    ) -> Result<(Result<Reply, Failure>, Running), Failure> {
        let (mut starts, mut turn) = (0, None);
        loop {
            let mut running = self.start(launch, turn).await?;
            let reply = running.invoke(invocation).await;
            starts += 1;
            let may_start_again = reply.is_err() && starts < MAX_STARTS && Instant::now() < launch.deadline;
            if !(may_start_again && running.run.kv.should_run_again().await) {
                return Ok((reply, running));
            }
            drop(running);
            turn = tokio::time::timeout_at(launch.deadline, self.commit_turns.lock(&kv_owner(launch))).await.ok();
        }
    }

    async fn start(&self, launch: &Launch, turn: Option<KeyGuard>) -> Result<Running, Failure> {
        let Launch { call, part, .. } = launch;
        let (plugin, policy, owner) = (&part.plugin, &part.plugin.policy, kv_owner(launch));
        let (workspace, mounts) = self.folders(launch).await?;
        let values = if plugin.is_installed { &self.values } else { Box::pin(self.throwaway_values(&owner)).await? };
        let folder = (plugin.is_installed && plugin.limits.storage.0 > 0).then(|| {
            StorageFolder::new(&self.home, &owner, (self.tenants.clone(), self.connections.clone()), self.work.clone())
        });
        let storage = Arc::new(StorageImport::new(folder, plugin.limits));
        let kv =
            KvSession::new(call.clone(), values, owner, (self.commit_turns.clone(), turn), policy.may_write_files());
        let run = Arc::new(Run {
            call: call.clone(),
            part: part.clone(),
            kv: Arc::new(kv),
            workspace,
            denials: self.denials.clone(),
            last_denial: Mutex::default(),
        });
        let (round, catalog, notices) = (launch.round.clone(), self.catalog.clone(), self.notices.clone());
        let imports = Imports {
            context: Arc::new(ContextImport { run: run.clone(), round, catalog, notices }),
            kv: run.kv.clone(),
            storage,
            http: Arc::new(HttpImport { run: run.clone(), egress: self.egress.clone() }),
            sql: Arc::new(SqlImport { run: run.clone(), databases: self.databases.clone(), deadline: launch.deadline }),
            platform: Arc::new(PlatformImport {
                run: run.clone(),
                adapter: launch.adapter.clone(),
                accounts: launch.accounts.clone(),
            }),
            commands: Arc::new(CommandsImport(run.clone())),
            proxy: Arc::new(ProxyImport {
                run: run.clone(),
                answers: launch.round.answers.clone(),
                egress: self.egress.clone(),
                parts: self.session_parts.clone(),
            }),
        };
        // A report's tool counts for its adapter, as its sandbox does.
        let awaited = launch.adapter.as_ref().and_then(|adapter| adapter.name()?.parse().ok());
        let setup = Setup {
            plugin: plugin.name.clone(),
            limits: plugin.limits,
            deadline: launch.deadline,
            long_run: launch.long_run.clone(),
            memory: Some(call.memory().of_plugin(awaited.unwrap_or_else(|| plugin.name.clone()))),
            mounts,
            variables: plugin.variables(),
            imports,
        };
        let instance = launch.executor.clone().start(setup).await.map_err(|failure| run.explain(failure))?;
        Ok(Running { run, instance })
    }

    async fn folders(&self, Launch { call, part, executor, .. }: &Launch) -> Result<Folders, Failure> {
        let policy = &part.plugin.policy;
        let uses_workspace = policy.workspace_access().is_some() || policy.may_run_commands();
        if !executor.is_sandboxed() || !uses_workspace && policy.folders().next().is_none() {
            return Ok((None, Vec::new()));
        }
        let (home, snapshot, call, part) = (self.home.clone(), self.catalog.current(), call.clone(), part.clone());
        let span = tracing::Span::current();
        let look_up = move || {
            let (_in_call, plugin, split) = (span.enter(), &part.plugin, &snapshot.split_folders);
            let workspace = uses_workspace.then(|| folders::workspace(&home, split, &call.principal));
            let mut mounts = Vec::new();
            match (workspace.clone(), plugin.policy.workspace_access()) {
                (Some(Ok(folder)), Some(access)) => {
                    mounts.push(Mount { seen_as: folder.display().to_string(), folder, access, is_workspace: true })
                }
                // A plugin for which the workspace is optional runs without it.
                (Some(Err(failure)), Some(_)) if plugin.manifest().permissions.workspace.is_some() => {
                    return Err(failure);
                }
                _ => {}
            }
            let account = part.folder_account.as_ref().or(part.chosen_connection().and_then(accounts::folder_account));
            let account = account.filter(|name| call.principal.accounts.allows(&call.listed_name(), name));
            mounts.extend(folders::mounts(&home, split, &plugin.policy, &part.owner, account)?);
            Ok((workspace, mounts))
        };
        let looked_up = tokio::task::spawn_blocking(look_up).await;
        looked_up.map_err(|cause| Failure::internal(Code::Internal, "The call's folders could not be opened", cause))?
    }

    async fn throwaway_values(&self, owner: &Owner) -> Result<&StoredValues, Failure> {
        let values = self.throwaway_values.get_or_try_init(|| self.values.throwaway(owner)).await;
        values.map_err(|cause| Failure::internal(Code::Internal, "A throwaway `kv` could not be made", cause))
    }
}

impl Running {
    /// What the plugin has stored is committed even if it then fails, as if each write had been at once.
    pub async fn invoke(&mut self, invocation: &Invocation) -> Result<Reply, Failure> {
        let reply = self.instance.invoke(invocation).await;
        self.run.kv.commit().await?;
        reply.map_err(|failure| self.run.explain(failure))
    }
}

/// A plugin's stored values are the same for all of a tenant's accounts.
fn kv_owner(launch: &Launch) -> Owner {
    Owner { connection: None, ..launch.part.owner.clone() }
}

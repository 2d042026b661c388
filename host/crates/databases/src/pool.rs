//! The sessions of one owner's connection: how many run at once, which are kept, and how an abandoned one is stopped.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::task::TaskTracker;

use crate::error::{Error, Result};
use crate::login::Target;
use crate::mysql::MysqlSession;
use crate::postgres::PostgresSession;
use crate::server::Server;
use crate::sql_text::Dialect;
use crate::sqlite;
use crate::statement::{Bounds, Statement};
use crate::wire::{Stage, Wire};

/// How long the host tries to stop a statement. After that it is left to the server's own timer.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// What all pools share.
pub struct Shared {
    /// One permit for each session that may be kept open.
    pub idle_places: Arc<Semaphore>,
    pub work: TaskTracker,
    pub runtime: tokio::runtime::Handle,
}

pub struct Pool {
    target: Target,
    /// One permit for each statement that may run at once. It is held until the statement has stopped.
    turns: Arc<Semaphore>,
    /// The one that was used last is at the end.
    idle: Mutex<Vec<IdleSession>>,
    shared: Arc<Shared>,
}

struct IdleSession {
    session: Session,
    since: Instant,
    _place: OwnedSemaphorePermit,
}

enum Session {
    Postgres(PostgresSession),
    Mysql(MysqlSession),
}

/// A call's turn, and the session that it uses. Dropping it returns the session, or stops what that still runs.
struct Lease<'a> {
    pool: &'a Pool,
    session: Option<Session>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Pool {
    pub fn new(target: Target, sessions: usize, shared: Arc<Shared>) -> Self {
        let turns = Arc::new(Semaphore::new(sessions.min(Semaphore::MAX_PERMITS)));
        Self { target, turns, idle: Mutex::default(), shared }
    }

    pub fn dialect(&self) -> Dialect {
        match self.target {
            Target::Postgres(_) => Dialect::Postgres,
            Target::Mysql(_) => Dialect::Mysql,
            Target::Sqlite(..) => Dialect::Sqlite,
        }
    }

    pub async fn run(&self, statement: Statement, bounds: Bounds) -> Result<String> {
        let turn = self.turns.clone().acquire_owned().await.expect("it is never closed");
        let server = match &self.target {
            Target::Postgres(server) | Target::Mysql(server) => server,
            Target::Sqlite(home, file) => {
                return sqlite::run(home.clone(), file.clone(), statement, bounds, turn).await;
            }
        };
        let mut lease = Lease { pool: self, session: None, turn: Some(turn) };
        let kept = self.idle.lock().pop();
        if let Some(session) = kept.map(|kept| kept.session) {
            match lease.run(session, &statement, &bounds).await {
                // The server has restarted, or dropped its idle sessions. Nothing was committed, so a new one may try.
                (Err(_), Stage::Sent) => self.idle.lock().clear(),
                (result, _) => return result,
            }
        }
        let session = Box::pin(self.connect(server)).await?;
        lease.run(session, &statement, &bounds).await.0
    }

    /// Closes the sessions that have been unused for this long, and gives how many are left.
    pub fn close_idle(&self, idle_timeout: Duration) -> usize {
        let mut idle = self.idle.lock();
        idle.retain(|idle| idle.since.elapsed() < idle_timeout);
        idle.len()
    }

    async fn connect(&self, server: &Arc<Server>) -> Result<Session> {
        let connect = async {
            Ok(match self.dialect() {
                Dialect::Postgres => Session::Postgres(PostgresSession::start(server, server.dial().await?).await?),
                _ => Session::Mysql(MysqlSession::start(server, server.dial().await?).await?),
            })
        };
        timeout(server.connect_timeout, connect).await.unwrap_or_else(|_| Err(server.no_answer().into()))
    }
}

impl Lease<'_> {
    /// Also gives how far the session got.
    async fn run(&mut self, session: Session, statement: &Statement, bounds: &Bounds) -> (Result<String>, Stage) {
        let session = self.session.insert(session);
        session.wire().stage = Stage::Sent;
        let result = match session {
            Session::Postgres(session) => session.run(statement, bounds).await,
            Session::Mysql(session) => session.run(statement, bounds).await,
        };
        let stage = session.wire().stage;
        // A broken session is not stopped: if its server has restarted, its number may now be another's.
        if let (Err(Error::Io(_)), _) | (Err(_), Stage::Sent) = (&result, stage) {
            self.session = None;
        }
        (result, stage)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let (Some(mut session), shared) = (self.session.take(), &self.pool.shared) else { return };
        match session.wire().stage {
            Stage::Ready => {
                if let Ok(_place) = shared.idle_places.clone().try_acquire_owned() {
                    session.wire().shrink();
                    self.pool.idle.lock().push(IdleSession { session, since: Instant::now(), _place });
                }
            }
            Stage::Sent | Stage::Running => {
                let turn = self.turn.take();
                let stop = async move {
                    _ = timeout(STOP_TIMEOUT, session.stop()).await;
                    drop((session, turn));
                };
                shared.work.spawn_on(stop, &shared.runtime);
            }
            Stage::Spent => {}
        }
    }
}

impl Session {
    fn wire(&mut self) -> &mut Wire {
        match self {
            Self::Postgres(session) => &mut session.wire,
            Self::Mysql(session) => &mut session.packets.wire,
        }
    }

    async fn stop(&mut self) -> Result<()> {
        match self {
            Self::Postgres(session) => session.stop().await,
            Self::Mysql(session) => session.stop().await,
        }
    }
}

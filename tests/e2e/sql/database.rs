//! One of the three engines, behind what the tests need of all of them.

use std::path::PathBuf;

use mortise_tests::{Mariadb, Postgres, query_sqlite, run_sqlite_script};
use tempfile::TempDir;

/// Every account's password, and the same as a URL has it.
pub const PASSWORD: &str = "hunter2/@#é";
const PASSWORD_IN_URL: &str = "hunter2%2F%40%23%C3%A9";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    Postgres,
    Mariadb,
    Sqlite,
}

pub enum Database {
    Postgres(Postgres),
    Mariadb(Mariadb),
    Sqlite(TempDir),
}

impl Engine {
    /// The one of these that is for this engine.
    pub fn pick<T>(self, postgres: T, mariadb: T, sqlite: T) -> T {
        match self {
            Self::Postgres => postgres,
            Self::Mariadb => mariadb,
            Self::Sqlite => sqlite,
        }
    }
}

impl Database {
    /// A database after this script. A server has the accounts `reader`, which may only select, and `writer`.
    pub async fn new(engine: Engine, script: &str) -> Self {
        let (database, accounts) = match engine {
            Engine::Postgres => {
                let postgres = Postgres::new().await;
                postgres.require_passwords().await;
                // The two log in by different methods: SCRAM and MD5.
                let accounts = format!(
                    "create role reader login password '{PASSWORD}';
                     set password_encryption = 'md5';
                     create role writer login password '{PASSWORD}';
                     grant select on all tables in schema public to reader;
                     grant all on all tables in schema public to writer;
                     grant all on all sequences in schema public to writer;"
                );
                (Self::Postgres(postgres), accounts)
            }
            Engine::Mariadb => {
                let accounts = format!(
                    "create user reader identified by '{PASSWORD}'; grant select on shop.* to reader;
                     create user writer identified by '{PASSWORD}'; grant all on shop.* to writer;"
                );
                (Self::Mariadb(Mariadb::new().await), accounts)
            }
            Engine::Sqlite => (Self::Sqlite(TempDir::new().unwrap()), String::new()),
        };
        database.run(&format!("{script}\n{accounts}"));
        database
    }

    pub fn url(&self, account: &str) -> String {
        match self {
            Self::Postgres(_) => format!("postgres://{account}:{PASSWORD_IN_URL}@127.0.0.1:{}/postgres", self.port()),
            Self::Mariadb(_) => format!("mysql://{account}:{PASSWORD_IN_URL}@127.0.0.1:{}/shop", self.port()),
            Self::Sqlite(folder) => format!("sqlite://{}", file_in(folder).display()),
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Postgres(server) => server.port(),
            Self::Mariadb(server) => server.port(),
            Self::Sqlite(_) => panic!("a file has no port"),
        }
    }

    /// Runs statements as the administrator.
    pub fn run(&self, script: &str) {
        match self {
            Self::Sqlite(folder) => run_sqlite_script(&file_in(folder), script),
            _ => drop(self.read(script)),
        }
    }

    /// Runs a query as the administrator, and gives its rows as lines, with `|` between values.
    pub fn read(&self, query: &str) -> String {
        match self {
            Self::Postgres(server) => server.script(query),
            Self::Mariadb(server) => server.sql(query),
            Self::Sqlite(folder) => query_sqlite(&file_in(folder), query),
        }
    }

    /// How many sessions the account has, and how many of those are asleep in a statement.
    pub fn sessions(&self, account: &str) -> (usize, usize) {
        let states = self.read(&match self {
            Self::Postgres(_) => {
                format!("select count(*), count(*) filter (where wait_event = 'PgSleep') from pg_stat_activity where usename = '{account}'")
            }
            _ => format!(
                "select count(*), coalesce(sum(state = 'User sleep'), 0) from information_schema.processlist where user = '{account}'"
            ),
        });
        let (all, asleep) = states.split_once('|').unwrap();
        (all.parse().unwrap(), asleep.parse().unwrap())
    }

    /// Stops a server as a crash would.
    pub fn stop(&mut self) {
        match self {
            Self::Postgres(server) => server.stop(),
            Self::Mariadb(server) => server.stop(),
            Self::Sqlite(_) => panic!("a file has no server"),
        }
    }

    pub async fn start(&mut self) {
        match self {
            Self::Postgres(server) => server.start().await,
            Self::Mariadb(server) => server.start().await,
            Self::Sqlite(_) => panic!("a file has no server"),
        }
    }
}

fn file_in(folder: &TempDir) -> PathBuf {
    folder.path().join("shop.db")
}

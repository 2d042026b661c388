//! What an operator relies on: both databases, replicas, fair shares, the audit chain, backups and monitoring.

/// Runs `async fn NAME(site: Site)` once on each database.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::production::Site;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Site::on_sqlite().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Site::on_postgres().await).await;
            }
        }
    )+};
}

mod audit;
mod backups;
mod changes;
mod container;
mod durability;
mod frozen;
mod listeners;
mod master_key;
mod migrations;
mod monitoring;
mod moving;
pub mod platform;
pub mod postgres_tls;
#[cfg(target_os = "linux")]
mod power_cuts;
mod removal;
mod replicas;
mod report_cache;
mod restoring;
mod secret_files;
mod shares;
mod store;
mod stored_values;
mod stress;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use mortise_tests::{Client, Home, Postgres, Server, http, query_sqlite, root};
use tokio::net::TcpSocket;
use tokio::process::{Child, Command};

/// A home with `ping` and the frozen plugins, on one of the databases.
pub struct Site {
    pub home: Home,
    pub postgres: Option<Postgres>,
}

impl Site {
    pub async fn on_sqlite() -> Self {
        Self::on(None).await
    }

    pub async fn on_postgres() -> Self {
        Self::on(Some(Postgres::new().await)).await
    }

    async fn on(postgres: Option<Postgres>) -> Self {
        let home = Home::absent();
        postgres.iter().for_each(|postgres| home.set("MORTISE_DATABASE_URL", &postgres.url()));
        home.init_with_only(&["ping"]).await;
        install_frozen_plugins(&home);
        Self { home, postgres }
    }

    /// A server, and a client of its tenant `default`.
    pub async fn serve(&self) -> (Server, Client) {
        let (key, server) = (self.home.key("default").await, self.home.serve().await);
        let client = server.client(&key);
        (server, client)
    }

    /// Another machine's home, given only the database's URL, the master key and the plugins directory.
    pub fn replica(&self) -> Home {
        let replica = Home::absent();
        for (name, value) in self.home.variables().iter().filter(|(name, _)| *name != "MORTISE_HOME") {
            replica.set(name, value);
        }
        replica.set("MORTISE_MASTER_KEY", &self.master_key());
        replica.set("MORTISE_PLUGINS_DIR", self.home.plugins().to_str().unwrap());
        replica
    }

    fn master_key(&self) -> String {
        std::fs::read_to_string(self.home.path().join("master.key")).unwrap()
    }

    fn sql(&self, script: &str) {
        match &self.postgres {
            Some(postgres) => drop(postgres.sql(script)),
            None => self.home.sql(script),
        }
    }

    fn query(&self, query: &str) -> String {
        match &self.postgres {
            Some(postgres) => postgres.sql(query),
            None => query_sqlite(&self.home.path().join("mortise.db"), query),
        }
    }
}

pub fn install_frozen_plugins(home: &Home) {
    for file in frozen_home().join("plugins").read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), home.plugins().join(file.file_name())).unwrap();
    }
}

/// Whether a file is there and holds this text anywhere in its bytes.
fn file_holds(file: &Path, text: &str) -> bool {
    std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

fn frozen_home() -> PathBuf {
    root().join("tests/frozen/0.1")
}

/// Whether this is `make stress`, which runs at full size and also checks the times.
pub fn is_stress() -> bool {
    std::env::var_os("MORTISE_STRESS").is_some()
}

/// A port that refuses connections for as long as the socket is held.
fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

fn admin_origin(server: &Server) -> String {
    server.log().split_once("Admin pages at ").unwrap().1.split_once("/\n").unwrap().0.to_owned()
}

async fn get(url: &str) -> (u16, String) {
    let response = http().get(url).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// A sample of `/metrics`, by its name and labels. One that is not there yet is 0.
async fn metric(server: &Server, sample: &str) -> u64 {
    let (_, text) = get(&format!("{}/metrics", admin_origin(server))).await;
    text.lines().find_map(|line| line.strip_prefix(sample)?.strip_prefix(' ')).map_or(0, |value| value.parse().unwrap())
}

/// Starts a server that `scripts/setup` unpacked, or else the one on the `PATH`. It is killed when dropped.
pub fn start_program(name: &str, arguments: &[&str]) -> Child {
    let unpacked = root().join(".tools/servers");
    let program = Some(unpacked.join("bin").join(name)).filter(|program| program.exists());
    let mut command = Command::new(program.unwrap_or_else(|| name.into()));
    command.args(arguments).env("LD_LIBRARY_PATH", unpacked.join("lib")).stderr(Stdio::null()).kill_on_drop(true);
    command.spawn().unwrap_or_else(|cause| panic!("{name}: {cause}. Run: scripts/setup test"))
}

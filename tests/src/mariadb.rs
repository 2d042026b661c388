use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::postgres::{succeed, succeed_with_input};
use crate::{eventually, free_port};

/// Small and without syncs, so that it starts quickly. `--no-defaults` must come first.
const OPTIONS: [&str; 5] = [
    "--no-defaults",
    "--loose-innodb-log-file-size=8M",
    "--innodb-buffer-pool-size=16M",
    "--innodb-flush-method=nosync",
    "--character-set-server=utf8mb4",
];

/// A real MariaDB server on loopback, with the empty database `shop`. It is stopped and removed when this is dropped.
///
/// If `MYSQLD` names MySQL's server program, that runs in MariaDB's place.
pub struct Mariadb {
    folder: TempDir,
    port: u16,
    tls_options: Vec<String>,
    server: Option<Child>,
}

impl Mariadb {
    pub async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut mariadb = Self { folder, port: free_port(), tls_options: Vec::new(), server: None };
        let mut install = mariadb.command(&mysql().unwrap_or("mariadb-install-db".into()));
        succeed(match Self::is_mysql() {
            true => install.arg("--initialize-insecure"),
            false => {
                install.args(["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"])
            }
        });
        mariadb.start().await;
        succeed_with_input(&mut mariadb.client(), "CREATE DATABASE shop");
        mariadb
    }

    pub fn is_mysql() -> bool {
        mysql().is_some()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Restarts it with TLS, with these PEM files.
    pub async fn offer_tls(&mut self, certificate: &Path, key: &Path) {
        self.tls_options =
            vec![format!("--ssl-cert={}", certificate.display()), format!("--ssl-key={}", key.display())];
        self.stop();
        self.start().await;
    }

    /// Starts it again after [`Mariadb::stop`].
    pub async fn start(&mut self) {
        let debian = Some(PathBuf::from("/usr/sbin/mariadbd")).filter(|program| program.exists());
        let mut server = self.command(&mysql().or(debian).unwrap_or("mariadbd".into()));
        server.args([
            "--bind-address=127.0.0.1",
            "--max-allowed-packet=256M",
            "--loose-mysqlx=0",
            "--secure-file-priv=",
        ]);
        server.arg(format!("--port={}", self.port)).arg(format!("--socket={}", self.socket().display()));
        self.server = Some(server.args(&self.tls_options).stderr(Stdio::null()).spawn().unwrap());
        eventually("MariaDB answers", async || {
            assert!(self.server.as_mut().unwrap().try_wait().unwrap().is_none(), "MariaDB ended");
            self.client().args(["--execute", "SELECT 1"]).output().unwrap().status.success()
        })
        .await;
    }

    /// Stops it as a crash would, with no goodbye to its clients.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }

    /// Runs SQL behind the host's back, and gives the rows as [`crate::Postgres::sql`] does.
    pub fn sql(&self, script: &str) -> String {
        succeed_with_input(self.client().arg("shop"), script).replace('\t', "|")
    }

    /// Two servers that shared a folder for temporary tables would delete each other's.
    fn command(&self, program: &Path) -> Command {
        let (mut command, folder) = (Command::new(program), self.folder.path().display());
        command.args(OPTIONS).args(rustix::process::geteuid().is_root().then_some("--user=root"));
        command.arg(format!("--datadir={folder}/data")).arg(format!("--tmpdir={folder}"));
        command
    }

    fn client(&self) -> Command {
        let mut client = Command::new("mariadb");
        client.args([
            "--no-defaults",
            "--user=root",
            "--batch",
            "--skip-column-names",
            "--default-character-set=utf8mb4",
        ]);
        client.arg("--socket").arg(self.socket());
        client
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}

impl Drop for Mariadb {
    fn drop(&mut self) {
        self.stop();
    }
}

fn mysql() -> Option<PathBuf> {
    std::env::var_os("MYSQLD").map(PathBuf::from)
}

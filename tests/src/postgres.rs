use std::fs::Permissions;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{eventually, free_port, root};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A real PostgreSQL server on loopback, with one empty database. It is stopped and removed when this is dropped.
pub struct Postgres {
    folder: TempDir,
    port: u16,
    server: Option<Child>,
}

impl Postgres {
    pub async fn new() -> Self {
        // Unpacking a new cluster takes a tenth of the time that making one does.
        static CLUSTER: LazyLock<Vec<u8>> = LazyLock::new(|| {
            let first = Postgres::in_empty_folder();
            let options = ["--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "--username=mortise"];
            succeed(first.command("initdb").args(options));
            Command::new("tar").args(["-cf", "-", "."]).current_dir(&first.folder).output().unwrap().stdout
        });
        let mut postgres = Self::in_empty_folder();
        succeed_with_input(Command::new("tar").args(["-xf", "-"]).current_dir(&postgres.folder), &*CLUSTER);
        postgres.start().await;
        postgres
    }

    fn in_empty_folder() -> Self {
        let folder = TempDir::new().unwrap();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { folder, port: free_port(), server: None }
    }

    pub fn url(&self) -> String {
        format!("postgres://mortise@127.0.0.1:{}/postgres", self.port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Has every account but the harness's own log in with its password.
    pub async fn require_passwords(&self) {
        let rules = "host all mortise 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n";
        std::fs::write(self.folder.path().join("pg_hba.conf"), rules).unwrap();
        let loaded_at = || self.sql("SELECT pg_conf_load_time()");
        let before = loaded_at();
        self.sql("SELECT pg_reload_conf()");
        eventually("PostgreSQL has read its rules", async || loaded_at() != before).await;
    }

    /// Makes another empty database, and gives its URL.
    pub fn add_database(&self, name: &str) -> String {
        self.sql(&format!("CREATE DATABASE {name}"));
        format!("postgres://mortise@127.0.0.1:{}/{name}", self.port)
    }

    /// Makes it offer TLS, with these PEM files.
    pub async fn offer_tls(&mut self, certificate: &Path, key: &Path) {
        for (file, name) in [(certificate, "server.crt"), (key, "server.key")] {
            let copy = self.folder.path().join(name);
            std::fs::copy(file, &copy).unwrap();
            std::fs::set_permissions(&copy, Permissions::from_mode(0o600)).unwrap();
            if geteuid().is_root() {
                std::os::unix::fs::chown(&copy, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        self.sql("ALTER SYSTEM SET ssl = on");
        self.sql("SELECT pg_reload_conf()");
        eventually("PostgreSQL offers TLS", async || self.sql("SHOW ssl") == "on").await;
    }

    /// Starts it again after [`Postgres::stop`].
    pub async fn start(&mut self) {
        let mut server = self.command("postgres");
        server.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", ""]);
        self.server = Some(server.stderr(Stdio::null()).spawn().unwrap());
        eventually("PostgreSQL answers", async || {
            assert!(self.server.as_mut().unwrap().try_wait().unwrap().is_none(), "PostgreSQL ended");
            self.command("pg_isready").args(["--quiet", "--dbname", &self.url()]).status().unwrap().success()
        })
        .await;
    }

    /// Starts it again as a standby, which takes no writes until `pg_promote()`.
    pub async fn restart_as_standby(&mut self) {
        self.stop();
        std::fs::write(self.folder.path().join("standby.signal"), "").unwrap();
        self.start().await;
    }

    /// Stops it as a crash would, with no goodbye to its clients.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = kill_process(Pid::from_child(&server), Signal::QUIT);
            let _ = server.wait();
        }
    }

    /// Runs SQL behind the host's back, and gives the rows.
    pub fn sql(&self, script: &str) -> String {
        succeed(self.command("psql").args(["-XAtq", "--command", script, &self.url()]))
    }

    /// As [`Postgres::sql`], for a script of any length. Each statement is a transaction of its own.
    pub fn script(&self, script: &str) -> String {
        let mut psql = self.command("psql");
        succeed_with_input(
            psql.env("PGCLIENTENCODING", "UTF8").args(["-XAtq", "--set=ON_ERROR_STOP=1", &self.url()]),
            script,
        )
    }

    /// Runs a statement in a transaction, which stays open until the child is waited for or dropped.
    pub fn open_transaction(&self, statement: &str) -> Child {
        let mut psql = self.command("psql").args(["-XAtq", &self.url()]).stdin(Stdio::piped()).spawn().unwrap();
        writeln!(psql.stdin.as_mut().unwrap(), "BEGIN; {statement};").unwrap();
        psql
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.env("PGDATA", self.folder.path()).current_dir(&self.folder);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Debian's folder, or that of `scripts/setup`, or else none, which leaves it to the `PATH`.
fn programs() -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten();
    let mut folders = versions.map(|version| version.unwrap().path()).chain([root().join(".tools/postgres")]);
    folders.find(|folder| folder.join("bin/initdb").exists()).map(|folder| folder.join("bin")).unwrap_or_default()
}

pub(crate) fn succeed_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    succeed(command.stdin(file))
}

pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}. Run: scripts/setup test"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio as Pipe;
use std::sync::Mutex;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{PATIENCE, Server, Stdio, binary, guest, root, run_sqlite_script, write};

/// With this file in a plugins directory, `init` takes the stock plugins there for complete.
const STOCK_RECORD: &str = ".stock.json";

/// A temporary home, and beside it an empty workspace in which commands start.
pub struct Home {
    _folder: TempDir,
    root: PathBuf,
    variables: Mutex<BTreeMap<String, String>>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    /// A home after `mortise init`: the stock plugins, and tenant `default`.
    pub async fn new() -> Self {
        let home = Self::absent();
        home.init_with(|_| true).await;
        home
    }

    /// As [`Home::new`], with only these of the stock plugins. It starts sooner.
    pub async fn with_only(stock: &[&str]) -> Self {
        let home = Self::absent();
        home.init_with_only(stock).await;
        home
    }

    /// Makes an absent home what [`Home::with_only`] gives, for a test that must set a variable first.
    pub async fn init_with_only(&self, stock: &[&str]) {
        self.init_with(|name| name == STOCK_RECORD || stock.contains(&name.split('.').next().unwrap())).await;
        std::fs::remove_file(self.plugins().join(STOCK_RECORD)).unwrap();
    }

    /// Runs `init` with the wanted stock files already in place. Hashing and syncing them is most of its time, so only the
    /// first home of a run has it do that, and the others get copies.
    async fn init_with(&self, is_wanted: impl Fn(&str) -> bool) {
        static STOCK_FILES: OnceCell<Vec<(String, Vec<u8>)>> = OnceCell::const_new();
        let files = STOCK_FILES.get_or_init(Self::stock_files).await;
        DirBuilder::new().recursive(true).mode(0o700).create(self.plugins()).unwrap();
        for (name, contents) in files.iter().filter(|(name, _)| is_wanted(name)) {
            write(self.plugins().join(name), contents);
        }
        self.run(&["init"]).await;
    }

    /// The name and the contents of each file that `init` puts into a plugins directory.
    async fn stock_files() -> Vec<(String, Vec<u8>)> {
        let home = Self::absent();
        home.run(&["init"]).await;
        let files = home.plugins().read_dir().unwrap().map(Result::unwrap);
        files.map(|file| (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap())).collect()
    }

    /// Removes the other plugins.
    pub fn keep_only(&self, stock: &[&str]) {
        for file in self.plugins().read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if !stock.iter().any(|name| file.file_stem().unwrap() == *name) {
                std::fs::remove_file(file).unwrap();
            }
        }
    }

    /// A place where no home has been made yet.
    pub fn absent() -> Self {
        let folder = TempDir::new().unwrap();
        let home = Self { root: folder.path().canonicalize().unwrap(), _folder: folder, variables: Mutex::default() };
        std::fs::create_dir(home.workspace()).unwrap();
        home.set("MORTISE_HOME", home.path().to_str().unwrap());
        // All tests share compiled code, and compile only what they call.
        home.set("MORTISE_CACHE_DIR", root().join("target/compiled").to_str().unwrap());
        home.set("MORTISE_SANDBOX_PRECOMPILE", "false");
        // An unoptimised compiler on a busy machine takes minutes over a large component.
        home.set("MORTISE_SANDBOX_COMPILE_TIMEOUT", "1h");
        home.set("MORTISE_ADMIN_LISTEN", "127.0.0.1:0");
        home
    }

    pub fn path(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn plugins(&self) -> PathBuf {
        self.path().join("plugins")
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("workspace")
    }

    /// A path outside both the home and the workspace.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Sets an environment variable for every later command.
    pub fn set(&self, name: &str, value: &str) {
        self.variables.lock().unwrap().insert(name.to_owned(), value.to_owned());
    }

    /// The variables that lead a command to this home.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.variables.lock().unwrap().clone()
    }

    /// Sends requests for these origins to a loopback fake.
    pub fn rewrite(&self, origins: &[&str], to: &str) {
        let pairs: Vec<_> = origins.iter().map(|origin| format!("{origin:?} = {to:?}")).collect();
        self.set("MORTISE_NETWORK_REWRITE", &format!("{{ {} }}", pairs.join(", ")));
    }

    /// Drops in a test guest, with no grant.
    pub fn install(&self, name: &str) {
        self.install_file(name, &guest(name));
    }

    pub fn install_file(&self, name: &str, component: &Path) {
        std::fs::copy(component, self.plugins().join(format!("{name}.wasm"))).unwrap();
    }

    /// Replaces a plugin's grant file.
    pub fn write_grant(&self, plugin: &str, toml: &str) {
        write(self.plugins().join(format!("{plugin}.toml")), toml);
    }

    /// The binary, set up for this home. Its own process group keeps it off the developer's terminal.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).envs(self.variables()).current_dir(self.workspace());
        command.process_group(0).kill_on_drop(true).stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::piped());
        command
    }

    /// Runs a command that must succeed, and gives its stdout, trimmed.
    pub async fn run(&self, arguments: &[&str]) -> String {
        let output = self.pipe(arguments, "").await;
        assert_eq!(output.code, 0, "mortise {arguments:?}: {output:#?}");
        output.stdout.trim().to_owned()
    }

    /// Runs a command that must succeed and print JSON.
    pub async fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(arguments).await).unwrap()
    }

    /// Runs a command that must succeed, and gives what it told the user on stderr.
    pub async fn said(&self, arguments: &[&str]) -> String {
        let output = self.pipe(arguments, "").await;
        assert_eq!(output.code, 0, "mortise {arguments:?}: {output:#?}");
        output.stderr
    }

    /// The result or the error of one call on the command line.
    pub async fn call(&self, tool: &str, arguments: Value, flags: &[&str]) -> Value {
        let output = self.pipe(&[&["call", tool, &arguments.to_string()], flags].concat(), "").await;
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("mortise call {tool}: {output:#?}"))
    }

    /// Runs a command that must fail, though not by a panic or a signal, and gives all that it printed.
    pub async fn fail(&self, arguments: &[&str]) -> String {
        let output = self.pipe(arguments, "").await;
        assert!(matches!(output.code, 1 | 2), "mortise {arguments:?}: {output:#?}");
        output.stdout + &output.stderr
    }

    /// Runs a command with this on its stdin.
    pub async fn pipe(&self, arguments: &[&str], input: &str) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        // A command may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Output { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// A new key for a tenant.
    pub async fn key(&self, tenant: &str) -> String {
        self.run(&["key", "create", tenant]).await
    }

    /// Adds a tenant, and gives a key for it.
    pub async fn tenant(&self, name: &str) -> String {
        self.run(&["tenant", "add", name]).await;
        self.key(name).await
    }

    /// Stores a tenant's default connection to a plugin, untried, in place of any that is there.
    pub async fn connect(&self, tenant: &str, plugin: &str, fields: &Value) {
        self.connect_with(&[tenant, plugin], fields).await;
    }

    /// As [`Home::connect`], with all of the command's arguments, such as `--name`.
    pub async fn connect_with(&self, arguments: &[&str], fields: &Value) {
        let output = self.pipe(&[&["connect", "--yes", "--no-test"], arguments].concat(), &fields.to_string()).await;
        assert_eq!(output.code, 0, "{output:#?}");
    }

    /// The audit rows of calls (`mcp.*`), oldest first.
    pub async fn audit(&self) -> Vec<Value> {
        let mut rows = self.whole_audit().await;
        rows.retain(|row| row["event"].as_str().unwrap().starts_with("mcp."));
        rows
    }

    pub async fn whole_audit(&self) -> Vec<Value> {
        let lines = self.run(&["audit", "list", "--json"]).await;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs SQL on the home's SQLite file, behind the host's back.
    pub fn sql(&self, script: &str) {
        run_sqlite_script(&self.path().join("mortise.db"), script);
    }

    /// Starts `mortise serve` on a free port.
    pub async fn serve(&self) -> Server {
        Server::start(self.command(&["serve", "--listen", "127.0.0.1:0"])).await
    }

    /// Starts `mortise stdio` with these flags, and initializes it.
    pub async fn stdio(&self, flags: &[&str]) -> Stdio {
        let mut stdio = Stdio::start(self.command(&[&["stdio"], flags].concat()));
        stdio.initialize(serde_json::json!({})).await;
        stdio
    }
}

//! The commands. Data goes to stdout, and all else to stderr.

mod ask;
mod audit;
mod author;
mod browser;
mod cache;
mod call;
mod client_config;
mod connect;
mod connect_browser;
mod connection;
mod context;
mod db;
mod demo;
mod doctor;
mod init;
mod key;
mod master_key;
mod output;
mod plugin;
mod remedies;
mod report;
mod serve;
mod stdio;
mod tenant;
mod upstream;
mod user;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use store::Migrating;

use self::context::Context;
use self::output::Reported;

/// An MCP host whose tools are sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "mortise", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The folder of the settings, the database and the plugins [default: the platform's data folder]
    #[arg(long, global = true, env = "MORTISE_HOME", value_name = "DIR", help_heading = "Global options")]
    home: Option<PathBuf>,
    /// The plugins directory [default: `plugins` in the home]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    plugins: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

const AFTER_HELP: &str = "\
Example:
  mortise call ping

Exit codes: 0 done, 1 failed, 2 wrong usage.";

#[derive(Subcommand)]
enum Command {
    Init(init::InitCommand),
    Serve(serve::ServeCommand),
    Stdio(stdio::StdioCommand),
    Demo(demo::DemoCommand),
    Call(call::CallCommand),
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    #[command(subcommand)]
    Upstream(upstream::UpstreamCommand),
    #[command(subcommand)]
    Tenant(tenant::TenantCommand),
    #[command(subcommand)]
    Key(key::KeyCommand),
    #[command(subcommand)]
    User(user::UserCommand),
    Connect(connect::ConnectCommand),
    #[command(subcommand)]
    Connection(connection::ConnectionCommand),
    #[command(subcommand)]
    Cache(cache::CacheCommand),
    #[command(subcommand)]
    Audit(audit::AuditCommand),
    #[command(subcommand)]
    Db(db::DbCommand),
    #[command(subcommand)]
    MasterKey(master_key::MasterKeyCommand),
    Doctor(doctor::DoctorCommand),
    ClientConfig(client_config::ClientConfigCommand),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  mortise completions bash > ~/.local/share/bash-completion/completions/mortise")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    if let Some(code) = ::upstream::supervise_if_asked().or_else(wasm::compile_if_asked) {
        return code;
    }
    let cli = Cli::parse();
    install_tls_provider();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(cli.run());
        telemetry::flush_traces();
        // A compilation that nobody waits for any more must not hold up the end.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output, such as `head`, has had enough.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            if !error.is::<Reported>() {
                output::complain(&error);
            }
            ExitCode::FAILURE
        }
    }
}

/// Chooses the cryptography for all TLS, without which no HTTP client or listener can be made.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
fn install_tls_provider() {
    // It fails only if one is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

impl Cli {
    async fn run(self) -> Result<()> {
        let migrating = match self.command {
            Command::Serve(_) | Command::Db(db::DbCommand::Migrate) => Migrating::Always,
            _ => Migrating::UnlessShared,
        };
        let mut context = Context::new(self.home, self.plugins, self.json, migrating);
        context.is_trial = matches!(&self.command, Command::Call(command) if command.plugin.is_some());
        let outcome = match self.command {
            Command::Init(command) => command.run(&context).await,
            Command::Serve(command) => command.run(&context).await,
            Command::Stdio(command) => command.run(&context).await,
            Command::Demo(command) => command.run().await,
            Command::Call(command) => command.run(&context).await,
            Command::Plugin(command) => command.run(&context).await,
            Command::Upstream(command) => command.run(&context).await,
            Command::Tenant(command) => command.run(&context).await,
            Command::Key(command) => command.run(&context).await,
            Command::User(command) => command.run(&context).await,
            Command::Connect(command) => command.run(&context).await,
            Command::Connection(command) => command.run(&context).await,
            Command::Cache(command) => command.run(&context).await,
            Command::Audit(command) => command.run(&context).await,
            Command::Db(command) => command.run(&context).await,
            Command::MasterKey(command) => command.run(&context).await,
            Command::Doctor(command) => command.run(&context).await,
            Command::ClientConfig(command) => command.run(&context),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "mortise", &mut script);
                output::print(String::from_utf8_lossy(&script).trim_end())
            }
        };
        context.close().await;
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        fn check(command: &clap::Command) {
            command.get_subcommands().for_each(check);
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples = Vec::from_iter(help.lines().filter_map(|line| line.split_once("mortise ")));
            assert!(command.has_subcommands() || !examples.is_empty(), "{command} has no example");
            for (_, example) in examples {
                let words =
                    shlex::split(example).unwrap().into_iter().take_while(|word| !["<", ">", "|"].contains(&&**word));
                let parsed = Cli::try_parse_from(["mortise".to_owned()].into_iter().chain(words));
                assert!(parsed.is_ok(), "{example}: {}", parsed.err().unwrap());
            }
        }
        check(&Cli::command());
    }
}

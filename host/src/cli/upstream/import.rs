//! `mortise upstream import`.

use std::path::PathBuf;

use admin::upstreams::ClientConfig;
use anyhow::{Result, ensure};
use clap::Args;
use model::Name;

use super::Common;
use super::approve::{Adding, Opened, shown};
use crate::cli::ask::confirm;
use crate::cli::output::{complain, say, say_section};
use crate::cli::{Context, client_config};

/// Add the servers in an MCP client's configuration, and print the entry that replaces them
#[derive(Args)]
#[command(after_help = "Examples:
  mortise upstream import ~/.cursor/mcp.json
  mortise upstream import ~/.codex/config.toml --server github")]
pub struct ImportCommand {
    /// A file of Claude Code, Claude Desktop, Cursor, VS Code, Codex or Gemini CLI. It is left as it is
    file: PathBuf,
    #[command(flatten)]
    common: Common,
    /// Import only this entry
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
}

impl ImportCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let ClientConfig { client, mut servers, skipped } = ClientConfig::read(&self.file, &context.home()?.root)?;
        let is_named = |name: &String, key: &String| key.eq_ignore_ascii_case(name.trim());
        for name in &self.server {
            let known = Vec::from_iter(servers.iter().map(|(key, _)| key.as_str())).join(", ");
            ensure!(
                servers.iter().any(|(key, _)| is_named(name, key)),
                "there is no entry {name:?} to import, only: {known}"
            );
        }
        servers.retain(|(key, _)| self.server.is_empty() || self.server.iter().any(|name| is_named(name, key)));
        say_section("Skipped, since they are turned off or are this host", &skipped);
        let usable = servers.iter().filter_map(|(_, new)| new.as_ref().ok());
        let found = Vec::from_iter(usable.map(|new| format!("{}: {}", new.name, shown(&new.file.server))));
        say_section("Found", &found);
        // Reading a server's definitions runs its command, which came from a file and not from the operator's hand.
        let question = "Connect to these, and run these commands outside the sandbox?";
        ensure!(self.common.yes || found.is_empty() || confirm(question)?, "nothing was imported");

        let (opened, mut added, mut failed) = (Opened::new(context, &self.common).await?, Vec::new(), Vec::new());
        for (key, new) in servers {
            let outcome = match new {
                Ok(new) => opened.add(new, Adding::Imported).await,
                Err(cause) => Err(cause.context(format!("cannot add {key}"))),
            };
            match outcome {
                Ok(_) => added.push(key),
                Err(error) => {
                    complain(&error);
                    failed.push(key);
                }
            }
            say("");
        }
        if !added.is_empty() {
            say(format!("In {}, which is unchanged, put this in place of {}:", self.file.display(), added.join(", ")));
            let tenant: Option<&Name> =
                Some(&self.common.tenant).filter(|name| ***name != *admin::setup::DEFAULT_TENANT);
            client_config::print_replacement(context, client, tenant)?;
        }
        ensure!(failed.is_empty(), "these were not imported, so keep their entries: {}", failed.join(", "));
        Ok(())
    }
}

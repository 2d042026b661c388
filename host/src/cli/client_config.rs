//! `mortise client-config`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use model::Name;
use serde_json::{Value, json};
use url::Url;

use super::Context;
use super::output::{print, say};

/// An entry names this variable rather than holding a key, since such files get committed.
const KEY_VARIABLE: &str = "MORTISE_API_KEY";

/// Print the entry that adds this host to an MCP client
#[derive(Args)]
#[command(after_help = "Examples:
  mortise client-config claude-code > .mcp.json
  mortise client-config cursor --url http://127.0.0.1:3001/mcp")]
pub struct ClientConfigCommand {
    #[arg(ignore_case = true)]
    client: ClientKind,
    /// Reach a running host at this URL, with the key in MORTISE_API_KEY, instead of starting one on stdio
    #[arg(long)]
    url: Option<Url>,
    /// The folder that tools may read [default: the client's project]
    #[arg(long, value_name = "DIR", conflicts_with = "url")]
    workspace: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ClientKind {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(name = "vscode", alias = "vs-code")]
    VsCode,
    Codex,
    #[value(alias = "gemini")]
    GeminiCli,
}

impl ClientConfigCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        let entry = match &self.url {
            Some(url) => self.client.over_http(url)?,
            None => self.on_stdio(context, None)?,
        };
        say(format!("Merge this into {}:", self.client.place().1));
        self.print(context, entry)
    }

    fn print(&self, context: &Context, entry: Value) -> Result<()> {
        let (table, _) = self.client.place();
        let mut config = json!({ table: { "mortise": entry } });
        if self.client == ClientKind::VsCode && self.url.is_some() {
            config["inputs"] = json!([{ "type": "promptString", "id": "mortise-key", "description": "Mortise key", "password": true }]);
        }
        match self.client {
            ClientKind::Codex if !context.as_json => print(toml::to_string(&config)?.trim_end()),
            _ => print(format!("{config:#}")),
        }
    }

    /// Paths are absolute, since a client has its own PATH and starts servers where it likes.
    fn on_stdio(&self, context: &Context, tenant: Option<&Name>) -> Result<Value> {
        let home = context.home()?;
        let mut args = vec![json!("stdio"), json!("--home"), json!(home.root)];
        if home.plugins != home.root.join(&home.settings.plugins_dir) {
            args.extend([json!("--plugins"), json!(home.plugins)]);
        }
        args.extend(tenant.into_iter().flat_map(|tenant| [json!("--tenant"), json!(tenant)]));
        let workspace = match (&self.workspace, self.client) {
            (Some(folder), _) => Some(home.mountable(folder)?),
            (None, ClientKind::Cursor | ClientKind::VsCode) => Some("${workspaceFolder}".into()),
            // Claude Desktop has no notion of a project, so it gets the present folder.
            (None, ClientKind::ClaudeDesktop) => home.mountable(".".as_ref()).ok(),
            (None, _) => None,
        };
        args.extend(workspace.into_iter().flat_map(|folder| [json!("--workspace"), json!(folder)]));
        let command = std::env::current_exe()?;
        Ok(match self.client {
            ClientKind::ClaudeCode | ClientKind::Cursor | ClientKind::VsCode => {
                json!({ "type": "stdio", "command": command, "args": args })
            }
            ClientKind::ClaudeDesktop | ClientKind::Codex | ClientKind::GeminiCli => {
                json!({ "command": command, "args": args })
            }
        })
    }
}

/// Prints the entry that takes the place of the servers which were imported from a client's file.
pub fn print_replacement(context: &Context, client: admin::upstreams::ClientKind, tenant: Option<&Name>) -> Result<()> {
    use admin::upstreams::ClientKind as Imported;
    let client = match client {
        Imported::ClaudeCode => ClientKind::ClaudeCode,
        Imported::ClaudeDesktop => ClientKind::ClaudeDesktop,
        Imported::Cursor => ClientKind::Cursor,
        Imported::VsCode => ClientKind::VsCode,
        Imported::Codex => ClientKind::Codex,
        Imported::GeminiCli => ClientKind::GeminiCli,
    };
    let command = ClientConfigCommand { client, url: None, workspace: None };
    command.print(context, command.on_stdio(context, tenant)?)
}

impl ClientKind {
    /// The table that holds servers, and its file.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::ClaudeCode => ("mcpServers", ".mcp.json in your project"),
            Self::ClaudeDesktop => ("mcpServers", "claude_desktop_config.json (Settings > Developer > Edit Config)"),
            Self::Cursor => ("mcpServers", ".cursor/mcp.json in your project"),
            Self::VsCode => ("servers", ".vscode/mcp.json in your project"),
            Self::Codex => ("mcp_servers", "~/.codex/config.toml"),
            Self::GeminiCli => ("mcpServers", "~/.gemini/settings.json"),
        }
    }

    fn over_http(self, url: &Url) -> Result<Value> {
        let headers = |key: String| json!({ "Authorization": format!("Bearer ${{{key}}}") });
        Ok(match self {
            Self::ClaudeCode => json!({ "type": "http", "url": url, "headers": headers(KEY_VARIABLE.to_owned()) }),
            Self::Cursor => json!({ "url": url, "headers": headers(format!("env:{KEY_VARIABLE}")) }),
            Self::VsCode => json!({ "type": "http", "url": url, "headers": headers("input:mortise-key".to_owned()) }),
            Self::Codex => json!({ "url": url, "bearer_token_env_var": KEY_VARIABLE }),
            Self::GeminiCli => json!({ "httpUrl": url, "headers": headers(KEY_VARIABLE.to_owned()) }),
            Self::ClaudeDesktop => {
                bail!(
                    "Claude Desktop's file takes no URL. Leave out --url, or set up OAuth and add {url} under Settings > Connectors"
                )
            }
        })
    }
}

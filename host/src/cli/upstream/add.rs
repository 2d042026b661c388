//! `mortise upstream add`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use admin::upstreams::{FoundSecrets, NewUpstream};
use anyhow::{Context as _, Result};
use clap::Args;
use model::{AddressRange, Name, Permission};
use upstream::{Server, UpstreamFile};
use url::Url;

use super::Common;
use super::approve::{Adding, Opened, as_json};
use crate::cli::Context;
use crate::cli::browser::BrowserOptions;
use crate::cli::output::print_json;
use crate::cli::plugin::parse_pair;

const FOR_URL: &str = "For a URL";
const FOR_COMMAND: &str = "For a command";

/// Add an MCP server, after showing its definitions. A command runs outside the sandbox
#[derive(Args)]
#[command(after_help = "Examples:
  mortise upstream add linear https://mcp.example.com/mcp
  mortise upstream add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs
  mortise upstream add github --token-env GITHUB_TOKEN -- github-mcp-server stdio < token.txt")]
pub struct AddCommand {
    /// The plugin's name, which goes before its tools' names
    name: Name,
    /// The server's URL, for streamable HTTP or the older HTTP+SSE
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// The command that starts a server on stdio
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    common: Common,
    /// Follow the server's definitions as they change, without asking
    #[arg(long)]
    no_pin: bool,
    /// Serve only the tools whose names match
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// List one of its tools or prompts under another name
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_pair)]
    alias: Vec<(String, String)>,
    /// Let it put questions to callers' models
    #[arg(long)]
    sampling: bool,
    /// Let it read callers' roots
    #[arg(long)]
    roots: bool,
    /// List its schemas as it wrote them, without the host's repairs
    #[arg(long)]
    verbatim_schemas: bool,
    /// On stdio or HTTP+SSE, run different clients' calls at once; calls that overlap get no logs or questions
    #[arg(long)]
    parallel: bool,
    /// Accept a secret that is too short to blank in replies, and never blank it
    #[arg(long, value_name = "FIELD")]
    unblanked: Vec<String>,
    #[command(flatten)]
    sign_in: BrowserOptions,
    /// A further private address or range that it may lead to, such as its authorization server's
    #[arg(long, conflicts_with = "command", help_heading = FOR_URL)]
    address: Vec<AddressRange>,
    /// Ask for a token, and send it in this header; `Authorization` gets `Bearer` before it
    #[arg(long, value_name = "NAME", conflicts_with_all = ["command", "browser"], help_heading = FOR_URL)]
    token_header: Vec<String>,
    /// Send this header too
    #[arg(long, value_name = "NAME: VALUE", conflicts_with = "command", help_heading = FOR_URL)]
    header: Vec<String>,
    /// Ask for a token, and pass it in this variable
    #[arg(long, value_name = "NAME", conflicts_with = "url", help_heading = FOR_COMMAND)]
    token_env: Vec<String>,
    /// Set a variable, or with only a name pass on the host's
    #[arg(long, value_name = "NAME[=VALUE]", conflicts_with = "url", help_heading = FOR_COMMAND)]
    env: Vec<String>,
    /// The folder that it starts in [default: the current folder]
    #[arg(long, value_name = "DIR", conflicts_with = "url", help_heading = FOR_COMMAND)]
    cwd: Option<PathBuf>,
    /// Run it without Landlock, as rootless containers need; it then serves remote callers only if granted
    #[arg(long, conflicts_with = "url", help_heading = FOR_COMMAND)]
    unconfined: bool,
}

impl AddCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (mut new, opened) = (self.upstream()?, Opened::new(context, &self.common).await?);
        if self.sign_in.browser {
            let server = &mut new.file.server;
            let has_header = server.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
            anyhow::ensure!(
                !server.is_child() && !has_header,
                "--browser is for a URL that is sent no Authorization header"
            );
            server.send_bearer_token();
            server.sign_in = true;
            opened.sign_in(&mut new, &self.sign_in).await.with_context(|| format!("cannot add {}", self.name))?;
        }
        let proposal = opened.add(new, Adding::Typed).await?;
        if context.as_json { print_json(&as_json(&proposal)) } else { Ok(()) }
    }

    fn upstream(&self) -> Result<NewUpstream> {
        let (mut secrets, mut permissions) = (FoundSecrets::default(), Vec::new());
        let (mut headers, mut env) = (BTreeMap::new(), BTreeMap::new());
        // These two are parsed here, since clap's errors would repeat a value, which may hold a secret.
        for header in &self.header {
            let (name, value) = header.split_once(':').context("write --header 'NAME: VALUE'")?;
            headers.insert(name.trim().to_owned(), value.trim().to_owned());
        }
        let url = self.url.as_ref().map(|url| Url::parse(url.trim())).transpose();
        let url =
            url.context("the URL is not valid. Write it as https://mcp.example.com/mcp, or put -- before a command")?;
        for name in self.token_header.iter().map(|name| name.trim()) {
            let scheme = if name.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" };
            headers.insert(name.to_owned(), format!("{scheme}{}", secrets.add(name, None)));
        }
        for variable in &self.env {
            match variable.split_once('=') {
                Some((name, value)) => _ = env.insert(name.trim().to_owned(), value.to_owned()),
                None => permissions.push(Permission::Env(variable.trim().to_owned())),
            }
        }
        env.extend(self.token_env.iter().map(|name| (name.trim().to_owned(), secrets.add(name, None))));
        permissions.extend(self.address.iter().copied().map(Permission::Address));
        permissions.extend(self.sampling.then_some(Permission::Sampling));
        permissions.extend(self.roots.then_some(Permission::Roots));
        let cwd = url.is_none().then(|| self.cwd.clone().unwrap_or_else(|| ".".into()));
        let cwd =
            cwd.map(|cwd| cwd.canonicalize().with_context(|| format!("cannot open {}", cwd.display()))).transpose()?;

        let (command, unconfined, parallel) = (self.command.clone(), self.unconfined, self.parallel);
        let mut server = Server { url, headers, command, cwd, env, unconfined, parallel, ..Server::default() };
        let values = secrets.take_from(&mut server)?;
        server.check().with_context(|| format!("cannot add {}", self.name))?;
        let (follows, verbatim_schemas) = (self.no_pin.then(|| self.common.tenant.clone()), self.verbatim_schemas);
        let file = UpstreamFile { server, follows, verbatim_schemas, ..UpstreamFile::default() };
        let (aliases, only, unblanked) = (self.alias.clone(), self.only.clone(), self.unblanked.clone());
        if let Some(field) = unblanked.iter().find(|field| **field != "token" && !file.server.secrets.contains(field)) {
            anyhow::bail!("there is no secret {field:?} to leave unblanked");
        }
        Ok(NewUpstream { permissions, aliases, only, unblanked, ..NewUpstream::new(self.name.clone(), file, values) })
    }
}

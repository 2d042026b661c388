//! `plugin dev`: serves a project from a throwaway home, and loads it anew after each save.
//!
//! `sources` notices a save, `builder` turns the project into something that runs, and `loader` hands that to the
//! host's catalog. Calls then take the same pipeline and sandbox as those of an installed plugin.

mod builder;
mod engines;
mod loader;
mod reloader;
mod sources;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use admin::plugins::{Stock, StockPlugin};
use admin::setup::{DEFAULT_TENANT, Preparation, prepare_home};
use anyhow::{Context as _, Result};
use clap::Args;
use home::Home;
use model::{Principal, Scope, Settings};
use runtime::Host;
use runtime::catalog::Source;
use server::mcp::serve_stdio;
use store::{Actor, Migrating};
use tokio_util::sync::CancellationToken;

use self::builder::Builder;
use self::loader::DevLoader;
use self::reloader::Reloader;
use super::language::Language;
use crate::cli::context::{loaders_with, stop_signal};
use crate::cli::demo::{bind_or_any_port, new_key};
use crate::cli::serve::{bind, serve};
use crate::stock::BuiltStock;

/// How long the first build may keep a stdio client waiting. Clients give up on a server after about 30 seconds.
const STDIO_PATIENCE: Duration = Duration::from_secs(20);

/// Serve a project from a throwaway home, and load it anew after each save
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin dev
  mortise plugin dev tickets --grant --connection ~/tickets-token.json
  mortise plugin dev greeter --stdio")]
pub struct DevCommand {
    /// The project's folder
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// Serve a client on stdin and stdout too
    #[arg(long)]
    stdio: bool,
    /// The address and port [default: 127.0.0.1:3001; a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Grant all that the plugin asks for, besides what NAME.toml in the project grants
    #[arg(long)]
    grant: bool,
    /// Connect the plugin with the fields in this JSON file
    #[arg(long, value_name = "FILE")]
    connection: Option<PathBuf>,
    /// The folder that its tools may read [default: the current folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Serve the stock plugins and made-up ad data too, to try an adapter or a report
    #[arg(long)]
    stock: bool,
}

struct NoStock;

impl DevCommand {
    pub async fn run(self) -> Result<()> {
        let project = self.folder.canonicalize().with_context(|| format!("cannot read {}", self.folder.display()))?;
        let language = Language::of(&project)?;
        let scratch = tempfile::Builder::new().prefix("mortise-dev-").tempdir()?;
        let stop = stop_signal()?;
        // Of the user's settings it takes only these, so that it can never touch a real database.
        let Home { root, plugins, cache, settings } =
            Home::locate(Some(scratch.path().join("home")), Some(scratch.path().join("home/plugins")))?;
        let Settings { log, mut sandbox, admin, server, network, limits, .. } = settings;
        sandbox.precompile = false;
        let settings = Settings { log, sandbox, admin, network, limits, ..Settings::default() };
        let home = Home { root, plugins, cache, settings };
        telemetry::start_logs(&home.settings)?;
        egress::Network::configure(&home.settings.network, &home.root)?;

        let builder = Builder::new(&home, language, &project, scratch.path());
        let mut loaders = loaders_with(builder.interpreters().clone(), upstream::UpstreamLoader::new(&home));
        let loader = DevLoader::new(loaders.components);
        loaders.components = loader.clone();
        let stock: &dyn Stock = if self.stock { &BuiltStock } else { &NoStock };
        let (store, _) = prepare_home(&home, stock, &loaders, Preparation::Demo, Migrating::Always).await?;
        let tenant = admin::tenants::find(&store.tenants, &DEFAULT_TENANT.parse()?).await?;
        let workspace = std::path::absolute(self.workspace.as_deref().unwrap_or(".".as_ref()))?;
        let set = admin::tenants::set_workspace(&home, &store, &Actor::CommandLine, &tenant.id, Some(&workspace)).await;
        // The current folder may be one that no plugin can be given, which matters only to a plugin that asks for it.
        if self.workspace.is_some() {
            set?;
        }
        let (key, admin_key) = (new_key(&store, Some(tenant.id.clone())).await?, new_key(&store, None).await?);

        let listener = self.listen.map_or_else(|| bind_or_any_port(server.listen), |address| bind(address, None))?;
        let console = bind_or_any_port(home.settings.admin.listen)?;
        let invitation = format!(
            "\nTry its tools in the console:\n  {}/sign-in#key={admin_key}\n\
             Or give a client {}/mcp, with the header:\n  X-Api-Key: {key}\n",
            console.origin, listener.origin
        );
        let host = Host::open(home, store, &loaders, Source::Watched).await?;
        let reloader = Reloader::new(host.clone(), loader, builder, tenant.clone(), self.grant, self.connection);

        let first_build = CancellationToken::new();
        let serving = async {
            // Many clients list tools only once.
            let patience = if self.stdio { STDIO_PATIENCE } else { Duration::MAX };
            tokio::select! {
                _ = tokio::time::timeout(patience, first_build.cancelled()) => {}
                () = stop => return Ok(()),
            }
            let over_http = serve(host.clone(), listener, Some(console), Some(invitation));
            if !self.stdio {
                return over_http.await;
            }
            let caller = Principal::local(tenant, Scope::everything(), workspace);
            tokio::select! {
                served = serve_stdio(host.clone(), caller, stop_signal()?) => served,
                Err(cause) = over_http => Err(cause),
            }
        };
        tokio::select! {
            served = serving => served,
            never = reloader.follow(&first_build) => match never {},
        }
    }
}

impl Stock for NoStock {
    fn build_id(&self) -> Result<String> {
        Ok("none".to_owned())
    }

    fn plugins(&self) -> Result<Vec<StockPlugin>> {
        Ok(Vec::new())
    }
}

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::json;
use tokio::net::TcpListener;

use super::context::{Context, stop_signal};
use super::output::say;
use crate::auth::Gate;
use crate::call::Host;
use crate::catalog::Source;
use crate::config::{Home, Scope, ServerSettings, Settings};
use crate::install::{DEFAULT_TENANT, Preparation, prepare_home};
use crate::mcp;
use crate::store::{Actor, NewKey};
use crate::telemetry::start_logs;

/// For the replies of calls that were cut short to reach their clients.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// Serve MCP over HTTP
#[derive(Args)]
#[command(after_help = "Example:\n  mortise serve --listen 127.0.0.1:3001")]
pub struct Serve {
    /// The address and port [default: 127.0.0.1:3001]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

/// Serve a throwaway home with made-up ad data
#[derive(Args)]
#[command(after_help = "Example:\n  mortise demo")]
pub struct Demo {
    /// The address and port [default: 127.0.0.1:3001, or a free port]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

impl Serve {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings = &context.home()?.settings.server;
        let address = self.listen.unwrap_or(settings.listen);
        let is_safe = settings.anonymous_tenant.is_none() || address.ip().is_loopback();
        ensure!(is_safe, "server.anonymous_tenant lets anyone in, so it works only on loopback, not on {address}");
        let host = context.host(Source::Watched).await?;
        serve(host, bind(address).await?, None).await
    }
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("mortise-demo-").tempdir()?;
        // Of the user's settings it takes only these, so that it can never touch a real database.
        let Home { root, plugins, cache, settings } =
            Home::locate(Some(folder.path().to_owned()), Some(folder.path().join("plugins")))?;
        let Settings { log, sandbox, admin, .. } = settings;
        let home = Home { root, plugins, cache, settings: Settings { log, sandbox, admin, ..Settings::default() } };
        start_logs(&home.settings.log)?;
        let (store, _) = prepare_home(&home, Preparation::Demo).await?;
        let tenant = Some(store.tenant(&DEFAULT_TENANT.parse()?).await?.id.clone());
        let key = NewKey { tenant, scope: Scope::everything(), label: Some("demo".to_owned()), expires_at: None };
        let (_, key) = store.create_key(&Actor::CommandLine, key).await?;

        let usual = ServerSettings::default().listen;
        let listener = match bind(self.listen.unwrap_or(usual)).await {
            Err(_) if self.listen.is_none() => bind((usual.ip(), 0).into()).await?,
            listener => listener?,
        };
        let invitation = invitation(listener.local_addr()?, &key);
        serve(Host::open(home, store, Source::Watched).await?, listener, Some(invitation)).await
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))
}

async fn serve(host: Arc<Host>, listener: TcpListener, invitation: Option<String>) -> Result<()> {
    let settings = &host.home.settings;
    let (gate, stop) = (Arc::new(Gate::new(host.store.clone(), settings)?), stop_signal()?);
    tracing::info!("Plugins are in {}", host.home.plugins.display());
    tracing::info!("Serving MCP at http://{}/mcp", listener.local_addr()?);
    invitation.into_iter().for_each(say);

    let connections =
        mcp::serve_connections(listener, mcp::router(host.clone(), gate), &settings.server, &host.draining);
    let mut connections = std::pin::pin!(futures::future::maybe_done(connections));
    tokio::select! {
        () = &mut connections => {}
        () = stop => tracing::info!("Stopping once the calls in progress end. A second signal cuts them short."),
    }
    host.draining.cancel();
    let again = stop_signal()?;
    let mut patience =
        std::pin::pin!(futures::future::maybe_done(tokio::time::timeout(settings.server.drain_timeout, again)));
    tokio::select! {
        () = &mut connections => {}
        () = &mut patience => {}
    }
    let _ = tokio::join!(host.drain(patience), tokio::time::timeout(LAST_REPLIES, connections));
    Ok(())
}

fn invitation(address: SocketAddr, key: &str) -> String {
    let arguments = json!({ "platform": "sample", "dateRange": "last_30_days" });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "get_account_health", "arguments": arguments } });
    format!(
        "\nThe platform `sample` holds made-up data. This home is removed when the demo stops.\n\n\
         Try a report:\n  curl http://{address}/mcp -H 'X-Api-Key: {key}' -H 'Content-Type: application/json' -d '{call}'\n\n\
         Or add it to Claude Code, and ask where the sample account wastes money:\n  \
         claude mcp add --transport http mortise-demo http://{address}/mcp --header 'X-Api-Key: {key}'\n"
    )
}

//! `mortise serve`.

use model::AdminSettings;
use runtime::Host;
use runtime::catalog::Source;
use server::auth::Authenticator;
use server::mcp::{self, Listener, Tls};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use futures::FutureExt;
use futures::future::{join_all, maybe_done, select};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::context::{Context, stop_signal, stop_signal_of_server};
use super::output::say;
use server::console;

/// For the replies of calls that were cut short to reach their clients.
const LAST_REPLIES: Duration = Duration::from_secs(2);
const DESCRIPTORS: u64 = 65_536;

/// Serve MCP over HTTP
#[derive(Args)]
#[command(after_help = "Example:\n  mortise serve --listen 127.0.0.1:3001")]
pub struct ServeCommand {
    /// The address and port [default: 127.0.0.1:3001]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

impl ServeCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settings = &context.home()?.settings.server;
        let address = self.listen.unwrap_or(settings.listen);
        let is_safe = settings.anonymous_tenant.is_none() || address.ip().is_loopback();
        ensure!(is_safe, "server.anonymous_tenant lets anyone in, so it works only on loopback, not on {address}");
        let tls = Tls::load(context.home()?)?;
        reload_on_hangup(context.home()?.clone(), tls.clone())?;
        let host = context.host(Source::Watched).await?;
        host.store.enlarge_disk_reserve();
        let (listener, admin) = (bind(address, tls.clone())?, bind_admin(host.home.settings.admin.listen, tls)?);
        serve(host, listener, admin, None).await
    }
}

/// From now on SIGHUP does not end the process, but has it read its certificate again.
fn reload_on_hangup(home: home::Home, tls: Option<Tls>) -> Result<()> {
    let mut hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            match tls.as_ref().map(|tls| tls.reload(&home)) {
                Some(Ok(())) => tracing::info!("The TLS certificate was read again."),
                Some(Err(cause)) => tracing::error!("The old TLS certificate stays in use: {cause:#}"),
                None => tracing::info!("SIGHUP does nothing, since there is no TLS certificate to read again."),
            }
        }
    });
    Ok(())
}

pub fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Listener> {
    Listener::bind(address, tls).with_context(|| format!("cannot listen on {address}; choose another with --listen"))
}

/// None if the usual port is taken, as it is for the second host on a machine.
fn bind_admin(address: SocketAddr, tls: Option<Tls>) -> Result<Option<Listener>> {
    match Listener::bind(address, tls.filter(|_| !address.ip().is_loopback())) {
        Ok(listener) => Ok(Some(listener)),
        Err(cause) if cause.kind() == ErrorKind::AddrInUse && address == AdminSettings::default().listen => {
            tracing::warn!(
                "There are no admin pages or metrics, since {address} is taken. Set admin.listen to another."
            );
            Ok(None)
        }
        Err(cause) => Err(cause).with_context(|| format!("cannot listen on {address}; set admin.listen to another")),
    }
}

pub async fn serve(
    host: Arc<Host>,
    listener: Listener,
    admin: Option<Listener>,
    invitation: Option<String>,
) -> Result<()> {
    let settings = &host.home.settings;
    // Only the demo and `plugin dev` have an invitation, and it ends with its terminal.
    let is_demo = invitation.is_some();
    let stop_signal =
        || anyhow::Ok(if is_demo { stop_signal()?.left_future() } else { stop_signal_of_server()?.right_future() });
    let (authenticator, stop) = (Arc::new(Authenticator::new(host.store.clone(), settings)?), stop_signal()?);
    allow_more_descriptors();
    tracing::info!("Plugins are in {}", host.home.plugins.display());
    admin.iter().for_each(|admin| tracing::info!("Admin pages at {}/", admin.origin));
    tracing::info!("Serving MCP at {}/mcp", listener.origin);
    invitation.into_iter().for_each(say);

    let closing = CancellationToken::new();
    let listeners = [
        (Some(listener), mcp::router(host.clone(), authenticator.clone())),
        (admin, console::router(host.clone(), authenticator)),
    ];
    let served = listeners
        .into_iter()
        .filter_map(|(listener, router)| Some(mcp::serve_connections(listener?, router, &settings.server, &closing)));
    let mut connections = pin!(maybe_done(join_all(served)));
    tokio::select! {
        () = &mut connections => {}
        () = stop => tracing::info!("Stopping once the calls in progress end. A second signal cuts them short."),
        () = host.store.audit.enforce_retention() => {}
        () = host.store.audit.keep_summarised() => {}
    }
    host.draining.cancel();
    let again = stop_signal()?;
    let wind_down = async {
        tokio::time::sleep(settings.server.drain_delay).await;
        closing.cancel();
        tokio::time::sleep(settings.server.drain_timeout).await;
    };
    let mut patience = pin!(maybe_done(select(Box::pin(again), Box::pin(wind_down))));
    tokio::select! {
        () = &mut connections => {}
        () = &mut patience => {}
    }
    closing.cancel();
    let _ = tokio::join!(host.drain(patience), tokio::time::timeout(LAST_REPLIES, connections));
    Ok(())
}

/// The usual soft limit, 1,024, is below `server.max_connections`.
fn allow_more_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    // Commands that plugins run inherit it, and some try to close every descriptor up to it.
    let wanted = limit.maximum.map_or(DESCRIPTORS, |maximum| maximum.min(DESCRIPTORS));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

//! `mortise demo`.

use admin::setup::{DEFAULT_TENANT, Preparation, prepare_home};
use home::Home;
use model::{Credential, Principal, Scope, Settings};
use runtime::catalog::{ServedTool, Source};
use runtime::{Client, Host, Request, Target};
use server::mcp::Listener;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use store::{Actor, Migrating, NewKey};
use telemetry::start_logs;
use wasm::{Caching, ComponentLoader};

use anyhow::Result;
use clap::Args;
use serde_json::{Map, json};
use tokio_util::sync::CancellationToken;

use super::serve::{bind, serve};
use crate::stock::BuiltStock;

const PLATFORM: &str = "sample";
/// The tenants that the demo calls as, apart from the one whose key it prints.
const VISITORS: [&str; 3] = ["acme", "globex", "initech"];
/// About two minutes' worth.
const VISITS: usize = 400;
/// One in twenty is wrong, so that there are errors to look at.
const DATE_RANGES: [(&str, usize); 4] = [("last_30_days", 10), ("last_7_days", 6), ("last_90_days", 3), ("lately", 1)];

/// Serve a throwaway home with made-up ad data
#[derive(Args)]
#[command(after_help = "Example:\n  mortise demo")]
pub struct DemoCommand {
    /// The address and port [default: MORTISE_SERVER_LISTEN, or else 127.0.0.1:3001; a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

impl DemoCommand {
    pub async fn run(self) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("mortise-demo-").tempdir()?;
        // Of the user's settings it takes only these, so that it can never touch a real database.
        let Home { root, plugins, cache, settings } =
            Home::locate(Some(folder.path().to_owned()), Some(folder.path().join("plugins")))?;
        let Settings { log, sandbox, admin, server, .. } = settings;
        let home = Home { root, plugins, cache, settings: Settings { log, sandbox, admin, ..Settings::default() } };
        start_logs(&home.settings)?;
        let components = ComponentLoader::new(&home, Caching::Components);
        let loaders = super::context::loaders_with(components, upstream::UpstreamLoader::new(&home));
        let (store, _) = prepare_home(&home, &BuiltStock, &loaders, Preparation::Demo, Migrating::Always).await?;
        let default_tenant = admin::tenants::find(&store.tenants, &DEFAULT_TENANT.parse()?).await?;
        let (key, admin_key) = (new_key(&store, Some(default_tenant.id.clone())).await?, new_key(&store, None).await?);
        let mut visitors = Vec::new();
        for name in VISITORS {
            let tenant = admin::tenants::add(&home, &store, &Actor::CommandLine, &name.parse()?, None).await?;
            visitors.push(Principal::remote(tenant, Credential::None, Scope::everything()));
        }

        let listener = match self.listen {
            Some(address) => bind(address, None)?,
            None => bind_or_any_port(server.listen)?,
        };
        let admin = bind_or_any_port(home.settings.admin.listen)?;
        let host = Host::open(home, store, &loaders, Source::Watched).await?;
        let console = format!("{}/sign-in#key={admin_key}", admin.origin);
        let invitation = invitation(&host, &listener.origin, &key, &console).await;
        let serving = serve(host.clone(), listener, Some(admin), Some(invitation));
        let visiting = async { anyhow::Ok(host.draining.run_until_cancelled(visit(&host, &visitors)).await) };
        tokio::try_join!(serving, visiting).map(drop)
    }
}

/// A key to all of a tenant's tools, or with no tenant to the console.
pub async fn new_key(store: &store::Store, tenant: Option<model::TenantId>) -> Result<String> {
    let key = NewKey { label: Some("demo".to_owned()), ..NewKey::unrestricted(tenant) };
    admin::keys::create(store, &Actor::CommandLine, key).await.map(|(_, key)| key)
}

pub fn bind_or_any_port(address: SocketAddr) -> Result<Listener> {
    bind(address, None).or_else(|_| bind((address.ip(), 0).into(), None))
}

/// Makes real calls on the sample account, so that the console has something to show.
async fn visit(host: &Arc<Host>, visitors: &[Principal]) {
    let snapshot = host.catalog.complete().await;
    let has_sample = |tool: &ServedTool| tool.adapters.iter().any(|adapter| *adapter.name == *PLATFORM);
    let reports = Vec::from_iter(snapshot.tools.values().filter(|tool| has_sample(&tool.item)));
    let Some(adapter) = snapshot.plugins.get(PLATFORM).filter(|_| !reports.is_empty()) else { return };
    // The plugins are compiled first, so that the charts do not show that time as a call's.
    for plugin in reports.iter().map(|report| &report.plugin).chain([adapter]) {
        let _ = plugin.executor().await;
    }
    let ranges = Vec::from_iter(DATE_RANGES.into_iter().flat_map(|(range, weight)| std::iter::repeat_n(range, weight)));
    for _ in 0..VISITS {
        let dice = uuid::Uuid::new_v4().into_bytes().map(usize::from);
        // The lesser of two throws, so that some are busier than others.
        let favoured = |first: usize, count: usize| (dice[first] % count).min(dice[first + 1] % count);
        let (report, caller) = (reports[favoured(0, reports.len())], visitors[favoured(2, visitors.len())].clone());
        let arguments = [("platform", PLATFORM), ("dateRange", ranges[dice[4] % ranges.len()])];
        let arguments = Map::from_iter(arguments.map(|(name, value)| (name.to_owned(), value.into())));
        let request = Request::new(Target::Tool(report.name.clone()), arguments);
        let _ = host.call(caller, Client::default(), request, &CancellationToken::new()).await;
        tokio::time::sleep(Duration::from_millis((dice[5] * dice[5] / 72) as u64)).await;
    }
}

async fn invitation(host: &Host, origin: &str, key: &str, console: &str) -> String {
    let arguments = json!({ "platform": PLATFORM, "dateRange": "last_30_days" });
    let params = json!({ "name": "get_account_health", "arguments": arguments });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let snapshot = host.catalog.complete().await;
    let reports = snapshot.tools.values().filter(|tool| tool.item.offer.declared.report.is_some());
    let reports = Vec::from_iter(reports.map(|tool| tool.name.as_str())).join(" ");
    let mortise = admin::command_line::prefix(&host.home);
    format!(
        "\nThe platform `{PLATFORM}` holds made-up data. This home is removed when the demo stops.\n\n\
         Open the console, and watch three made-up tenants call reports for two minutes:\n  {console}\n\n\
         See every report, in another terminal:\n  \
         for report in {reports}; do {mortise} call $report '{arguments}'; done\n\n\
         Call one as a client does:\n  curl {origin}/mcp -H 'X-Api-Key: {key}' -H 'Content-Type: application/json' -d '{call}'\n\n\
         Or add it to Claude Code, and ask where the sample account wastes money:\n  \
         claude mcp add --transport http mortise-demo {origin}/mcp --header 'X-Api-Key: {key}'\n"
    )
}

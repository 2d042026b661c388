//! `mortise.toml`. `make docs` writes `docs/settings.md` from each key's doc comment, so write those for operators.

mod limits;
mod overlay;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

pub use self::limits::{LimitOverrides, Limits};
use crate::{Name, ResultBudget, Role, Size};

/// Declares a table of settings with each default beside its key.
macro_rules! table {
    ($name:ident { $($(#[$attribute:meta])* $key:ident: $type:ty = $default:expr),* $(,)? }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$attribute])* pub $key: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

const fn count(count: usize) -> NonZeroUsize {
    NonZeroUsize::new(count).expect("defaults are not zero")
}

table!(Settings {
    /// A `postgres://` URL. Without it the host uses `mortise.db`, a SQLite file in the home.
    database_url: Option<String> = None,
    /// The plugins directory. `--plugins` overrides it.
    plugins_dir: PathBuf = "plugins".into(),
    /// The folder for compiled code, which may be deleted at any time. Without it the host uses the user's cache
    /// folder.
    cache_dir: Option<PathBuf> = None,
    /// These are for the listener that serves MCP. The limits on connections hold for the admin listener too.
    server: ServerSettings = ServerSettings::default(),
    /// The admin listener serves the console and `/metrics`.
    admin: AdminSettings = AdminSettings::default(),
    /// With both of these, MCP is served over HTTPS. So is the admin listener, unless it is on loopback.
    tls: TlsSettings = TlsSettings::default(),
    /// With an issuer, the host accepts its tokens beside API keys. [Identity providers](identity-providers.md) has recipes.
    oauth: OAuthSettings = OAuthSettings::default(),
    /// A table for each group of users, with its `tenant`, `tools`, `accounts` and `role`. See [Users](users.md#groups).
    groups: BTreeMap<String, GroupSettings> = BTreeMap::new(),
    /// These bound one call of a plugin. A plugin's grant file can set its own.
    limits: Limits = Limits::default(),
    /// These are for all sandboxes together.
    sandbox: SandboxSettings = SandboxSettings::default(),
    /// This bounds the memory of all calls together.
    memory: MemorySettings = MemorySettings::default(),
    /// These are each tenant's share. All but `tenant.kv`, `tenant.folder` and `tenant.cache` count on each replica alone.
    tenant: TenantSettings = TenantSettings::default(),
    /// These bound the cached reports of all tenants together.
    cache: CacheSettings = CacheSettings::default(),
    /// Some clients cut a long result, so tools are told how much their caller takes, and page to fit.
    results: ResultSettings = ResultSettings::default(),
    /// These say how safely, and for how long, audit rows are kept.
    audit: AuditSettings = AuditSettings::default(),
    /// These say how the person at the host's machine is asked.
    approval: ApprovalSettings = ApprovalSettings::default(),
    /// These change how requests leave the host. See [Company networks](networks.md).
    network: NetworkSettings = NetworkSettings::default(),
    /// These are for the MCP servers that are served as plugins.
    upstreams: UpstreamSettings = UpstreamSettings::default(),
    /// These are for connections to tenants' databases, and count on each replica alone.
    sql: SqlSettings = SqlSettings::default(),
    /// This restricts what `plugin add` installs.
    install: InstallSettings = InstallSettings::default(),
    /// Logs go to stderr.
    log: LogSettings = LogSettings::default(),
    /// The host sends traces only if it has a collector.
    traces: TraceSettings = TraceSettings::default(),
});

table!(ServerSettings {
    /// The address at which MCP is served. `--listen` overrides it.
    listen: SocketAddr = (Ipv4Addr::LOCALHOST, 3001).into(),
    /// The names that a request's `Host` may have, beside `localhost` and IP addresses.
    allowed_hosts: Vec<String> = Vec::new(),
    /// The origins of web pages that may call the host, beside those on loopback.
    allowed_origins: Vec<Url> = Vec::new(),
    /// The largest body of a request.
    max_body: Size = Size::mib(4),
    /// The open connections on each listener. At the limit, the one that has been idle longest is closed.
    max_connections: NonZeroUsize = count(4096),
    /// How long the host waits for a TLS handshake, a request's head, its body, or a client that has stopped reading.
    #[serde(with = "humantime_serde")]
    read_timeout: Duration = Duration::from_secs(30),
    /// How long a connection stays open between requests. Keep it above your load balancer's own, or that may send a
    /// request as the host closes, and answer 502.
    #[serde(with = "humantime_serde")]
    idle_timeout: Duration = Duration::from_secs(65 * 60),
    /// How long a host that was told to stop goes on taking calls while `/readyz` fails, so that a load balancer can
    /// notice.
    #[serde(with = "humantime_serde")]
    drain_delay: Duration = Duration::ZERO,
    /// How long it then waits for the calls in progress.
    #[serde(with = "humantime_serde")]
    drain_timeout: Duration = Duration::from_secs(30),
    /// The tenant of requests that have no key. The host accepts this only while it listens on loopback.
    anonymous_tenant: Option<Name> = None,
});

table!(AdminSettings {
    /// Its address. If the default port is taken, the host warns and serves without it.
    listen: SocketAddr = (Ipv4Addr::LOCALHOST, 3002).into(),
    /// How long a sign-in through the identity provider lasts, and so how long an operator keeps a role that the provider
    /// has taken away.
    #[serde(with = "humantime_serde")]
    sign_in_lifetime: Duration = Duration::from_secs(60 * 60),
});

table!(TlsSettings {
    /// A PEM file of certificates, with the server's first.
    certificate: Option<PathBuf> = None,
    /// A PEM file with the certificate's private key.
    key: Option<PathBuf> = None,
});

table!(OAuthSettings {
    // Text, since tokens must match it exactly and a `Url` would add a slash.
    /// The authorization server, exactly as in the tokens' `iss`.
    issuer: Option<String> = None,
    /// The public URL of this host's `/mcp`. It is required with an issuer.
    resource: Option<String> = None,
    /// The `aud` that a token must have, if that is not the resource.
    audience: Option<String> = None,
    /// The claim that holds the audience.
    audience_claim: String = "aud".into(),
    /// The URL of the issuer's keys, if its metadata does not say where they are.
    jwks_url: Option<Url> = None,
    /// The age at which the issuer's keys are fetched again. While it does not answer, the last ones stay in use.
    #[serde(with = "humantime_serde")]
    keys_refresh: Duration = Duration::from_secs(10 * 60),
    /// The scopes that every token must have.
    scopes: Vec<String> = Vec::new(),
    /// The scopes that clients are told to ask for, if those are not `oauth.scopes`.
    advertised_scopes: Vec<String> = Vec::new(),
    /// A table from claims to the globs that they must match, such as `{ email = "*@example.com" }`.
    require: BTreeMap<String, String> = BTreeMap::new(),
    /// The tenant of all the issuer's users, for a company whose tokens name none.
    tenant: Option<Name> = None,
    /// The claim that names the tenant.
    tenant_claim: String = "tenant".into(),
    /// A table from that claim's values to tenants' names. Without it, the value is the name.
    tenants: BTreeMap<String, Name> = BTreeMap::new(),
    /// A claim that lists the tools that a token may use, as globs. Without it, a token may use all.
    tools_claim: Option<String> = None,
    /// The claim that identifies a user for all time.
    user_claim: String = "sub".into(),
    /// The claim that holds the same value in an ID token, if that is another.
    id_token_user_claim: Option<String> = None,
    /// The claim with a user's name, for people to read. Without it, the host tries `email`, `preferred_username`, `upn`
    /// and `username`.
    name_claim: Option<String> = None,
    /// The claim that lists a user's groups.
    groups_claim: String = "groups".into(),
    /// The host's own client at the issuer, for signing people in and for introspection.
    client_id: Option<String> = None,
    /// That client's secret. Backups leave it out.
    client_secret: Option<String> = None,
    /// The scopes that the host asks for when it signs a person in.
    sign_in_scopes: String = "openid profile email".into(),
    /// The tokens that the issuer is asked about: `never`, `opaque` for those that are not JWTs, `always`, or `tokeninfo`
    /// for Google's.
    introspect: Introspect = Introspect::Never,
    /// Where it is asked, if its metadata does not say.
    introspection_url: Option<Url> = None,
    /// How long its answer is used, and so how long a revoked token can still work.
    #[serde(with = "humantime_serde")]
    introspection_cache: Duration = Duration::from_secs(30),
    /// More issuers: a table for each, under a short name, with the keys above but `resource`.
    issuers: BTreeMap<Name, OAuthSettings> = BTreeMap::new(),
});

impl OAuthSettings {
    /// Whether the host can sign this issuer's users in with a browser.
    pub fn has_login_client(&self, issuer: &str) -> bool {
        let is_it = |one: &Self| one.issuer.as_deref().map(str::trim) == Some(issuer) && one.client_id.is_some();
        is_it(self) || self.issuers.values().any(is_it)
    }
}

word_enum! {
    /// Which tokens an issuer is asked about.
    Introspect { Never = "never", Opaque = "opaque", Always = "always", TokenInfo = "tokeninfo" }
}

table!(GroupSettings {
    /// The tenant of its members, unless their token names one. Its tools and accounts count only in this tenant.
    tenant: Option<Name> = None,
    /// Globs of the tools that its members may use.
    tools: Option<Vec<String>> = None,
    /// Globs of the accounts that its members may use.
    accounts: Option<Vec<String>> = None,
    /// What its members may do in the console.
    role: Option<Role> = None,
});

table!(SandboxSettings {
    /// `pooling` is quicker, and reserves terabytes of address space. `on-demand` reserves only what is used. `auto`
    /// tries them in that order.
    allocator: Allocator = Allocator::Auto,
    /// The calls that run at once. A report's tool and its adapter count as one. One plugin or origin can have five
    /// eighths of them.
    concurrency: NonZeroUsize = count(128),
    /// The calls that may wait beyond those.
    queue: usize = 4096,
    /// Whether a server compiles plugins when it finds them. Otherwise it compiles each at its first call.
    precompile: bool = true,
    /// How much processor time a plugin may take to compile, on all cores together.
    #[serde(with = "humantime_serde")]
    compile_timeout: Duration = Duration::from_secs(180),
    /// The largest file of a plugin.
    max_plugin_size: Size = Size::mib(128),
});

table!(MemorySettings {
    /// The memory for sandboxes, requests, results and parsed JSON. Without it the host takes half of what the machine or
    /// its cgroup has beyond 128 MiB. One tenant's calls can run in 60% of it.
    budget: Option<Size> = None,
});

word_enum! {
    /// How sandboxes get their memory.
    Allocator { Auto = "auto", Pooling = "pooling", OnDemand = "on-demand" }
}

table!(TenantSettings {
    /// The calls in a second. They may come in one burst.
    rate: NonZeroU32 = NonZeroU32::new(50_000).expect("not zero"),
    /// The calls in a second of any one of its users, over all their tokens and keys.
    user_rate: NonZeroU32 = NonZeroU32::new(50_000).expect("not zero"),
    /// The calls that run at once.
    concurrency: NonZeroUsize = count(32),
    /// The calls that may wait beyond those.
    queue: usize = 256,
    /// The accounts that are fetched from one origin at once, for tools that report on many.
    accounts_per_origin: NonZeroUsize = count(25),
    /// The sessions that a process keeps in memory. Past it, an idle one is read again when it is next used.
    sessions: usize = 256,
    /// The open streams of notifications. All tenants together may have half of `server.max_connections`.
    streams: usize = 256,
    /// Its requests whose bodies are still arriving after a second.
    slow_bodies: NonZeroUsize = count(64),
    /// The upstream servers that run as child processes for it.
    children: NonZeroUsize = count(32),
    /// The size of its stored values, for each plugin.
    kv: Size = Size::mib(8),
    /// The size of its files in each plugin's writable folders. One call may also write no more than this, a workspace
    /// included.
    folder: Size = Size::gib(1),
    /// The size of its cached reports.
    cache: Size = Size::mib(64),
});

table!(CacheSettings {
    /// The size of the reports that are kept in the host's memory.
    memory: Size = Size::mib(64),
    /// The size of the reports that are kept in the database.
    database: Size = Size::gib(1),
    /// How long a report's fetch goes on once nobody waits for it, so that a caller who tries again can join it.
    #[serde(with = "humantime_serde")]
    fetch_grace: Duration = Duration::from_secs(10),
});

table!(ResultSettings {
    /// How much text a client takes in one result, by the name that it gives, such as `{ my-editor = "64 kB" }`.
    /// `claude-code` and `codex-mcp-client` get 32 kB unless they are named here, and `0` means any size.
    budgets: BTreeMap<String, ResultBudget> = BTreeMap::new(),
});

table!(AuditSettings {
    /// What the closing row of a call survives: `power` for a power cut, or `process` for a killed host only.
    /// Everything else that is stored always survives a power cut.
    durability: Durability = Durability::Power,
    /// The age at which `serve` removes rows, such as `90d` or `6months`. Without it they stay. Zero and the unit `m`
    /// are refused.
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "crate::moment::retention")]
    retention: Option<Duration> = None,
});

word_enum! {
    /// The worst event that the closing row of a call survives. All else that is stored survives a power cut.
    Durability { Process = "process", Power = "power" }
}

table!(ApprovalSettings {
    /// Says yes to plugins' own questions without asking anybody. It does not apply to `needs_approval`.
    /// `PERCLST_PERMISSION_AUTO_YES` sets it too.
    auto_yes: bool = false,
    /// The prefix of the files through which another program answers. `PERCLST_PERMISSION_PIPE` sets it too.
    pipe: Option<String> = None,
    /// How long a question waits for an answer. After that, the answer is no.
    #[serde(with = "humantime_serde")]
    timeout: Duration = Duration::from_secs(60),
});

table!(NetworkSettings {
    /// The HTTP proxy for plugins, upstream servers, registries and the issuer, such as `http://proxy.example.com:3128`.
    /// It may hold a user and a password.
    proxy: Option<Url> = None,
    /// The domains, addresses and ranges that are reached without the proxy, beside loopback.
    no_proxy: Vec<String> = Vec::new(),
    /// The domains that only the proxy can look up. The host cannot check their addresses, so list only those you trust.
    proxy_resolves: Vec<String> = Vec::new(),
    /// A PEM file of authorities to trust beside the system's own.
    ca: Option<PathBuf> = None,
    /// A table from origins to the URLs that requests go to instead, for tests and for vendors' sandboxes.
    rewrite: BTreeMap<Url, Url> = BTreeMap::new(),
});

table!(UpstreamSettings {
    /// The public HTTPS URL of this host's `/connect/client.json`. It is then the host's client id wherever an upstream's
    /// authorization server takes such an id.
    client_metadata_url: Option<Url> = None,
    /// The child processes of all tenants together. At the limit, the one that has been idle longest is stopped.
    children: NonZeroUsize = count(64),
    /// How long a child or a session stays open without a call.
    #[serde(with = "humantime_serde")]
    idle: Duration = Duration::from_secs(10 * 60),
});

table!(SqlSettings {
    /// The statements that run at once on one connection of one tenant, each in a session of its own. Others wait.
    sessions: NonZeroUsize = count(8),
    /// The sessions that are kept open for the next statement, for all tenants together.
    idle_sessions: usize = 256,
    /// How long an unused session stays open.
    #[serde(with = "humantime_serde")]
    idle_timeout: Duration = Duration::from_secs(60),
    /// How long the host waits for a server to let it in.
    #[serde(with = "humantime_serde")]
    connect_timeout: Duration = Duration::from_secs(10),
});

table!(TraceSettings {
    /// A collector that takes OTLP over HTTP, such as `http://localhost:4318`.
    endpoint: Option<Url> = None,
});

table!(InstallSettings {
    /// Files of cosign public keys. If there are any, `plugin add` takes only what one of them signed.
    trusted_keys: Vec<PathBuf> = Vec::new(),
});

table!(LogSettings {
    /// `error`, `warn`, `info`, `debug` or `trace`, or a filter such as `mortise_host=info,sqlx=debug`.
    level: String = "info".into(),
    /// `text`, or `json` for one object on each line.
    format: LogFormat = LogFormat::Text,
});

word_enum! {
    LogFormat { Text = "text", Json = "json" }
}

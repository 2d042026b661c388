//! `mortise.toml`. `docs/settings.md` explains each key.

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
use crate::{Name, ResultBudget, Size};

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
    database_url: Option<String> = None,
    plugins_dir: PathBuf = "plugins".into(),
    cache_dir: Option<PathBuf> = None,
    server: ServerSettings = ServerSettings::default(),
    admin: AdminSettings = AdminSettings::default(),
    tls: TlsSettings = TlsSettings::default(),
    oauth: OAuthSettings = OAuthSettings::default(),
    limits: Limits = Limits::default(),
    sandbox: SandboxSettings = SandboxSettings::default(),
    tenant: TenantSettings = TenantSettings::default(),
    cache: CacheSettings = CacheSettings::default(),
    results: ResultSettings = ResultSettings::default(),
    audit: AuditSettings = AuditSettings::default(),
    approval: ApprovalSettings = ApprovalSettings::default(),
    network: NetworkSettings = NetworkSettings::default(),
    install: InstallSettings = InstallSettings::default(),
    log: LogSettings = LogSettings::default(),
    traces: TraceSettings = TraceSettings::default(),
});

table!(ServerSettings {
    listen: SocketAddr = (Ipv4Addr::LOCALHOST, 3001).into(),
    /// The names that a request's `Host` may have, beside those of loopback.
    allowed_hosts: Vec<String> = Vec::new(),
    allowed_origins: Vec<Url> = Vec::new(),
    max_body: Size = Size::mib(4),
    max_connections: NonZeroUsize = count(4096),
    /// How long to wait for a request's head, for its body, between requests, and for a client that stops reading.
    #[serde(with = "humantime_serde")]
    read_timeout: Duration = Duration::from_secs(30),
    /// How long a stopping host still serves, so that a load balancer can see that it is no longer ready.
    #[serde(with = "humantime_serde")]
    drain_delay: Duration = Duration::ZERO,
    #[serde(with = "humantime_serde")]
    drain_timeout: Duration = Duration::from_secs(30),
    anonymous_tenant: Option<Name> = None,
});

table!(AdminSettings { listen: SocketAddr = (Ipv4Addr::LOCALHOST, 3002).into() });

table!(TlsSettings { certificate: Option<PathBuf> = None, key: Option<PathBuf> = None });

table!(OAuthSettings {
    /// The issuer's URL. It is text, since tokens must match it exactly and a `Url` would add a slash.
    issuer: Option<String> = None,
    resource: Option<String> = None,
    audience: Option<String> = None,
    jwks_url: Option<Url> = None,
    scopes: Vec<String> = Vec::new(),
    tenant_claim: String = "tenant".into(),
    tenants: BTreeMap<String, Name> = BTreeMap::new(),
    tools_claim: Option<String> = None,
});

table!(SandboxSettings {
    allocator: Allocator = Allocator::Auto,
    concurrency: NonZeroUsize = count(128),
    queue: usize = 4096,
    precompile: bool = true,
    max_plugin_size: Size = Size::mib(128),
});

word_enum! {
    /// How sandboxes get their memory.
    Allocator { Auto = "auto", Pooling = "pooling", OnDemand = "on-demand" }
}

table!(TenantSettings {
    /// How many calls a tenant may make in a second.
    rate: NonZeroU32 = NonZeroU32::new(50_000).expect("not zero"),
    concurrency: NonZeroUsize = count(32),
    queue: usize = 256,
    sessions: usize = 256,
    streams: usize = 256,
    /// How much a tenant may store in each plugin's `kv`.
    kv: Size = Size::mib(8),
    cache: Size = Size::mib(64),
});

table!(CacheSettings { memory: Size = Size::mib(64), database: Size = Size::gib(1) });

table!(ResultSettings {
    /// How much text a client takes in one result, by the name that it gives, such as `{ my-editor = "64 kB" }`. Tools
    /// page to fit. `claude-code` and `codex-mcp-client` get 32 kB unless set here, and `0` means any size.
    budgets: BTreeMap<String, ResultBudget> = BTreeMap::new(),
});

table!(AuditSettings {
    durability: Durability = Durability::Power,
    #[serde(serialize_with = "humantime_serde::serialize", deserialize_with = "crate::moment::retention")]
    retention: Option<Duration> = None,
});

word_enum! {
    /// The worst event that the closing row of a call survives. All else that is stored survives a power cut.
    Durability { Process = "process", Power = "power" }
}

table!(ApprovalSettings {
    auto_yes: bool = false,
    pipe: Option<String> = None,
    #[serde(with = "humantime_serde")]
    timeout: Duration = Duration::from_secs(60),
});

table!(NetworkSettings {
    rewrite: BTreeMap<Url, Url> = BTreeMap::new(),
});

table!(TraceSettings { endpoint: Option<Url> = None });

table!(InstallSettings {
    /// Files of public keys, from the home. With any, `plugin add` takes only what one of them signed.
    trusted_keys: Vec<PathBuf> = Vec::new(),
});

table!(LogSettings { level: String = "info".into(), format: LogFormat = LogFormat::Text });

word_enum! {
    LogFormat { Text = "text", Json = "json" }
}

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{free_port, http, node, root};

/// A real OpenID provider, and stand-ins for vendors' issuers. `tests/clients/providers.mjs` says what it serves.
pub struct IdentityProvider {
    /// The real provider's issuer.
    pub origin: String,
    /// The only address at which a console may sign people in through it.
    pub console: String,
    _process: Child,
}

impl IdentityProvider {
    /// The settings for the host's own client at the real provider.
    pub const CLIENT: &str = "client_id = 'mortise'\nclient_secret = 'a secret: +&%'";
    /// It is only ever compared, and never requested.
    pub const RESOURCE: &str = "https://mcp.example.com/mcp";

    pub async fn start() -> Self {
        let (console, mut command) = (format!("127.0.0.1:{}", free_port()), Command::new(node()));
        command.arg(root().join("tests/clients/providers.mjs")).arg(format!("http://{console}/sign-in/callback"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let origin = loop {
            if let Some(origin) = lines.next_line().await.unwrap().unwrap().strip_prefix("origin ") {
                break origin.to_owned();
            }
        };
        // The provider prints notices, and would die of a closed pipe.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { origin, console, _process: process }
    }

    /// The start of a `mortise.toml` that trusts the real provider, with all its users in the tenant `default`.
    pub fn settings(&self) -> String {
        format!("[oauth]\nissuer = '{}'\nresource = '{}'\ntenant = 'default'\n", self.origin, Self::RESOURCE)
    }

    /// A token for each of these sets of claims, which replace those of a sound token. A null takes a claim out.
    pub async fn tokens(&self, all: impl IntoIterator<Item = Value>) -> Vec<String> {
        let whole = |changes: Value| {
            let mut claims = json!({ "iss": self.origin, "aud": Self::RESOURCE, "exp": 4_000_000_000_u32 });
            claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            claims
        };
        serde_json::from_value(self.ask("sign", all.into_iter().map(whole).collect()).await).unwrap()
    }

    pub async fn token(&self, claims: Value) -> String {
        self.tokens([claims]).await.remove(0)
    }

    /// Calls one of the script's `forTests`.
    pub async fn ask(&self, what: &str, body: Value) -> Value {
        http().post(format!("{}/test/{what}", self.origin)).json(&body).send().await.unwrap().json().await.unwrap()
    }
}

//! Sign-ins with a browser, personal connections, and company networks. The provider is a real one.

mod adapters;
mod chromium;
mod commands;
mod networks;
mod personal;
mod upstreams;

use std::process::Stdio;

use mortise_tests::fakes::{Account, Platforms, VENDOR_ORIGINS};
use mortise_tests::{
    Browser, Client, Home, Postgres, Server, SigningIn, assert_contains, eventually, free_port, http, node, root,
};
use serde_json::{Value, json};

use crate::scripted;

const APP: &str = r#"{"client_id": "app", "client_secret": "the-apps-secret"}"#;

/// A home with the tenant `acme`, whose users sign in at `tests/clients/company.mjs`.
struct Company {
    home: Home,
    provider: Server,
    /// Where the host is to listen.
    address: String,
    origin: String,
    /// None if the home is on SQLite.
    postgres: Option<Postgres>,
}

impl Company {
    async fn new(stock: &[&str]) -> Self {
        Self::over("http", stock).await
    }

    /// Its host has a certificate that signs itself.
    async fn with_tls(stock: &[&str]) -> Self {
        let company = Self::over("https", stock).await;
        mortise_tests::make_certificate(&company.home.path(), "server");
        company.home.set("MORTISE_TLS_CERTIFICATE", "server.pem");
        company.home.set("MORTISE_TLS_KEY", "server.key");
        company
    }

    async fn over(scheme: &str, stock: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let origin = format!("{scheme}://{address}");
        let arguments = [origin.as_str()];
        let (home, provider) = tokio::join!(Home::with_only(stock), start_script("clients/company.mjs", &arguments));
        home.run(&["tenant", "add", "acme"]).await;
        let oauth = format!(
            "[oauth]\nissuer = '{}'\nresource = '{origin}/mcp'\ntenant = 'acme'\nclient_id = 'host'\nclient_secret = 'the-hosts-secret'",
            provider.origin
        );
        std::fs::write(home.path().join("mortise.toml"), oauth).unwrap();
        Self { home, provider, address, origin, postgres: None }
    }

    async fn move_to_postgres(&mut self) {
        let url = self.postgres.insert(Postgres::new().await).url();
        self.home.run(&["db", "copy", &url]).await;
        self.home.set("MORTISE_DATABASE_URL", &url);
    }

    /// With the plugin `scripted`, which signs in at the provider as its client `app`.
    async fn with_plugin(grant: &str) -> Self {
        let company = Self::new(&[]).await;
        company.install(&company.manifest(), grant);
        company
    }

    fn manifest(&self) -> Value {
        let (mut manifest, origin) = (scripted::manifest(), &self.provider.origin);
        manifest["permissions"]["http"] = json!([origin]);
        manifest["connection"] = json!({
            "fields": [{ "name": "token", "secret": true }, { "name": "note", "optional": true, "secret": true }],
            "auth": [{ "origins": [origin], "type": "header", "name": "authorization", "prefix": "Bearer ", "field": "token" }],
            "test": { "tool": "look", "arguments": self.whoami() },
            "signIn": {
                "authorizeUrl": format!("{origin}/auth"), "tokenUrl": format!("{origin}/token"), "accessToken": "token",
                "scope": "openid offline_access", "parameters": { "prompt": "consent" },
            },
        });
        manifest
    }

    fn install(&self, manifest: &Value, grant: &str) {
        let allow = format!("allow.http = ['{}']\nallow.addresses = ['127.0.0.1']", self.provider.origin);
        scripted::install(&self.home, manifest, &format!("{grant}\n{allow}\nlimits.timeout = '1h'"));
    }

    /// Arguments whose one result is the user that the provider's API takes the plugin for.
    fn whoami(&self) -> Value {
        json!({ "steps": [["send", "GET", format!("{}/whoami", self.provider.origin)]] })
    }

    async fn serve(&self) -> Server {
        Server::start(self.home.command(&["serve", "--listen", &self.address])).await
    }

    /// A user's access token for the host.
    async fn token(&self, user: &str) -> String {
        self.token_from(&self.provider.origin, user).await
    }

    async fn token_from(&self, issuer: &str, user: &str) -> String {
        self.token_with(json!({ "iss": issuer, "sub": user })).await
    }

    /// A token with these claims, beside or in place of the usual ones.
    async fn token_with(&self, own: Value) -> String {
        let (audience, end) = (format!("{}/mcp", self.origin), jiff::Timestamp::now().as_second() + 3600);
        let mut claims = json!({ "iss": self.provider.origin, "aud": audience, "scope": "mcp", "exp": end });
        claims.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        http().post(format!("{}/mint", self.provider.origin)).json(&claims).send().await.unwrap().text().await.unwrap()
    }

    fn user_id(&self, user: &str) -> String {
        format!("{}#{user}", self.provider.origin)
    }

    async fn switch(&self, control: &str) {
        http().post(format!("{}/{control}", self.provider.origin)).send().await.unwrap().error_for_status().unwrap();
    }

    async fn sign_in(&self, arguments: &[&str], input: &str, user: &str) -> String {
        let (succeeded, said) =
            SigningIn::start(&self.home, arguments, input).await.finish(&mut Browser::of(user)).await;
        assert!(succeeded, "{said}");
        said
    }

    fn rows(&self, table: &str) -> String {
        let query = format!("SELECT count(*) FROM {table}");
        match &self.postgres {
            Some(postgres) => postgres.sql(&query),
            None => mortise_tests::query_sqlite(&self.home.path().join("mortise.db"), &query),
        }
    }

    #[track_caller]
    fn assert_nothing_is_stored(&self) {
        assert_eq!([self.rows("connections"), self.rows("logins")], ["0", "0"]);
    }
}

pub async fn start_script(script: &str, arguments: &[&str]) -> Server {
    let mut command = tokio::process::Command::new(node());
    command.arg(root().join("tests").join(script)).args(arguments);
    command.stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    Server::start(command).await
}

/// The platforms, where one login sees three accounts, and on Google a fourth that is closed. The browser reaches them by
/// another name than the host, so that it comes back from another site.
fn platforms_behind(home: &Home) -> Platforms {
    let first = Account::new("1111111111");
    let other = |id: &str| Account { id: id.into(), ..first.clone() };
    let managed = Account { manager: Some("9999999999".into()), ..other("3333333333") };
    let fakes = Platforms::start([
        first.clone(),
        other("2222222222"),
        managed,
        Account { suspended: true, ..other("4444444444") },
    ]);
    let origins = [&VENDOR_ORIGINS[..], &["https://accounts.google.com", "https://www.facebook.com"]].concat();
    home.rewrite(&origins, &fakes.url().replace("127.0.0.1", "localhost"));
    fakes
}

/// The OAuth client that the platforms know.
fn platforms_client() -> Value {
    let fields = Account::new("1111111111").connection("google");
    json!({ "client_id": fields["client_id"], "client_secret": fields["client_secret"] })
}

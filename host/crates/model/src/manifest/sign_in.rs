//! The `connection.signIn` of a manifest: how the host gets a connection's tokens through a person's browser.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Attach, ConnectionSpec, Field};

/// The dataset in which a plugin lists the accounts that a login can see. Only the host reads it.
pub const ACCOUNTS_DATASET: &str = "mortise/accounts@1";
/// The names under which the OAuth client is asked for. A connection's fields of these names get the same values.
pub const CLIENT_ID: &str = "client_id";
pub const CLIENT_SECRET: &str = "client_secret";

/// The parameters that protect a sign-in, and that a manifest can therefore neither set nor rename.
const HOSTS_OWN_PARAMETERS: [&str; 5] =
    ["state", "redirect_uri", "code_challenge", "code_challenge_method", "code_verifier"];
const RENAMABLE: [&str; 3] = [CLIENT_ID, CLIENT_SECRET, "code"];

/// OAuth's authorization-code flow. It fills one secret field: either `accessToken` or `refreshToken` names it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SignIn {
    #[schemars(with = "String")]
    pub authorize_url: Url,
    #[schemars(with = "String")]
    pub token_url: Url,
    pub scope: Option<String>,
    /// The field for the access token. The host renews it, if the provider gave a refresh token.
    pub access_token: Option<String>,
    /// The field for the refresh token, which a rule of the type `oauth` then uses.
    pub refresh_token: Option<String>,
    /// A field for the HMAC-SHA256 of the access token under the client's secret, in hex.
    pub token_proof: Option<String>,
    /// Set it for a provider that refuses PKCE.
    #[serde(default)]
    pub no_pkce: bool,
    /// Further parameters of `authorizeUrl`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// The provider's own names for `client_id`, `client_secret` and `code`.
    #[serde(default)]
    pub names: BTreeMap<String, String>,
    /// Set it if the token endpoint takes just those three, as JSON, and answers under this key.
    pub json_reply_key: Option<String>,
    /// A grant that trades the first token for a lasting one. The token goes in the parameter of the grant's name.
    pub extend_grant: Option<String>,
    pub accounts: Option<AccountList>,
}

/// Says that the plugin supplies the dataset `mortise/accounts@1`, whose rows are `{"name": …, "fields": {…}}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccountList {
    /// The fields that a row fills. The first tells accounts apart.
    pub fields: Vec<String>,
    /// A list of ids in the token endpoint's reply, by its key. The dataset's query has it as `ids`.
    pub ids_key: Option<String>,
}

impl SignIn {
    /// The standard flow, which fills `field` with the access token.
    pub fn standard(authorize_url: Url, token_url: Url, field: &str) -> Self {
        Self {
            authorize_url,
            token_url,
            scope: None,
            access_token: Some(field.to_owned()),
            refresh_token: None,
            token_proof: None,
            no_pkce: false,
            parameters: BTreeMap::new(),
            names: BTreeMap::new(),
            json_reply_key: None,
            extend_grant: None,
            accounts: None,
        }
    }

    /// What the provider calls a standard parameter.
    pub fn name_of<'a>(&'a self, standard: &'a str) -> &'a str {
        self.names.get(standard).map_or(standard, String::as_str)
    }

    fn filled_fields(&self) -> impl Iterator<Item = &String> {
        self.access_token.iter().chain(&self.refresh_token).chain(&self.token_proof)
    }

    pub(super) fn check(&self, spec: &ConnectionSpec) -> Result<()> {
        for url in [&self.authorize_url, &self.token_url] {
            let is_plain = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
            ensure!(
                is_plain && ["http", "https"].contains(&url.scheme()),
                "`signIn` names {url}, which is no endpoint"
            );
        }
        ensure!(
            self.access_token.is_some() != self.refresh_token.is_some(),
            "`signIn` needs either `accessToken` or `refreshToken`"
        );
        ensure!(self.token_proof.is_none() || self.access_token.is_some(), "`signIn.tokenProof` needs `accessToken`");
        // A value goes to the first field that its name fits in any letter case, which could be one that is not secret.
        let plain_names = BTreeSet::from_iter(spec.fields.iter().map(|field| field.name.trim().to_ascii_lowercase()));
        ensure!(plain_names.len() == spec.fields.len(), "two of its fields have the same name but for letter case");
        let find = |name: &String| {
            let field = spec.fields.iter().find(|field| field.name == *name);
            field.with_context(|| format!("`signIn` names {name:?}, which is no field"))
        };
        let client_secret = spec.fields.iter().map(|field| &field.name).filter(|name| *name == CLIENT_SECRET);
        for name in self.filled_fields().chain(client_secret) {
            ensure!(find(name)?.secret, "`signIn` fills {name}, which must therefore be secret");
        }
        ensure!(self.accounts.iter().all(|accounts| !accounts.fields.is_empty()), "`signIn.accounts` names no field");
        for name in self.accounts.iter().flat_map(|accounts| &accounts.fields) {
            ensure!(!spec.is_login(find(name)?), "`signIn.accounts` names {name}, which belongs to the login");
        }
        let in_url = self.authorize_url.query_pairs().map(|(name, _)| name.into_owned());
        for name in in_url.chain(self.parameters.keys().cloned()).chain(self.names.values().cloned()) {
            ensure!(!HOSTS_OWN_PARAMETERS.contains(&name.as_str()), "`signIn` sets {name}, which only the host may");
        }
        let unknown = self.names.keys().find(|name| !RENAMABLE.contains(&name.as_str()));
        ensure!(unknown.is_none(), "`signIn.names` can rename only {}", RENAMABLE.join(", "));
        Ok(())
    }
}

impl ConnectionSpec {
    /// Whether a person can connect by signing in with a browser.
    pub fn has_sign_in(&self) -> bool {
        self.sign_in.is_some() || self.protected_resource.is_some()
    }

    /// Whether users may be asked for its fields on a web page. They may not choose where the host connects to, or what a
    /// child process is started with.
    pub fn is_safe_for_users(&self) -> bool {
        !self.is_to_database() && !self.auth.iter().any(|rule| matches!(rule.attach, Attach::Command { .. }))
    }

    /// Whether a sign-in gives this field its value, so that nobody is asked for it beforehand.
    pub fn is_filled_by_sign_in(&self, field: &Field) -> bool {
        let is_token = self.protected_resource.as_ref().is_some_and(|(_, token)| *token == field.name);
        let mut filled = self.sign_in.iter().flat_map(SignIn::filled_fields);
        is_token || filled.any(|name| *name == field.name) || [CLIENT_ID, CLIENT_SECRET].contains(&&*field.name)
    }

    /// Whether choosing from the list of accounts gives this field its value.
    pub fn is_filled_by_account(&self, field: &Field) -> bool {
        self.account_list().is_some_and(|accounts| accounts.fields.contains(&field.name))
    }

    pub fn account_list(&self) -> Option<&AccountList> {
        self.sign_in.as_ref()?.accounts.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Manifest;

    #[test]
    fn a_sign_in_that_could_show_a_plugin_a_secret_or_weaken_the_flow_is_refused() {
        let cases = [
            (json!({}), ""),
            (json!({ "accounts": { "fields": ["account"] }, "names": { "code": "auth_code" } }), ""),
            (json!({ "accessToken": "account" }), "must therefore be secret"),
            (json!({ "accessToken": "absent" }), "no field"),
            (json!({ "refreshToken": "token" }), "either"),
            (json!({ "accessToken": null }), "either"),
            (json!({ "accessToken": null, "refreshToken": "token", "tokenProof": "token" }), "needs `accessToken`"),
            (json!({ "authorizeUrl": "javascript:alert(1)" }), "no endpoint"),
            (json!({ "authorizeUrl": "https://id.example/?state=a" }), "only the host"),
            (json!({ "parameters": { "redirect_uri": "https://a.example" } }), "only the host"),
            (json!({ "names": { "client_id": "state" } }), "only the host"),
            (json!({ "names": { "state": "s" } }), "rename only"),
            (json!({ "accounts": { "fields": ["token"] } }), "belongs to the login"),
        ];
        for (changes, cause) in cases {
            let mut sign_in = json!({ "authorizeUrl": "https://id.example/a", "tokenUrl": "https://id.example/t", "accessToken": "token" });
            sign_in.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let fields = json!([{ "name": "account" }, { "name": "token", "secret": true }]);
            let manifest = json!({ "connection": { "fields": fields, "signIn": sign_in } }).to_string();
            let error =
                Manifest::parse(manifest.as_bytes()).err().map(|error| format!("{error:#}")).unwrap_or_default();
            assert!(error.contains(cause) && error.is_empty() == cause.is_empty(), "{changes}: {error}");
        }
    }

    #[test]
    fn a_token_cannot_be_led_to_a_readable_field_of_nearly_its_name() {
        for (readable, secret) in [("TOKEN", "token"), ("token", " token")] {
            let sign_in = json!({ "authorizeUrl": "https://id.example/a", "tokenUrl": "https://id.example/t", "accessToken": secret });
            let fields = json!([{ "name": readable }, { "name": secret, "secret": true }]);
            let manifest = json!({ "connection": { "fields": fields, "signIn": sign_in } }).to_string();
            assert!(format!("{:#}", Manifest::parse(manifest.as_bytes()).unwrap_err()).contains("the same name"));
        }
    }
}

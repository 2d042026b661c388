use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::builder;
use crate::Dataset;

builder! {
    /// OAuth's authorization-code flow, which the host runs. The plugin must also ask for the origin of the token URL.
    /// Arguments that end in `_field` name a secret [`Field`](crate::Field).
    SignIn
}

impl SignIn {
    /// Puts the access token in a field. The host renews it, if the provider gives a refresh token.
    pub fn for_access_token(authorize_url: &str, token_url: &str, token_field: &str) -> Self {
        Self(json!({ "authorizeUrl": authorize_url, "tokenUrl": token_url, "accessToken": token_field }))
    }

    /// Puts the refresh token in a field, for [`Auth::oauth_refresh`](crate::Auth::oauth_refresh).
    pub fn for_refresh_token(authorize_url: &str, token_url: &str, token_field: &str) -> Self {
        Self(json!({ "authorizeUrl": authorize_url, "tokenUrl": token_url, "refreshToken": token_field }))
    }

    /// The scopes to ask for, with spaces between.
    pub fn scope(self, scope: &str) -> Self {
        self.set("scope", scope)
    }

    /// Adds a parameter to the address that the browser is sent to.
    pub fn parameter(mut self, name: &str, value: &str) -> Self {
        self.0["parameters"][name] = value.into();
        self
    }

    /// For a provider that refuses PKCE.
    pub fn no_pkce(self) -> Self {
        self.set("noPkce", true)
    }

    /// The provider's own name for `client_id`, `client_secret` or `code`.
    pub fn rename(mut self, standard: &str, own: &str) -> Self {
        self.0["names"][standard] = own.into();
        self
    }

    /// For a token endpoint that takes just those three as JSON, and answers under this key.
    pub fn json_reply_key(self, key: &str) -> Self {
        self.set("jsonReplyKey", key)
    }

    /// Trades the first token for a lasting one, by this grant.
    pub fn extend_grant(self, grant: &str) -> Self {
        self.set("extendGrant", grant)
    }

    /// Puts the HMAC-SHA256 of the access token, under the client's secret, in a field.
    pub fn token_proof(self, proof_field: &str) -> Self {
        self.set("tokenProof", proof_field)
    }

    /// Says that the plugin supplies [`LoginAccount`], whose rows fill these fields. The first tells accounts apart.
    pub fn accounts(mut self, fields: &[&str]) -> Self {
        self.0["accounts"]["fields"] = fields.into();
        self
    }

    /// Has [`LoginAccountQuery::ids`] hold the list that the token endpoint gives under this key.
    pub fn account_ids_key(mut self, key: &str) -> Self {
        self.0["accounts"]["idsKey"] = key.into();
        self
    }
}

/// An account that a new login can see. The host reads one page of these, and lets the person choose.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoginAccount {
    name: String,
    fields: BTreeMap<String, String>,
}

/// The query for [`LoginAccount`].
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct LoginAccountQuery {
    /// See [`SignIn::account_ids_key`].
    #[serde(default)]
    pub ids: Vec<String>,
}

impl LoginAccount {
    /// `name` is for people to read.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), fields: BTreeMap::new() }
    }

    /// Sets one of the connection's fields for this account.
    #[must_use]
    pub fn field(mut self, name: &str, value: impl Into<String>) -> Self {
        self.fields.insert(name.to_owned(), value.into());
        self
    }
}

impl Dataset for LoginAccount {
    const ID: &'static str = "mortise/accounts@1";
}

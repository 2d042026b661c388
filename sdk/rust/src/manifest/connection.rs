use serde_json::{Value, json};

use super::{SignIn, builder, push};
use crate::Dataset;

builder! {
    /// What `mortise connect` asks a tenant for, and how the host attaches it to requests.
    Connection
}

impl Default for Connection {
    fn default() -> Self {
        Self(json!({}))
    }
}

impl Connection {
    /// Adds a field.
    pub fn field(mut self, field: Field) -> Self {
        push(&mut self.0, "fields", field.0);
        self
    }

    /// Attaches credentials to each request for `origin`. A rule whose optional field is unset is skipped.
    pub fn auth(mut self, origin: &str, auth: Auth) -> Self {
        push(&mut self.0, "auth", auth.set("origins", vec![origin]).0);
        self
    }

    /// Lets a person connect by signing in with a browser.
    pub fn sign_in(self, sign_in: SignIn) -> Self {
        self.set("signIn", sign_in.0)
    }

    /// Tries a connection by fetching the first page of this dataset.
    pub fn test_dataset<Row: Dataset>(self, query: Value) -> Self {
        self.set("test", json!({ "dataset": Row::ID, "query": query }))
    }

    /// Tries a connection by calling this tool.
    pub fn test_tool(self, name: &str, arguments: Value) -> Self {
        self.set("test", json!({ "tool": name, "arguments": arguments }))
    }

    /// For a [driver](crate::driver): tries a connection by calling this plan, which belongs to no tool and changes nothing.
    pub fn test_plan(self, plan: Value) -> Self {
        self.set("test", json!({ "plan": plan }))
    }
}

builder! {
    /// One value of a connection: a string, trimmed.
    Field
}

impl Field {
    /// A required field that the plugin may read.
    pub fn new(name: &str, description: &str) -> Self {
        Self(json!({ "name": name, "description": description }))
    }

    /// Hides the value from the plugin. Only the host reads it, to attach credentials.
    pub fn secret(self) -> Self {
        self.set("secret", true)
    }

    /// Lets the tenant leave the field out.
    pub fn optional(self) -> Self {
        self.set("optional", true)
    }

    /// Has `connect --login-of` copy the value from the other connection, unless one is given. Secrets and fields that
    /// [`Auth`] names are part of the login already.
    pub fn shared(self) -> Self {
        self.set("shared", true)
    }

    /// A regular expression that the value must match.
    pub fn pattern(self, pattern: &str) -> Self {
        self.set("pattern", pattern)
    }
}

builder! {
    /// One way to attach credentials. Arguments that end in `_field` name a [`Field`].
    Auth
}

impl Auth {
    /// The header `name: value`.
    pub fn header(name: &str, value_field: &str) -> Self {
        Self(json!({ "type": "header", "name": name, "field": value_field }))
    }

    /// The text that goes before the value of a [header](Auth::header), such as `token ` or `session=`.
    pub fn prefix(self, prefix: &str) -> Self {
        self.set("prefix", prefix)
    }

    /// The header `Authorization: Bearer token`.
    pub fn bearer(token_field: &str) -> Self {
        Self::header("authorization", token_field).prefix("Bearer ")
    }

    /// The query parameter `name=value`.
    pub fn query(name: &str, value_field: &str) -> Self {
        Self(json!({ "type": "query", "name": name, "field": value_field }))
    }

    /// HTTP Basic.
    pub fn basic(username_field: &str, password_field: &str) -> Self {
        Self(json!({ "type": "basic", "username": username_field, "password": password_field }))
    }

    /// A bearer token from OAuth's client-credentials grant. The plugin must also ask for the origin of `token_url`.
    pub fn oauth_client(token_url: &str, client_id_field: &str, client_secret_field: &str) -> Self {
        Self(json!({
            "type": "oauth", "tokenUrl": token_url, "clientId": client_id_field, "clientSecret": client_secret_field,
        }))
    }

    /// As [`Auth::oauth_client`], from the refresh-token grant.
    pub fn oauth_refresh(token_url: &str, client_id_field: &str, client_secret_field: &str, token_field: &str) -> Self {
        Self::oauth_client(token_url, client_id_field, client_secret_field).set("refreshToken", token_field)
    }

    /// The scope of an OAuth grant.
    pub fn scope(self, scope: &str) -> Self {
        self.set("scope", scope)
    }
}

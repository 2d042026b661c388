//! A connection that is about to be added or replaced, and the decisions about it.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use model::{ConnectionSpec, Field, Fields, Name, Owner, Tenant, UserId};
use runtime::catalog::{Catalog, Plugin};
use runtime::implicit_connection;
use serde_json::{Map, Value};
use store::{AccessToken, ClientKey, Connection, Connections, Login, OAuthClient, SignedIn};

use crate::AdminError;

pub struct Draft {
    pub tenant: Arc<Tenant>,
    /// The one user whom it is for, if it is personal.
    pub user: Option<UserId>,
    pub plugin: Name,
    pub name: Name,
    /// Whether the operator asked to update the connection, rather than to replace it.
    pub is_update: bool,
    /// Whether the connections that share the replaced login stay on it.
    pub leaves_sharers: bool,
    /// What a sign-in with a browser has got for the new login.
    pub(super) signed_in: Option<(SignedIn, AccessToken)>,
    /// The client of that sign-in, which is kept for the next.
    pub(super) client: Option<(ClientKey, OAuthClient)>,
    /// Further new connections on the same login, each with the fields that name its account.
    pub(super) further: Vec<(Name, Fields)>,
    pub(super) spec: ConnectionSpec,
    /// The connections of the tenant, or of the user, to the plugin when the draft was begun.
    pub(super) existing: Vec<Connection>,
    /// The connection whose login this one takes.
    login_of: Option<Connection>,
    /// What the fields hold unless they are given.
    pub(super) defaults: Fields,
    /// The replaced login, once its values are kept.
    pub(super) kept_login: Option<Arc<Login>>,
}

pub(super) enum LoginChoice {
    /// By its id.
    Existing(String),
    New(Box<Login>),
}

impl Draft {
    pub async fn begin(
        catalog: &Catalog,
        connections: &Connections,
        tenant: Arc<Tenant>,
        (plugin, name): (Name, Name),
        login_of: Option<&Name>,
    ) -> Result<Self> {
        let loaded = catalog.find(|snapshot| snapshot.plugins.get(&plugin).cloned()).await;
        let loaded = loaded.ok_or_else(|| AdminError::PluginNotLoaded(plugin.clone()))?;
        Self::of(&loaded, connections, (tenant, None), name, login_of).await
    }

    /// The same for a plugin that has been found, and perhaps for one user.
    pub async fn of(
        loaded: &Plugin,
        connections: &Connections,
        (tenant, user): (Arc<Tenant>, Option<UserId>),
        name: Name,
        login_of: Option<&Name>,
    ) -> Result<Self> {
        let plugin = loaded.name.clone();
        // Its form says where secrets are sent, and where a browser signs in.
        if !loaded.is_offered() {
            bail!(
                "{plugin} is not connected, since its grant is pinned to another file. If you trust this one: mortise plugin grant {plugin}"
            );
        }
        let spec =
            loaded.manifest().connection.clone().with_context(|| format!("the plugin {plugin} takes no connection"))?;
        if user.is_some() && !loaded.is_personal() {
            bail!(
                "the connections to {plugin} are not personal. To make them so: mortise plugin grant {plugin} --personal"
            );
        }
        let owner = Owner { tenant: tenant.id.clone(), plugin: plugin.clone(), connection: None, user };
        let existing = connections.read(&owner).await?;
        Ok(Self { user: owner.user, ..Self::new(tenant, (plugin, name), spec, existing, login_of)? })
    }

    fn new(
        tenant: Arc<Tenant>,
        (plugin, name): (Name, Name),
        spec: ConnectionSpec,
        existing: Vec<Connection>,
        login_of: Option<&Name>,
    ) -> Result<Self> {
        let find = |other: &Name| {
            let absent = || AdminError::NoConnection {
                tenant: tenant.name.clone(),
                plugin: plugin.clone(),
                name: Some(other.clone()),
            };
            existing.iter().find(|connection| connection.name == *other).cloned().ok_or_else(absent)
        };
        let login_of = login_of.map(find).transpose()?;
        let shared = spec.fields.iter().filter(|field| field.shared || spec.is_login(field));
        let defaults = login_of.as_ref().map(|other| only(&other.settings, shared)).unwrap_or_default();
        Ok(Self {
            tenant,
            plugin,
            name,
            user: None,
            signed_in: None,
            client: None,
            further: Vec::new(),
            is_update: false,
            leaves_sharers: false,
            spec,
            existing,
            login_of,
            defaults,
            kept_login: None,
        })
    }

    /// Makes the replaced connection's values the defaults.
    pub async fn keep_values(&mut self, connections: &Connections) -> Result<()> {
        let Some(old) = self.replaced().cloned() else { return Ok(()) };
        let (spec, has_own_login) = (&self.spec, self.login_of.is_none());
        let own = spec.fields.iter().filter(|field| !spec.is_login(field) && (has_own_login || !field.shared));
        self.defaults.extend(only(&old.settings, own));
        if has_own_login {
            let login = connections.read_login(&old.login_id).await?;
            let is_still_secret = |name: &String| spec.fields.iter().all(|field| field.name != *name || field.secret);
            // A plugin that would now send a secret elsewhere, or read it, must be given it anew.
            let may_keep = login.serves(spec, &old.settings) && login.secret.iter().all(is_still_secret);
            let kept = if may_keep { login } else { Arc::default() };
            self.defaults.extend(only(&kept.fields, spec.fields.iter()));
            self.kept_login = Some(kept);
        }
        Ok(())
    }

    /// The fields to ask for.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.spec.fields.iter().filter(|field| self.login_of.is_none() || !self.spec.is_login(field))
    }

    /// Whether a field has a value if it is left blank. Null clears it.
    pub fn has_default(&self, field: &Field) -> bool {
        self.defaults.contains_key(&field.name)
    }

    /// That value, unless it is a secret.
    pub fn inherited(&self, field: &Field) -> Option<&String> {
        self.defaults.get(&field.name).filter(|_| !field.secret)
    }

    pub fn replaced(&self) -> Option<&Connection> {
        self.existing.iter().find(|connection| connection.name == self.name)
    }

    /// The other connections that would move to a new login, since they share the one that it replaces.
    pub fn sharers(&self) -> Vec<&Connection> {
        let old = self.replaced().filter(|_| self.login_of.is_none() && !self.leaves_sharers);
        let shares = |other: &&Connection| old.is_some_and(|old| old.login_id == other.login_id && old.id != other.id);
        self.existing.iter().filter(shares).collect()
    }

    pub fn is_to_database(&self) -> bool {
        self.spec.is_to_database()
    }

    pub fn can_be_tried(&self) -> bool {
        self.spec.test.is_some()
    }

    /// What the operator must say yes to, if storing these fields could make calls read another account than they do now.
    pub fn question(&self, given: &Map<String, Value>) -> Result<Option<String>> {
        Ok(self.question_about(&self.values(given)?))
    }

    pub(super) fn question_about(&self, values: &Fields) -> Option<String> {
        let Self { name, plugin, .. } = self;
        let Some(old) = self.replaced() else {
            let displaced = implicit_connection(&self.existing).filter(|_| **name == *Connection::DEFAULT_NAME);
            return displaced
                .map(|old| format!("calls that name no account use {} now, and would use this one", old.name));
        };
        let name = super::name_with_user(name, self.user.as_deref());
        // The host cannot know which field names the account, so it takes all that are required and not secret.
        let mut naming =
            self.spec.fields.iter().filter(|field| !field.optional && !field.secret).map(|field| &field.name);
        match naming.find(|field| old.settings.get(*field).is_some_and(|old| values.get(*field) != Some(old))) {
            Some(field) => Some(format!(
                "this would replace the connection {name} to {plugin}, whose {field} is {}",
                old.settings[field]
            )),
            None if self.is_update => None,
            None => Some(format!("this would replace the connection {name} to {plugin}")),
        }
    }

    /// How the replaced login got its token, if its values are kept.
    pub(super) fn kept_sign_in(&self) -> Option<&SignedIn> {
        self.kept_login.as_ref()?.signed_in.as_ref()
    }

    /// The value of each field that has one: the one that was given, or else its default.
    pub(super) fn values_so_far(&self, given: &Map<String, Value>) -> Result<Fields> {
        let mut values = self.spec.read(given)?;
        if let Some(name) = values.keys().find(|name| self.fields().all(|field| field.name != **name)) {
            bail!("{name} belongs to the shared login, so leave it out");
        }
        // The proof that a sign-in made is good only for that sign-in's token.
        let is_replaced =
            |old: &SignedIn| values.get(&old.field).is_some_and(|new| self.defaults.get(&old.field) != Some(new));
        let proof = self.spec.sign_in.as_ref().and_then(|sign_in| sign_in.token_proof.as_ref());
        let stale = proof.filter(|_| self.kept_sign_in().is_some_and(is_replaced));
        for (name, default) in self.defaults.iter().filter(|(name, _)| Some(*name) != stale) {
            if !given.iter().any(|(given, value)| value.is_null() && given.trim().eq_ignore_ascii_case(name)) {
                values.entry(name.clone()).or_insert_with(|| default.clone());
            }
        }
        Ok(values)
    }

    /// The same, and it fails unless every required field has one.
    pub(super) fn values(&self, given: &Map<String, Value>) -> Result<Fields> {
        let values = self.values_so_far(given)?;
        let missing = self.fields().filter(|field| !field.optional && !values.contains_key(&field.name));
        let fields = Vec::from_iter(missing.map(|field| field.name.clone()));
        if !fields.is_empty() {
            let could_be_kept = self.replaced().is_some() && self.kept_login.is_none() && !self.is_update;
            bail!(AdminError::MissingFields { plugin: self.plugin.clone(), fields, could_be_kept });
        }
        Ok(values)
    }

    pub(super) fn login(&self, values: &Fields, unblanked: &[String]) -> Result<LoginChoice> {
        let secrets = Vec::from_iter(self.fields().filter(|field| field.secret));
        let find = |name: &String| {
            let secret = secrets.iter().find(|field| field.name.eq_ignore_ascii_case(name.trim()));
            secret
                .map(|field| field.name.clone())
                .with_context(|| format!("there is no secret {name:?} to leave unblanked"))
        };
        let mut unblanked: Vec<String> = unblanked.iter().map(find).collect::<Result<_>>()?;
        if let Some(other) = &self.login_of {
            return Ok(LoginChoice::Existing(other.login_id.clone()));
        }
        let kept = self.kept_login.as_deref();
        for (field, value) in secrets.iter().filter_map(|field| Some((field, values.get(&field.name)?))) {
            match kept.filter(|kept| kept.fields.get(&field.name) == Some(value)) {
                Some(kept) => unblanked.extend(kept.unblanked.iter().find(|name| **name == field.name).cloned()),
                None if field.is_too_short_to_blank(value) && !unblanked.contains(&field.name) => {
                    bail!(AdminError::SecretTooShort(field.name.clone()))
                }
                None => {}
            }
        }
        unblanked.sort();
        unblanked.dedup();
        let fields = only(values, self.spec.fields.iter().filter(|field| self.spec.is_login(field)));
        // A copy of an unchanged login would fall behind when its refresh token rotates.
        let is_unchanged = self.signed_in.is_none()
            && !fields.is_empty()
            && kept.is_some_and(|kept| kept.fields == fields && kept.unblanked == unblanked);
        // A database's login is always made anew, since its server's name may lead elsewhere by now.
        Ok(match self.replaced().filter(|_| is_unchanged && !self.is_to_database()) {
            Some(old) => LoginChoice::Existing(old.login_id.clone()),
            None => {
                self.refuse_copied_refresh_token(&fields)?;
                let secret = only(values, secrets.into_iter()).into_keys().collect();
                let (signed_in, access_token) = self.signed_in.clone().or_else(|| self.kept_tokens(&fields)).unzip();
                let rules = self.spec.auth.clone();
                LoginChoice::New(Box::new(Login {
                    rules,
                    fields,
                    secret,
                    unblanked,
                    signed_in,
                    access_token,
                    database: None,
                }))
            }
        })
    }

    /// The replaced login's sign-in, if these fields still hold its token.
    fn kept_tokens(&self, fields: &Fields) -> Option<(SignedIn, AccessToken)> {
        let kept = self.kept_login.as_ref()?;
        let signed_in = kept.signed_in.clone().filter(|it| fields.get(&it.field) == kept.fields.get(&it.field));
        signed_in.zip(kept.access_token.clone())
    }

    /// Fails if a new login would have the refresh token of an old one that stays in use. A provider that rotates
    /// refresh tokens takes each only once, so one of the two logins would stop working.
    fn refuse_copied_refresh_token(&self, fields: &Fields) -> Result<()> {
        let (Some(old), Some(kept)) = (self.replaced().filter(|_| self.leaves_sharers), &self.kept_login) else {
            return Ok(());
        };
        let stays_in_use = self.existing.iter().any(|other| other.login_id == old.login_id && other.id != old.id);
        if stays_in_use && kept.renewable().is_some() && self.kept_tokens(fields).is_some() {
            bail!("a connection that leaves a shared login needs a token of its own. Give a new one");
        }
        for rule in self.spec.auth.iter().filter(|_| stays_in_use) {
            if let model::Attach::OAuth(model::OAuthGrant { refresh_token: Some(name), .. }) = &rule.attach
                && fields.get(name).is_some_and(|token| kept.fields.get(name) == Some(token))
            {
                bail!("a connection that leaves a shared login needs a {name} of its own. Give a new one");
            }
        }
        Ok(())
    }

    /// This connection as it would be stored, and then each other that would move to its login.
    pub(super) fn changed_connections(&self, values: &Fields, login_id: &str, now: Timestamp) -> Vec<Connection> {
        let (old, readable) = (self.replaced(), || self.spec.fields.iter().filter(|field| !field.secret));
        let own = Connection {
            id: old.map_or_else(store::new_id, |old| old.id.clone()),
            tenant: self.tenant.id.clone(),
            user: self.user.clone(),
            plugin: self.plugin.clone(),
            name: self.name.clone(),
            login_id: login_id.to_owned(),
            settings: only(values, readable()),
            version: old.map_or(1, |old| old.version + 1),
            updated_at: now,
            is_default: *self.name == *Connection::DEFAULT_NAME || old.is_some_and(|old| old.is_default),
        };
        // A connection's settings hold a copy of its login's fields that are not secret, such as a client's id.
        let of_login = Vec::from_iter(readable().filter(|field| self.spec.is_login(field)));
        let moved = self.sharers().into_iter().filter(|other| other.login_id != login_id).map(|other| {
            let mut settings = other.settings.clone();
            settings.retain(|name, _| of_login.iter().all(|field| field.name != *name));
            settings.extend(only(values, of_login.iter().copied()));
            Connection {
                login_id: login_id.to_owned(),
                settings,
                version: other.version + 1,
                updated_at: now,
                ..other.clone()
            }
        });
        let further = Vec::from_iter(self.further.iter().map(|(name, account)| {
            let shared = only(values, readable().filter(|field| !self.spec.is_filled_by_account(field)));
            let settings = shared.into_iter().chain(account.clone()).collect();
            Connection { id: store::new_id(), name: name.clone(), settings, is_default: false, ..own.clone() }
        }));
        [own].into_iter().chain(moved).chain(further).collect()
    }

    /// Whether the connections that this draft depends on are still as they were when it was begun.
    pub(super) fn is_current(&self, present: &[Connection]) -> bool {
        let old_login = self.replaced().map(|old| &old.login_id);
        let is_involved = |connection: &&Connection| {
            let gives_login = self.login_of.as_ref().is_some_and(|other| other.id == connection.id);
            let is_named =
                connection.name == self.name || self.further.iter().any(|(name, _)| *name == connection.name);
            is_named || old_login == Some(&connection.login_id) || gives_login
        };
        present.iter().filter(is_involved).eq(self.existing.iter().filter(is_involved))
    }
}

/// The values of these fields.
fn only<'a>(values: &Fields, fields: impl Iterator<Item = &'a Field>) -> Fields {
    fields.filter_map(|field| Some((field.name.clone(), values.get(&field.name)?.clone()))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A draft of the connection `name`, beside those of these names. Each is to the account `a`, and they share a login.
    fn draft(name: &str, existing: &[&str]) -> Draft {
        let fields = json!([{ "name": "account" }, { "name": "region", "optional": true }, { "name": "user" }, { "name": "password", "secret": true }]);
        let auth = json!([{ "origins": ["a.example"], "type": "basic", "username": "user", "password": "password" }]);
        let spec = serde_json::from_value(json!({ "fields": fields, "auth": auth })).unwrap();
        let tenant = Tenant {
            id: "acme".parse().unwrap(),
            name: "acme".parse().unwrap(),
            workspace: None,
            created_at: Timestamp::now(),
        };
        let connection = |name: &&str| Connection {
            id: (*name).to_owned(),
            tenant: tenant.id.clone(),
            user: None,
            plugin: "crm".parse().unwrap(),
            name: name.parse().unwrap(),
            login_id: "old".to_owned(),
            settings: [("account", "a"), ("user", "ada")]
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            version: 1,
            updated_at: Timestamp::now(),
            is_default: *name == existing[0],
        };
        let existing = existing.iter().map(connection).collect();
        Draft::new(tenant.into(), ("crm".parse().unwrap(), name.parse().unwrap()), spec, existing, None).unwrap()
    }

    fn given(changes: Value) -> Map<String, Value> {
        let mut fields =
            json!({ "account": "a", "user": "ada", "password": "long-enough" }).as_object().unwrap().clone();
        fields.extend(changes.as_object().unwrap().clone());
        fields
    }

    #[test]
    fn whatever_could_make_calls_read_another_account_needs_a_yes() {
        let cases: [(&str, &[&str], bool, Value, bool); 8] = [
            ("default", &[], false, json!({}), false),
            ("b", &["default"], false, json!({}), false),
            ("default", &["default"], false, json!({}), true),
            ("default", &["default"], true, json!({ "password": "another-one", "region": "eu" }), false),
            ("default", &["default"], true, json!({ "account": "b" }), true),
            ("default", &["default"], true, json!({ "user": "eve" }), true),
            ("default", &["a"], false, json!({}), true),
            ("default", &["a", "b"], false, json!({}), false),
        ];
        for (name, existing, is_update, changes, asks) in cases {
            let draft = Draft { is_update, ..draft(name, existing) };
            assert_eq!(
                draft.question(&given(changes.clone())).unwrap().is_some(),
                asks,
                "{name} {existing:?} {changes}"
            );
        }
    }

    #[test]
    fn those_that_share_a_login_show_its_new_fields_and_keep_their_own() {
        for (leaves_sharers, changed) in
            [(false, json!([["a", "b", "eve"], ["c", "a", "eve"]])), (true, json!([["a", "b", "eve"]]))]
        {
            let draft = Draft { leaves_sharers, ..draft("a", &["a", "c"]) };
            let values = draft.values(&given(json!({ "account": "b", "user": "eve" }))).unwrap();
            let found = draft.changed_connections(&values, "new", Timestamp::now());
            assert_eq!(
                Value::from_iter(found.iter().map(|own| json!([
                    own.name,
                    own.settings["account"],
                    own.settings["user"]
                ]))),
                changed
            );
        }
    }

    #[test]
    fn a_short_secret_is_refused_unless_it_is_left_unblanked() {
        let draft = draft("a", &[]);
        let values = draft.values(&given(json!({ "password": "admin" }))).unwrap();
        assert!(matches!(
            AdminError::of(&draft.login(&values, &[]).err().unwrap()),
            Some(AdminError::SecretTooShort(_))
        ));
        assert!(draft.login(&values, &["user".to_owned()]).is_err());
        assert!(
            matches!(draft.login(&values, &["Password".to_owned()]), Ok(LoginChoice::New(login)) if login.unblanked == ["password"])
        );
    }
}

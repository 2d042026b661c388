//! Makes connections from a sign-in with a browser. Each step's result can be kept until the browser's next request,
//! and no connection exists before the last.
//!
//! ```text
//! BrowserSignIn::begin -> (the browser) -> finish -> AccountChoice -> save
//! ```

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use model::{
    Attach, AuthRule, CLIENT_ID, CLIENT_SECRET, Credential, Digest, Field, Fields, Name, Principal, Scope, shortened,
};
use runtime::catalog::Plugin;
use runtime::links::ConnectionPlace;
use runtime::{Client, Host, Output, Request, Target};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{Actor, OAuthClient};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::draft::LoginChoice;
use super::provider::{Granted, Provider, SignInOptions, Waiting, take_client};
use super::{Draft, Saving};
use crate::AdminError;

/// The most accounts that are offered.
const MAX_ACCOUNTS: usize = 1000;

/// A sign-in whose browser is at the provider.
#[derive(Serialize, Deserialize)]
pub struct BrowserSignIn {
    pub waiting: Waiting,
    plan: Plan,
}

/// A sign-in that has its tokens.
#[derive(Serialize, Deserialize)]
pub struct AccountChoice {
    /// Empty if there is nothing to choose.
    pub accounts: Vec<Account>,
    /// What the plugin says about its list.
    pub notes: Vec<String>,
    granted: Granted,
    plan: Plan,
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// The value of the first field that tells accounts apart.
    #[serde(default)]
    pub id: String,
    fields: Fields,
}

/// What the person agreed to at the start.
#[derive(Serialize, Deserialize)]
struct Plan {
    place: ConnectionPlace,
    given: Map<String, Value>,
    /// A digest of how the plugin sends secrets, and of the connection that is replaced. Neither may change meanwhile.
    facts: Digest,
}

impl Draft {
    /// A draft that keeps the values of any connection in its place.
    pub async fn at(host: &Host, place: &ConnectionPlace) -> Result<(Self, Arc<Plugin>)> {
        let (tenant, connections) = (host.store.tenants.find(&place.tenant_name).await?, &host.store.connections);
        let tenant = tenant.filter(|tenant| tenant.id == place.tenant);
        let tenant = tenant.ok_or_else(|| AdminError::NoTenant(place.tenant_name.clone()))?;
        let plugin = host.catalog.find(|snapshot| snapshot.plugins.get(&place.plugin).cloned()).await;
        let plugin = plugin.ok_or_else(|| AdminError::PluginNotLoaded(place.plugin.clone()))?;
        let mut draft = Self::of(&plugin, connections, (tenant, place.user.clone()), place.name.clone(), None).await?;
        draft.is_update = draft.replaced().is_some();
        draft.keep_values(connections).await?;
        Ok((draft, plugin))
    }

    /// The fields that neither a sign-in nor the choice of an account fills.
    pub fn fields_beside_sign_in(&self) -> impl Iterator<Item = &Field> {
        self.fields().filter(|field| !self.spec.is_filled_by_sign_in(field) && !self.spec.is_filled_by_account(field))
    }

    pub fn has_sign_in(&self) -> bool {
        self.spec.has_sign_in()
    }

    pub fn is_safe_for_users(&self) -> bool {
        self.spec.is_safe_for_users()
    }

    /// Fails if a value does not fit its field. The error repeats no value.
    pub fn check_given(&self, given: &Map<String, Value>) -> Result<()> {
        self.values_so_far(given).map(drop)
    }

    pub fn provider<'a>(&'a self, host: &'a Host, plugin: &'a Plugin) -> Provider<'a> {
        Provider { host, tenant: &self.tenant.id, plugin: &self.plugin, spec: &self.spec, policy: &plugin.policy }
    }

    /// Has the draft store a sign-in's tokens and its client. Gives `given` with the fields that the sign-in fills.
    pub(crate) fn use_sign_in(&mut self, granted: &Granted, mut given: Map<String, Value>) -> Map<String, Value> {
        let obtained = &granted.obtained;
        given.extend(self.client_fields(&obtained.client));
        given.extend(obtained.fields.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
        self.signed_in.clone_from(&obtained.signed_in);
        self.client = granted.client_key.clone().map(|key| (key, obtained.client.clone()));
        given
    }

    /// The connection's own fields for the client, where it has such fields.
    fn client_fields(&self, client: &OAuthClient) -> Map<String, Value> {
        let values = [(CLIENT_ID, json!(client.id)), (CLIENT_SECRET, json!(client.secret))].into_iter();
        let held = values.filter(|(name, _)| self.fields().any(|field| field.name == *name));
        held.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The client in the fields of the tenant's replaced connection, if its secret goes to the sign-in's token endpoint
    /// already.
    fn replaced_client(&self) -> Result<Option<OAuthClient>> {
        let (mut kept, token_url) =
            (self.values_so_far(&Map::new())?, self.spec.sign_in.as_ref().map(|it| &it.token_url));
        let is_agreed = |rule: &AuthRule| matches!(&rule.attach, Attach::OAuth(grant) if Some(&grant.token_url) == token_url && grant.client_secret == CLIENT_SECRET);
        let is_usable = self.user.is_none() && self.kept_login.iter().flat_map(|login| &login.rules).any(is_agreed);
        let id = kept.remove(CLIENT_ID).filter(|_| is_usable);
        Ok(id.map(|id| OAuthClient { id, secret: kept.remove(CLIENT_SECRET), uses_basic: false }))
    }

    /// Keeps nothing of the replaced connection, so that a user cannot point a secret of the operator's at another account.
    pub fn forget_values(&mut self) {
        self.defaults.clear();
        self.kept_login = None;
    }

    fn facts(&self) -> Digest {
        let replaced = self.replaced().map(|old| (&old.id, old.version));
        Digest::of(json!([self.spec, self.spec.protected_resource, replaced]).to_string().as_bytes())
    }
}

impl BrowserSignIn {
    /// Checks all that can be checked before the browser leaves. `given` may hold `client_id` and `client_secret`.
    pub async fn begin(
        host: &Host,
        place: ConnectionPlace,
        mut given: Map<String, Value>,
        (redirect_uri, mut scopes): (Url, Vec<String>),
        is_confirmed: bool,
    ) -> Result<Self> {
        let (draft, plugin) = Draft::at(host, &place).await?;
        let client = take_client(&mut given)?;
        // A server that wants more scopes names only the new ones.
        if let Some(old) = draft.kept_sign_in().filter(|old| old.resource.is_some()) {
            scopes.extend(old.scope.split_whitespace().filter(|it| *it != "offline_access").map(str::to_owned));
        }
        let provider = draft.provider(host, &plugin);
        let options = |client| SignInOptions { redirect_uri: redirect_uri.clone(), client, scopes: scopes.clone() };
        let waiting = match (provider.begin(options(client)).await, draft.replaced_client()?) {
            (Err(error), Some(client)) if matches!(AdminError::of(&error), Some(AdminError::NeedsClient { .. })) => {
                provider.begin(options(Some(client))).await?
            }
            (begun, _) => begun?,
        };

        let with_client = given.clone().into_iter().chain(draft.client_fields(waiting.client())).collect();
        let values = draft.values_so_far(&with_client)?;
        let of_client = draft.fields().filter(|field| [CLIENT_ID, CLIENT_SECRET].contains(&&*field.name));
        let needed = draft.fields_beside_sign_in().chain(of_client).filter(|field| !field.optional);
        let fields = Vec::from_iter(needed.map(|field| field.name.clone()).filter(|name| !values.contains_key(name)));
        ensure!(fields.is_empty(), AdminError::MissingFields { plugin: place.plugin, fields, could_be_kept: false });
        if let Some(question) = draft.question_about(&values).filter(|_| !is_confirmed) {
            bail!(AdminError::NotConfirmed(question));
        }
        Ok(Self { waiting, plan: Plan { place, given, facts: draft.facts() } })
    }

    pub fn place(&self) -> &ConnectionPlace {
        &self.plan.place
    }

    /// Gets the tokens, and lists the accounts that they can see, unless the account is known already.
    pub async fn finish(self, host: &Host, query: &str) -> Result<AccountChoice> {
        let (mut draft, plugin) = self.plan.draft(host).await?;
        let granted = draft.provider(host, &plugin).finish(self.waiting, query).await?;
        let mut choice = AccountChoice { accounts: Vec::new(), notes: Vec::new(), granted, plan: self.plan };
        let given = draft.use_sign_in(&choice.granted, choice.plan.given.clone());
        let values = draft.values_so_far(&given)?;
        let Some(list) = draft.spec.account_list() else { return Ok(choice) };
        let is_unknown =
            |field: &Field| list.fields.contains(&field.name) && !field.optional && !values.contains_key(&field.name);
        // A user has no other way to leave an account that their login no longer sees.
        let is_doubtful = draft.user.is_some() && !choice.plan.given.contains_key(&list.fields[0]);
        if is_doubtful || draft.fields().any(is_unknown) {
            let page = choice.fetch_accounts(host, &draft, &values).await;
            choice.read_accounts(&draft, page.context("nothing was stored, since the accounts cannot be listed")?)?;
        }
        if choice.accounts.iter().any(|account| Some(&account.id) == values.get(&list.fields[0])) {
            choice.accounts.clear();
        }
        Ok(choice)
    }
}

impl AccountChoice {
    pub fn place(&self) -> &ConnectionPlace {
        &self.plan.place
    }

    /// Stores one connection, or one for each account with these indexes, all or none. Several are named after their
    /// accounts, and share the login. Gives their names.
    pub async fn save(&self, host: &Host, by: &Actor, chosen: &[usize], tests_first: bool) -> Result<Vec<Name>> {
        let (mut draft, _) = self.plan.draft(host).await?;
        let mut given = draft.use_sign_in(&self.granted, self.plan.given.clone());
        let listed = self.accounts.iter().enumerate().filter(|(index, _)| chosen.contains(index));
        let mut accounts = Vec::from_iter(listed.map(|(_, account)| account));
        ensure!(self.accounts.is_empty() || !accounts.is_empty(), "nothing was stored, since no account was chosen");
        if accounts.len() > 1 {
            let id_field = &draft.spec.account_list().context("the plugin lists no accounts")?.fields[0];
            accounts.retain(|account| draft.existing.iter().all(|old| old.settings.get(id_field) != Some(&account.id)));
            ensure!(!accounts.is_empty(), "nothing was stored, since those accounts are connected already");
            let mut taken = Vec::from_iter(draft.existing.iter().map(|old| old.name.clone()));
            for account in &accounts {
                taken.push(free_name(&account.name, &account.id, &taken));
            }
            let mut names = taken.split_off(draft.existing.len());
            draft.name = names.remove(0);
            draft.further = names.into_iter().zip(accounts[1..].iter().map(|account| account.fields.clone())).collect();
        }
        if let (Some(account), Some(list)) = (accounts.first(), draft.spec.account_list()) {
            given.extend(list.fields.iter().map(|name| (name.clone(), json!(account.fields.get(name)))));
        }
        // A list of accounts has shown that the login works.
        let saving =
            Saving { is_confirmed: true, tests_first: tests_first && accounts.is_empty(), unblanked: Vec::new() };
        super::save(host, by, &draft, &given, &saving).await?;
        Ok([draft.name].into_iter().chain(draft.further.into_iter().map(|(name, _)| name)).collect())
    }

    /// Has the plugin fetch its list with a login that is stored only for as long as that takes.
    async fn fetch_accounts(&mut self, host: &Host, draft: &Draft, values: &Fields) -> Result<Value> {
        let (connections, obtained) = (&host.store.connections, &mut self.granted.obtained);
        let login_id = match draft.login(values, &[])? {
            LoginChoice::Existing(id) => id,
            LoginChoice::New(login) => connections.add_login(&draft.tenant.id, &login).await?,
        };
        let connection = Box::new(draft.changed_connections(values, &login_id, Timestamp::now()).remove(0));
        let target = Target::ConnectionTest { connection, renews_token: false, lists_accounts: true };
        let request = Request::new(target, Map::from_iter([("ids".to_owned(), json!(obtained.account_ids))]));
        let principal = Principal::remote(draft.tenant.clone(), Credential::None, Scope::everything());
        let listed = host.call(principal, Client::default(), request, &CancellationToken::new()).await;
        let used = connections.read_login(&login_id).await;
        connections.remove_unused_login(None, &login_id).await?;

        // The provider may have rotated a token meanwhile.
        let used = used?;
        obtained
            .fields
            .iter_mut()
            .for_each(|(name, value)| used.fields.get(name).into_iter().for_each(|it| value.clone_from(it)));
        obtained.signed_in = used.signed_in.clone().zip(used.access_token.clone());
        let Output::Value(page) = listed? else { bail!("the plugin gave no page") };
        Ok(serde_json::from_str(page.text())?)
    }

    fn read_accounts(&mut self, draft: &Draft, mut page: Value) -> Result<()> {
        let invalid = || format!("nothing was stored, since the list of accounts from {} is not valid", draft.plugin);
        let names = &draft.spec.account_list().with_context(invalid)?.fields;
        self.accounts = serde_json::from_value(page["rows"].take()).with_context(invalid)?;
        self.notes = serde_json::from_value(page["notes"].take()).unwrap_or_default();
        self.notes.truncate(10);
        ensure!(
            !self.accounts.is_empty(),
            format!("nothing was stored, since this login sees no account. {}", self.notes.join(" "))
                .trim_end()
                .to_owned()
        );
        if self.accounts.len() > MAX_ACCOUNTS {
            self.accounts.truncate(MAX_ACCOUNTS);
            self.notes.push(format!("These are the first {MAX_ACCOUNTS}. For another, give its {}.", names[0]));
        }
        for account in &mut self.accounts {
            ensure!(account.fields.keys().all(|name| names.contains(name)), invalid());
            account.fields = draft.spec.read(json!(account.fields).as_object().with_context(invalid)?)?;
            account.id = account.fields.get(&names[0]).with_context(invalid)?.clone();
            account.name = shortened(&account.name, 200).into_owned();
        }
        Ok(())
    }
}

impl Plan {
    async fn draft(&self, host: &Host) -> Result<(Draft, Arc<Plugin>)> {
        let (draft, plugin) = Draft::at(host, &self.place).await?;
        let changed = || AdminError::ChangedMeanwhile(format!("the plugin {} or its connection", self.place.plugin));
        ensure!(draft.facts() == self.facts, changed());
        Ok((draft, plugin))
    }
}

/// A connection's name from an account's. It is never `default`, which calls would use unasked.
fn free_name(name: &str, id: &str, taken: &[Name]) -> Name {
    let plain = |text: &str| {
        let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        String::from_iter(Vec::from_iter(words).join("-").chars().take(40))
    };
    let numbered = (1..).map(|number| format!("account-{number}"));
    let candidates = [plain(name), plain(&format!("{} {id}", plain(name))), plain(id)].into_iter().chain(numbered);
    let mut names = candidates.filter_map(|candidate| candidate.parse::<Name>().ok());
    names.find(|name| **name != *store::Connection::DEFAULT_NAME && !taken.contains(name)).expect("numbers never end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_account_gets_a_name_of_its_own() {
        let taken = ["acme", "7", "shop", "shop-7"].map(|name| name.parse().unwrap());
        for (name, expected) in [
            (" Globex, Inc. ", "globex-inc"),
            ("ACME", "acme-7"),
            ("Default", "default-7"),
            ("商店", "account-1"),
            ("shop", "account-1"),
        ] {
            assert_eq!(&*free_name(name, "7", &taken), expected);
        }
    }
}

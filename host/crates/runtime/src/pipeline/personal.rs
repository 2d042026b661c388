//! Sends a user who lacks a working connection of their own to make one. A plugin whose connections are personal never
//! runs without one.

use std::sync::Arc;
use std::time::Duration;

use home::Home;
use model::{Code, Credential, Failure, Name, Owner};
use parking_lot::Mutex;
use serde_json::{Map, json};
use store::{Connection, Connections, Revisions, SignIns, Store};

use super::call::Call;
use super::job::Job;
use super::prepare::{Preparing, prepare, unreadable_connections};
use super::questions::{Questions, ask_client, missing_capabilities};
use crate::catalog::Plugin;
use crate::links::{ConnectionPlace, Link, pages_url};
use crate::{Asking, Output, Target, accounts};

/// How long a call waits for the connection once its user has agreed to open the link.
const WAIT: Duration = Duration::from_secs(5 * 60);
/// A report may need two connections: its tool's and its adapter's.
const MAX_LINKS: usize = 2;
/// The calls that wait for one user, and for all of a tenant's. Each holds a place in the tenant's queue, so the others
/// get their link as an error.
const MAX_WAITING: (usize, usize) = (4, 64);

pub struct Personal {
    waiting: Mutex<Vec<Owner>>,
    home: Arc<Home>,
    connections: Connections,
    revisions: Revisions,
    sign_ins: SignIns,
}

pub enum Connected {
    Ready(Box<Job>),
    /// The reply that asks the client to open the link, and to call again.
    Asked(Output),
}

impl Personal {
    pub fn new(home: Arc<Home>, store: &Store) -> Self {
        let (connections, revisions) = (store.connections.clone(), store.revisions.clone());
        Self { waiting: Mutex::default(), home, connections, revisions, sign_ins: store.sign_ins.clone() }
    }

    /// For a call that `prepare` found to lack a connection: has its user make that, and prepares the call again.
    pub async fn connect(
        &self,
        preparing: &Preparing,
        questions: &Questions,
        call: &Call,
    ) -> Result<Connected, Failure> {
        let (mut links, mut plugin) = (0, call.facts().unconnected.take().expect("`prepare` has named it"));
        loop {
            // A link would only make a connection that this caller may not use.
            if !call.principal.accounts.allows(&call.listed_name(), Connection::DEFAULT_NAME) {
                return Err(accounts::no_usable_account(&plugin.name));
            }
            let link = self.link(call, &plugin, Connection::DEFAULT_NAME, Vec::new()).await?;
            let failure = not_connected(call, &plugin.name, link.as_ref().map(|(_, url)| url.as_str()));
            let Some((id, url)) = link.filter(|_| links < MAX_LINKS) else { return Err(failure) };
            let message = format!("Connect your own account to {} to go on.", plugin.name);
            let mut question =
                json!({ "method": "elicitation/create", "params": { "mode": "url", "message": message, "url": url } });
            let takes_links =
                missing_capabilities(&json!(call.client.capabilities), [&question].into_iter()) == json!({});
            let question_id = format!("{}{}", Questions::CONNECT, plugin.name);
            let user = call.principal.user.as_ref().map(|user| user.id());
            let owner = Owner { user, ..call.principal.owner(&plugin.name) };
            let Some(_turn) = WaitingTurn::take(&self.waiting, &owner, self.home.settings.tenant.queue) else {
                return Err(failure);
            };
            let answer = match (call.client.asking, call.request.answers.get(&question_id)) {
                _ if !takes_links || matches!(call.request.target, Target::Completion) => return Err(failure),
                (Asking::Impossible, _) => return Err(failure),
                (Asking::InReply, Some(answer)) => answer.clone(),
                (Asking::InReply, None) => {
                    let (questions, state) = (Map::from_iter([(question_id, question)]), Questions::CONNECT.to_owned());
                    return Ok(Connected::Asked(Output::NeedsInput { questions, state }));
                }
                (Asking::InMessage, _) => {
                    question["params"]["elicitationId"] = id.into();
                    ask_client(call, question).await.unwrap_or_default()
                }
            };
            if answer["action"] != "accept" {
                return Err(failure);
            }
            tokio::time::timeout(WAIT, self.until_connected(&owner)).await.map_err(|_| failure)??;
            questions.check_again(&call.principal).await?;

            let prepared = prepare(preparing, call).await;
            let Some(next) = call.facts().unconnected.take() else {
                return prepared.map(|job| Connected::Ready(Box::new(job)));
            };
            (links, plugin) = (links + 1, next);
        }
    }

    /// Adds a link to the error of a personal connection that has stopped working.
    pub async fn offer_new_link(&self, call: &Call, mut failure: Failure) -> Failure {
        let Some((plugin, connection)) = call.facts().personal.take() else { return failure };
        let command = accounts::command_for("connect", &call.principal.tenant.name, &connection);
        if !failure.details.get("connect").and_then(|given| given.as_str()).is_some_and(|it| it.starts_with(&command)) {
            return failure;
        }
        let scopes = accounts::wanted_scopes(&plugin, &failure);
        let Ok(Some((_, url))) = self.link(call, &plugin, &connection.name, scopes).await else { return failure };
        let cause = failure.message.split(accounts::CONNECT_AGAIN).next().unwrap_or_default();
        failure.message = format!("{cause} The user can connect again at {url} and then repeat the call.");
        failure.with("url", url)
    }

    /// A link's id and its URL. There is none unless the host can prove that whoever opens it is this caller.
    async fn link(
        &self,
        call: &Call,
        plugin: &Plugin,
        name: &str,
        scopes: Vec<String>,
    ) -> Result<Option<(String, String)>, Failure> {
        let (principal, settings) = (&call.principal, &self.home.settings);
        let (Some(user), Credential::Token { .. }, Some(pages)) =
            (&principal.user, &principal.credential, pages_url(settings))
        else {
            return Ok(None);
        };
        let is_provable = user.issuer.as_ref().is_some_and(|issuer| settings.oauth.has_login_client(issuer));
        if !is_provable || !plugin.manifest().connection.as_ref().is_some_and(|spec| spec.is_safe_for_users()) {
            return Ok(None);
        }
        let place = ConnectionPlace {
            tenant: principal.tenant.id.clone(),
            tenant_name: principal.tenant.name.clone(),
            user: Some(user.id()),
            plugin: plugin.name.clone(),
            name: name.parse().expect("it is a connection's name"),
        };
        let takes_one_account = principal.accounts.is_limited();
        let saved = Link { place, user: (**user).clone(), scopes, takes_one_account }.save(&self.sign_ins).await;
        let id = saved.map_err(|cause| Failure::internal(Code::Unavailable, "A link could not be made", cause))?;
        let url = format!("{pages}link/{id}");
        Ok(Some((id, url)))
    }

    async fn until_connected(&self, owner: &Owner) -> Result<(), Failure> {
        let mut revisions = self.revisions.subscribe();
        while self.connections.read(owner).await.map_err(unreadable_connections)?.is_empty() {
            revisions.changed().await.map_err(|_| super::call::host_stopped())?;
        }
        Ok(())
    }
}

/// One call's place among those that wait for a user.
struct WaitingTurn<'a>(&'a Mutex<Vec<Owner>>, Owner);

impl<'a> WaitingTurn<'a> {
    fn take(waiting: &'a Mutex<Vec<Owner>>, owner: &Owner, queue: usize) -> Option<Self> {
        let mut all = waiting.lock();
        let of_tenant = all.iter().filter(|other| other.tenant == owner.tenant);
        let is_full = of_tenant.clone().count() >= MAX_WAITING.1.min(queue / 2)
            || of_tenant.filter(|other| other.user == owner.user).count() >= MAX_WAITING.0;
        (!is_full).then(|| {
            all.push(owner.clone());
            Self(waiting, owner.clone())
        })
    }
}

impl Drop for WaitingTurn<'_> {
    fn drop(&mut self) {
        let mut all = self.0.lock();
        if let Some(index) = all.iter().position(|other| *other == self.1) {
            all.swap_remove(index);
        }
    }
}

fn not_connected(call: &Call, plugin: &Name, url: Option<&str>) -> Failure {
    let (tenant, refuse) = (&call.principal.tenant.name, |message| Failure::new(Code::NotConnected, message));
    let cause = format!("Each user connects their own account to {plugin}");
    match (&call.principal.user, url) {
        (_, Some(url)) => refuse(format!("{cause}. Ask the user to open {url} and sign in, and then repeat the call."))
            .with("url", url),
        (Some(user), None) => {
            let command = format!("mortise connect {tenant} {plugin} --user {}", accounts::quoted(&user.id()));
            refuse(format!("{cause}, and this one has not. Its operator can do that: {command}"))
                .with("connect", command)
        }
        (None, None) => refuse(format!(
            "{cause}, and this caller is no user. Call with a user's token or key, and connect them: mortise connect \
             {tenant} {plugin} --user USER"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_one_user_nor_many_fill_a_tenants_queue_by_waiting() {
        let (waiting, shared) = (Mutex::default(), crate::testing::principal(false, None).owner(&"a".parse().unwrap()));
        let take = |user: &str| WaitingTurn::take(&waiting, &Owner { user: user.parse().ok(), ..shared.clone() }, 12);
        let turns = ["a", "a", "a", "a", "a", "b", "c", "d"].map(take);
        assert_eq!(turns.each_ref().map(Option::is_some), [true, true, true, true, false, true, true, false]);
        drop(turns);
        assert!(take("a").is_some());
    }
}

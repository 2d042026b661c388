//! Notifications of change: on a session, or on a `subscriptions/listen` stream.

use std::ops::DerefMut;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use model::Principal;
use runtime::{Host, Notice, NoticeListener};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::message::{Outgoing, Params};
use super::methods::Sender;
use super::replies::{SERVER_KEY, server_info};
use super::session::{MAX_RESOURCES, Session};

const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// What a `subscriptions/listen` asks to be told.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wanted {
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompts_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources_list_changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_subscriptions: Option<Vec<String>>,
}

/// A session's notifications, from the moment that this returns. They end with the session, when the host stops,
/// or when a newer stream takes over.
pub async fn of_session(host: &Arc<Host>, caller: &Principal, session: Arc<Session>) -> BoxStream<'static, Outgoing> {
    let listener = session.listener(host, caller).await;
    let ends = [session.replace_stream(), host.draining.clone()].map(|token| Box::pin(token.cancelled_owned()));
    let caller = caller.clone();
    let changes = async move {
        let mut listener = listener.lock_owned().await;
        listener.follow(caller);
        notices(listener)
    };
    let changes = changes.flatten_stream();
    let wanted = changes.filter(move |change| {
        std::future::ready(!matches!(change, Notice::Contents(uri) if !session.is_subscribed(uri)))
    });
    wanted.map(|change| notification(change, None)).take_until(futures::future::select_all(ends)).boxed()
}

/// Serves a `subscriptions/listen` until the client ends it, or until the host stops, which gives it its reply.
pub fn listen(
    Sender { host, caller, session, .. }: Sender,
    id: Value,
    mut params: Params,
) -> BoxStream<'static, Outgoing> {
    let mut wanted: Wanted = match params.required("notifications") {
        Ok(wanted) => wanted,
        Err(error) => return stream::iter([Outgoing::reply(&id, Err(error))]).boxed(),
    };
    wanted.resource_subscriptions.iter_mut().for_each(|uris| uris.truncate(MAX_RESOURCES));
    let cancel = CancellationToken::new();
    let running = session.map(|session| session.begin(id.clone(), cancel.clone()));
    let start = async move {
        let (draining, listener) = (host.draining.clone(), Box::new(NoticeListener::new(host, caller).await));
        let accepted = json!({ "notifications": wanted, "_meta": { SUBSCRIPTION_KEY: id } });
        let result = json!({ "resultType": "complete", "_meta": { SUBSCRIPTION_KEY: id, SERVER_KEY: server_info() } });
        let last = Outgoing::reply(&id, Ok(result.to_string()));
        let changes = notices(listener).filter(move |change| std::future::ready(wanted.includes(change)));
        let changes = changes.map(move |change| notification(change, Some(&id))).take_until(draining.cancelled_owned());
        let first = Outgoing::notification("notifications/subscriptions/acknowledged", accepted);
        stream::iter([first]).chain(changes).chain(stream::iter([last]))
    };
    let cancelled = async move {
        let _running = running;
        cancel.cancelled().await;
    };
    start.flatten_stream().take_until(cancelled).boxed()
}

impl Wanted {
    fn includes(&self, change: &Notice) -> bool {
        match change {
            Notice::Tools => self.tools_list_changed == Some(true),
            Notice::Prompts => self.prompts_list_changed == Some(true),
            Notice::Resources => self.resources_list_changed == Some(true),
            Notice::Contents(uri) => self.resource_subscriptions.as_ref().is_some_and(|uris| uris.contains(uri)),
        }
    }
}

fn notices(listener: impl DerefMut<Target = NoticeListener> + Send + 'static) -> impl Stream<Item = Notice> + Send {
    stream::unfold(listener, |mut listener| async move { Some((stream::iter(listener.next().await), listener)) })
        .flatten()
}

/// `subscription` is the id of the `subscriptions/listen` that it is for.
fn notification(change: Notice, subscription: Option<&Value>) -> Outgoing {
    let (method, mut params) = match change {
        Notice::Tools => ("notifications/tools/list_changed", Value::Null),
        Notice::Prompts => ("notifications/prompts/list_changed", Value::Null),
        Notice::Resources => ("notifications/resources/list_changed", Value::Null),
        Notice::Contents(uri) => ("notifications/resources/updated", json!({ "uri": uri })),
    };
    if let Some(id) = subscription {
        params["_meta"] = json!({ SUBSCRIPTION_KEY: id });
    }
    Outgoing::notification(method, params)
}

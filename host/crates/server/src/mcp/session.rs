//! All the state of one session: its terms, its log level and subscriptions, its running calls and open questions.
//!
//! Over HTTP, a session's requests may reach any replica. So each [`Update`] that another replica may need is also
//! written to the database, where the others read it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use model::{Principal, TenantId};
use parking_lot::Mutex;
use runtime::{Host, LogLevel, NoticeListener};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{SessionNote, Store};
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;

use super::terms::Terms;

/// The most resources that one session or stream may subscribe to.
pub const MAX_RESOURCES: usize = 1000;
/// How long the database keeps a session's state, and a message for a call that is running.
const STATE_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MESSAGE_KEPT: Duration = Duration::from_secs(60);

pub type AnswerSender = oneshot::Sender<Result<Value, String>>;

pub struct Session {
    /// No other session in this process has it.
    pub number: u64,
    /// None on stdio, where no other process takes part.
    address: Option<Address>,
    store: Arc<Store>,
    /// Cancelled when the client deletes the session.
    pub ended: CancellationToken,
    state: Mutex<State>,
    /// It outlives each stream that reads it, so that a client which reconnects misses no change.
    listener: OnceCell<Arc<tokio::sync::Mutex<NoticeListener>>>,
}

/// What any replica finds a session by.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub tenant: TenantId,
    pub id: String,
}

struct State {
    terms: Arc<Terms>,
    log_level: LogLevel,
    uris: HashSet<String>,
    /// By a number of our own, since a careless client may use one id for several requests at once.
    running: HashMap<u64, (Value, CancellationToken)>,
    requests_seen: u64,
    questions: HashMap<String, AnswerSender>,
    /// Ends the stream of notifications that is open.
    stream_end: CancellationToken,
}

/// Something that a client does to its session.
#[derive(Clone, Serialize, Deserialize)]
pub enum Update {
    LogLevel(LogLevel),
    Subscription { uri: String, is_wanted: bool },
    Cancel { request: Value },
    Answer { question: String, answer: Result<Value, String> },
    End,
}

/// Keeps a request among its session's running ones, where the client can cancel it, until this is dropped.
pub struct RunningRequest {
    session: Arc<Session>,
    number: u64,
}

impl Session {
    pub fn new(store: Arc<Store>, address: Option<Address>, terms: Arc<Terms>) -> Arc<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let (uris, running, questions, stream_end) = Default::default();
        let state = Mutex::new(State {
            terms,
            log_level: LogLevel::Info,
            uris,
            running,
            requests_seen: 0,
            questions,
            stream_end,
        });
        Arc::new(Self { number, address, store, ended: CancellationToken::new(), state, listener: OnceCell::new() })
    }

    pub fn terms(&self) -> Arc<Terms> {
        self.state.lock().terms.clone()
    }

    /// For stdio, whose session is there before its `initialize`.
    pub fn set_terms(&self, terms: Terms) {
        self.state.lock().terms = Arc::new(terms);
    }

    pub fn log_level(&self) -> LogLevel {
        self.state.lock().log_level
    }

    pub fn is_subscribed(&self, uri: &str) -> bool {
        self.state.lock().uris.contains(uri)
    }

    pub fn has_room_for(&self, uri: &str) -> bool {
        self.state.lock().uris.len() < MAX_RESOURCES || self.is_subscribed(uri)
    }

    /// The session's notices of change, from the first time that this is called.
    pub async fn listener(&self, host: &Arc<Host>, caller: &Principal) -> Arc<tokio::sync::Mutex<NoticeListener>> {
        let start = async || Arc::new(NoticeListener::new(host.clone(), caller.clone()).await.into());
        self.listener.get_or_init(start).await.clone()
    }

    /// Ends the stream of notifications that is open, whose client may be gone unnoticed. Gives what ends the next.
    pub fn replace_stream(&self) -> CancellationToken {
        let end = self.ended.child_token();
        std::mem::replace(&mut self.state.lock().stream_end, end.clone()).cancel();
        end
    }

    pub fn begin(self: &Arc<Self>, request: Value, cancel: CancellationToken) -> RunningRequest {
        let mut state = self.state.lock();
        state.requests_seen += 1;
        let number = state.requests_seen;
        state.running.insert(number, (request, cancel));
        RunningRequest { session: self.clone(), number }
    }

    /// Gives the id to send a question under. It is sealed, so that any replica can tell a real one from a made-up one.
    pub fn open_question(&self, waiter: AnswerSender) -> String {
        let id = BASE64_URL_SAFE_NO_PAD.encode(self.store.keyring.state.seal(&[], &self.question_context()));
        self.state.lock().questions.insert(id.clone(), waiter);
        id
    }

    /// Says whether the question was still open.
    pub fn close_question(&self, id: &str) -> bool {
        self.state.lock().questions.remove(id).is_some()
    }

    /// Applies an update here at once. The future tells the other replicas, unless it was for a call that runs here.
    pub fn update(&self, update: Update) -> impl Future<Output = anyhow::Result<()>> + use<> {
        let (is_done, store) = (self.apply(update.clone()), self.store.clone());
        let note = self
            .address
            .clone()
            .filter(|_| !is_done)
            .and_then(|address| Some((address, self.topic_of(&update)?, update)));
        async move {
            let Some((address, (topic, kept), update)) = note else { return Ok(()) };
            let body = json!([address, update]).to_string().into();
            store
                .session_notes
                .write(SessionNote { tenant: &address.tenant, session: &address.id, topic: &topic, body }, kept)
                .await
        }
    }

    /// Says whether the update was for a call that runs in this process, and so for no other.
    pub fn apply(&self, update: Update) -> bool {
        let mut state = self.state.lock();
        match update {
            Update::LogLevel(level) => state.log_level = level,
            Update::Subscription { uri, is_wanted: true } if state.uris.len() < MAX_RESOURCES => {
                _ = state.uris.insert(uri)
            }
            Update::Subscription { uri, is_wanted: false } => _ = state.uris.remove(&uri),
            Update::Subscription { .. } => {}
            Update::Cancel { request } => {
                let named = state.running.values().filter(|(id, _)| *id == request);
                return named.inspect(|(_, cancel)| cancel.cancel()).count() > 0;
            }
            Update::Answer { question, answer } => {
                return state.questions.remove(&question).map(|waiter| waiter.send(answer)).is_some();
            }
            Update::End => {
                self.ended.cancel();
                state.running.values().for_each(|(_, cancel)| cancel.cancel());
            }
        }
        false
    }

    /// What an update is about, so that it replaces an earlier one about the same, and how long it matters. None for an
    /// answer to a question that nobody asked.
    fn topic_of(&self, update: &Update) -> Option<(String, Duration)> {
        Some(match update {
            Update::LogLevel(_) => ("level".to_owned(), STATE_KEPT),
            Update::Subscription { uri, is_wanted } => {
                (format!("resource {uri}"), if *is_wanted { STATE_KEPT } else { MESSAGE_KEPT })
            }
            Update::Cancel { request } => (format!("cancel {request}"), MESSAGE_KEPT),
            Update::Answer { question, .. } => {
                self.store
                    .keyring
                    .state
                    .open(&BASE64_URL_SAFE_NO_PAD.decode(question).ok()?, &self.question_context())?;
                (format!("answer {question}"), MESSAGE_KEPT)
            }
            Update::End => ("end".to_owned(), STATE_KEPT),
        })
    }

    fn question_context(&self) -> Vec<u8> {
        format!("question {}", self.address.as_ref().map_or("", |address| &address.id)).into()
    }
}

impl Drop for RunningRequest {
    fn drop(&mut self) {
        self.session.state.lock().running.remove(&self.number);
    }
}

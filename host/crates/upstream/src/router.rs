//! Reads all that one server sends: blanks secrets, bounds sizes, and finds the call that a message belongs to.
//!
//! Notifications end here. rmcp would handle each in a task of its own, so they could pass each other and the result.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use egress::Blanker;
use model::{
    Failure, Limits, MAX_PROGRESS_TEXT, MAX_RESULT_VALUES, Name, ProgressFilter, is_wider_than, shortened, without_bom,
};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, GetMeta, RequestId};
use runtime::{LogLevel, Notice};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::fault::{Fault, Limit};
use crate::recipient::{AFTER_CANCEL, Attribution, Caller, attribution};
use crate::turns::{Listener, Turn};

/// What each log line or question costs beyond its bytes, so that a flood of empty ones ends too.
const MESSAGE_COST: usize = 64;
/// The most notices that wait to be passed on.
const MAX_NOTICES: usize = 1000;
/// The most requests that one session may leave unanswered, cancelled ones among them.
const MAX_UNANSWERED: usize = 4096;
/// How the methods start that only a client sends. From a server, such a request is an echo of its input.
const CLIENT_METHODS: [&str; 8] =
    ["initialize", "server/", "tools/", "prompts/", "resources/", "completion/", "logging/", "subscriptions/"];

pub struct Router {
    pub name: Name,
    pub limits: Limits,
    /// Those of the login, and of the login before its last renewal, whose token a reply may still echo.
    blankers: Mutex<[Option<Blanker>; 2]>,
    /// The requests that await an answer, by their ids, which rise.
    requests: Mutex<BTreeMap<i64, Pending>>,
    notices: Mutex<Vec<Notice>>,
    /// Whether a secret has been blanked in anything that the server sent.
    pub has_blanked: AtomicBool,
    /// Whether the server's lists may have changed since they were read.
    pub is_stale: AtomicBool,
    /// Notified when there are notices to take.
    pub noticed: Notify,
    /// Notified when the server has accepted a `subscriptions/listen`.
    pub acknowledged: Notify,
    /// Notifies its waiters when a call starts to wait for its caller's answer.
    pub asked: Notify,
    /// Cancelled once the session can take no further request.
    pub lost: CancellationToken,
    /// Cancelled once further calls should get a new session. Those that run go on in this one.
    pub retired: CancellationToken,
    /// The transport's latest fault, which rmcp does not always pass on from a handshake.
    pub last_fault: Mutex<Option<Fault>>,
}

struct Pending {
    progress_token: Value,
    mailbox: Weak<Mailbox>,
    caller: Caller,
    abandoned_at: Option<Instant>,
}

/// Where the messages of one request go. A `Weak` of it travels in the request's extensions.
pub struct Mailbox {
    events: mpsc::UnboundedSender<Event>,
    caller: Caller,
    /// What is left of `limits.logs`.
    log_budget: AtomicI64,
    /// What is left of `limits.response`, which all of a request's questions share.
    question_budget: AtomicI64,
    progress: Mutex<ProgressFilter>,
    turn: Mutex<Option<Arc<Turn>>>,
    /// Whether the request waits for its caller to answer a question.
    pub is_asking: AtomicBool,
}

pub enum Event {
    Log(LogLevel, String),
    Progress { done: f64, total: Option<f64>, text: Option<String> },
    Question(Question),
    Failed(Failure),
}

/// A request that a server older than 2026-07-28 sends while a call runs.
pub struct Question {
    /// Its `method` and `params`.
    pub request: Value,
    pub answer: oneshot::Sender<Result<Value, String>>,
}

/// What a transport does with a text that it has read.
pub enum Read {
    /// A response or a request, for rmcp.
    Message(Value),
    Handled,
    /// It is no JSON-RPC message.
    Nonsense,
}

impl Mailbox {
    pub fn new(
        caller: Caller,
        turn: Option<Arc<Turn>>,
        limits: &Limits,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Event>) {
        let (events, received) = mpsc::unbounded_channel();
        let [log_budget, question_budget] =
            [limits.logs.0, limits.response.0].map(|bytes| AtomicI64::new(i64::try_from(bytes).unwrap_or(i64::MAX)));
        let (turn, is_asking) = (Mutex::new(turn), AtomicBool::new(false));
        let progress = Mutex::default();
        (Arc::new(Self { events, caller, log_budget, question_budget, progress, turn, is_asking }), received)
    }

    /// Drops the event if the call has used up its budget for that kind.
    fn deliver(&self, bytes: usize, event: Event) {
        let cost = (bytes + MESSAGE_COST) as i64;
        let budget = if matches!(event, Event::Question(_)) { &self.question_budget } else { &self.log_budget };
        if budget.fetch_sub(cost, Ordering::Relaxed) >= cost {
            let _ = self.events.send(event);
        }
    }
}

impl Pending {
    fn may_be_running(&self) -> bool {
        self.mailbox.strong_count() > 0 || self.abandoned_at.is_some_and(|time| time.elapsed() < AFTER_CANCEL)
    }
}

impl Router {
    pub fn new(name: Name, limits: Limits, blanker: Blanker) -> Arc<Self> {
        Arc::new(Self {
            name,
            limits,
            blankers: Mutex::new([Some(blanker), None]),
            requests: Mutex::default(),
            notices: Mutex::default(),
            has_blanked: false.into(),
            is_stale: true.into(),
            noticed: Notify::new(),
            acknowledged: Notify::new(),
            asked: Notify::new(),
            lost: CancellationToken::new(),
            retired: CancellationToken::new(),
            last_fault: Mutex::default(),
        })
    }

    /// Notes a request before it leaves, so that no message about it can come first.
    pub fn sending(&self, message: &ClientJsonRpcMessage) {
        if let ClientJsonRpcMessage::Request(request) = message
            && let (Some(id), Some(mailbox)) =
                (number(&request.id), request.request.extensions().get::<Weak<Mailbox>>())
        {
            let progress_token = json!(request.request.get_meta().get_progress_token());
            let mut requests = self.requests.lock();
            let (caller, abandoned_at) = match mailbox.upgrade() {
                Some(mailbox) => (mailbox.caller.clone(), None),
                // Its call has ended already, so it goes under a key that no caller has.
                None => (Caller { listener: Listener::Nobody, key_id: Some(String::new()) }, Some(Instant::now())),
            };
            requests.retain(|_, pending| pending.mailbox.strong_count() > 0 || pending.abandoned_at.is_some());
            requests.insert(id, Pending { progress_token, mailbox: mailbox.clone(), caller, abandoned_at });
            if requests.len() > MAX_UNANSWERED {
                self.retired.cancel();
            }
        }
    }

    /// Notes that nobody waits for this request any more, so that its late messages go to no other client.
    pub fn abandon(&self, mailbox: &Arc<Mailbox>) {
        let own = Arc::downgrade(mailbox);
        for pending in self.requests.lock().values_mut().filter(|pending| pending.mailbox.ptr_eq(&own)) {
            pending.abandoned_at = Some(Instant::now());
        }
    }

    /// Waits until some call waits for its caller to answer a question.
    pub async fn until_asking(&self) {
        loop {
            let asked = self.asked.notified();
            if self.is_asking() {
                return;
            }
            asked.await;
        }
    }

    fn is_asking(&self) -> bool {
        let requests = self.requests.lock();
        let mut mailboxes = requests.values().filter_map(|pending| pending.mailbox.upgrade());
        mailboxes.any(|mailbox| mailbox.is_asking.load(Ordering::SeqCst))
    }

    /// Blanks the secrets of a renewed login from now on.
    pub fn add_blanker(&self, blanker: Blanker) {
        let mut blankers = self.blankers.lock();
        blankers[1] = blankers[0].replace(blanker);
    }

    pub fn blanked<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let (blankers, mut blanked) = (self.blankers.lock().clone(), Cow::Borrowed(text));
        for blanker in blankers.iter().flatten() {
            if let Cow::Owned(changed) = blanker.bytes(&blanked) {
                blanked = Cow::Owned(changed);
            }
        }
        if matches!(blanked, Cow::Owned(_)) {
            self.has_blanked.store(true, Ordering::Relaxed);
        }
        blanked
    }

    /// Reads one message. `origin` is the request on whose stream it came, if the transport has such streams.
    pub fn read(&self, text: &[u8], origin: Option<i64>) -> Read {
        runtime::off_serving_threads(text.len() > runtime::LARGE, || self.read_here(text, origin))
    }

    fn read_here(&self, text: &[u8], origin: Option<i64>) -> Read {
        if text.len() as u64 > self.limits.response.0 {
            self.fail_as_too_large(origin.or_else(|| id_at_either_end(text, text)));
            return Read::Handled;
        }
        if is_wider_than(text, MAX_RESULT_VALUES) {
            let fault = Fault::nonsense(&self.name, format!("JSON of over {MAX_RESULT_VALUES} values"));
            self.fail(origin.or_else(|| id_at_either_end(text, text)), &fault.failure);
            return Read::Handled;
        }
        let message = serde_json::from_slice::<Value>(without_bom(&self.blanked(text))).unwrap_or_default();
        match (message["method"].as_str(), message.get("id")) {
            _ if message["jsonrpc"] != "2.0" => return Read::Nonsense,
            (Some(method), Some(_)) if CLIENT_METHODS.iter().any(|start| method.starts_with(*start)) => {
                return Read::Nonsense;
            }
            // rmcp withdraws the question that this is about.
            (Some("notifications/cancelled"), None) | (Some(_), Some(_)) => {}
            (Some(method), None) => {
                self.notified(method, &message["params"], text.len(), origin);
                return Read::Handled;
            }
            (None, id) => {
                let answered = id.and_then(Value::as_i64).and_then(|id| self.requests.lock().remove(&id));
                // The turn ends now, since a call that waits for its caller may not take its result for minutes.
                answered.and_then(|pending| pending.mailbox.upgrade()?.turn.lock().take());
            }
        }
        Read::Message(message)
    }

    /// Gives a server's question to its call. Dropping it, as happens where there is no such call, refuses it.
    pub fn ask(&self, question: Question, origin: Option<i64>) {
        match self.recipient(origin) {
            Ok(mailbox) => mailbox.deliver(question.request.to_string().len(), Event::Question(question)),
            Err(Attribution::UnclearUntilRestart) => self.retired.cancel(),
            Err(_) => {}
        }
    }

    pub fn fail_as_too_large(&self, request: Option<i64>) {
        self.fail(request, &Limit::Response.failure(&self.name, &self.limits));
    }

    /// Ends a request, or all of them if it is not known which one's answer was lost.
    pub fn fail(&self, request: Option<i64>, failure: &Failure) {
        for (_, pending) in self.requests.lock().iter().filter(|(id, _)| request.is_none_or(|failed| failed == **id)) {
            let _ = pending.mailbox.upgrade().map(|mailbox| mailbox.events.send(Event::Failed(failure.clone())));
        }
    }

    /// Keeps a transport's fault, and passes it on.
    pub fn noted(&self, fault: Fault) -> Fault {
        self.last_fault.lock().insert(fault).clone()
    }

    pub fn notice(&self, notice: Notice) {
        if !matches!(notice, Notice::Contents(_)) {
            self.is_stale.store(true, Ordering::SeqCst);
        }
        let mut notices = self.notices.lock();
        if notices.len() < MAX_NOTICES && !notices.contains(&notice) {
            notices.push(notice);
        }
        self.noticed.notify_one();
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        std::mem::take(&mut self.notices.lock())
    }

    fn notified(&self, method: &str, params: &Value, bytes: usize, origin: Option<i64>) {
        match method {
            "notifications/progress" => {
                let requests = self.requests.lock();
                let pending = requests.values().find(|pending| pending.progress_token == params["progressToken"]);
                if let (Some(mailbox), Some(done)) =
                    (pending.and_then(|pending| pending.mailbox.upgrade()), params["progress"].as_f64())
                {
                    let total = params["total"].as_f64();
                    if mailbox.progress.lock().passes(done, total, Instant::now()) {
                        let text =
                            params["message"].as_str().map(|text| shortened(text, MAX_PROGRESS_TEXT).into_owned());
                        let _ = mailbox.events.send(Event::Progress { done, total, text });
                    }
                }
            }
            "notifications/message" => {
                let level = LogLevel::deserialize(&params["level"]).unwrap_or(LogLevel::Info);
                let text = params["data"].as_str().map_or_else(|| params["data"].to_string(), str::to_owned);
                if let Ok(mailbox) = self.recipient(origin) {
                    mailbox.deliver(bytes, Event::Log(level, text));
                }
            }
            "notifications/tools/list_changed" => self.notice(Notice::Tools),
            "notifications/prompts/list_changed" => self.notice(Notice::Prompts),
            "notifications/resources/list_changed" => self.notice(Notice::Resources),
            "notifications/resources/updated" => {
                let uri = params["uri"].as_str().filter(|uri| uri.len() <= 8 << 10);
                uri.into_iter().for_each(|uri| self.notice(Notice::Contents(uri.to_owned())));
            }
            "notifications/subscriptions/acknowledged" => self.acknowledged.notify_one(),
            _ => {}
        }
    }

    /// The call that a log line or a question is for. One that names no call goes to the latest, if it can be no other
    /// client's.
    fn recipient(&self, origin: Option<i64>) -> Result<Arc<Mailbox>, Attribution> {
        let requests = self.requests.lock();
        if let Some(id) = origin {
            return requests.get(&id).and_then(|pending| pending.mailbox.upgrade()).ok_or(Attribution::Unclear);
        }
        let calls = || requests.values().rev().filter(|pending| pending.caller.listener != Listener::Host);
        let running = Vec::from_iter(calls().filter(|call| call.may_be_running()).map(|call| &call.caller));
        let cancelled = calls().filter(|call| call.abandoned_at.is_some() && !call.may_be_running());
        let mailboxes = calls().filter_map(|call| call.mailbox.upgrade());
        let latest = mailboxes.min_by_key(|mailbox| mailbox.is_asking.load(Ordering::Relaxed));
        match (latest, attribution(&running, &Vec::from_iter(cancelled.map(|call| &call.caller)))) {
            (None, _) => Err(Attribution::Unclear),
            (Some(mailbox), Attribution::OneClient) => Ok(mailbox),
            (_, doubt) => Err(doubt),
        }
    }
}

/// rmcp numbers its requests.
pub fn number(id: &RequestId) -> Option<i64> {
    match id {
        RequestId::Number(number) => Some(*number),
        _ => None,
    }
}

/// The id of a response that is too large to parse, from its first and last bytes. SDKs write the id before or after
/// the result, so an `id` that lies deeper is not taken for it.
pub fn id_at_either_end(start: &[u8], end: &[u8]) -> Option<i64> {
    let start = String::from_utf8_lossy(&start[..start.len().min(64)]);
    let end = String::from_utf8_lossy(&end[end.len().saturating_sub(64)..]);
    let before = start.trim_start().strip_prefix('{').and_then(|rest| rest.split(['{', '[']).next());
    let after = end.trim_end().strip_suffix('}').and_then(|rest| rest.rsplit(['}', ']']).next());
    let id_in = |fields: &str| fields.split_once("\"id\":")?.1.split(',').next()?.trim().parse().ok();
    before.and_then(id_in).or_else(|| after.and_then(id_in))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_long_after_another_keys_cancel_is_refused_and_retires_the_session() {
        for (key_id, is_delivered) in [("a", true), ("b", false)] {
            let blanker = Blanker::default();
            let router = Router::new("up".parse().unwrap(), Limits::default(), blanker);
            let request = |id, key_id: &str, abandoned_at| {
                let caller = Caller { listener: Listener::Session(id as u64), key_id: Some(key_id.to_owned()) };
                let (mailbox, events) = Mailbox::new(caller.clone(), None, &router.limits);
                let pending =
                    Pending { progress_token: json!(id), mailbox: Arc::downgrade(&mailbox), caller, abandoned_at };
                router.requests.lock().insert(id, pending);
                (mailbox, events)
            };
            drop(request(1, "a", Some(Instant::now() - AFTER_CANCEL)));
            let (_mailbox, mut events) = request(2, key_id, None);
            router.read(br#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"late"}}"#, None);
            assert_eq!((events.try_recv().is_ok(), router.retired.is_cancelled()), (is_delivered, false));
            router.ask(Question { request: json!({}), answer: oneshot::channel().0 }, None);
            assert_eq!((events.try_recv().is_ok(), router.retired.is_cancelled()), (is_delivered, !is_delivered));
        }
    }

    #[test]
    fn the_id_of_a_large_response_is_its_own_and_not_its_datas() {
        for (text, id) in [
            (r#"{"jsonrpc":"2.0","id":7,"result":{"id":1}}"#, Some(7)),
            (r#"{"result":{"id":1},"jsonrpc":"2.0","id":7}"#, Some(7)),
            ("{\"result\": {\"id\": 1}, \"id\": 7, \"jsonrpc\": \"2.0\"}\r\n", Some(7)),
            (r#"{"method":"notifications/message","params":{"id":1}}"#, None),
            ("", None),
        ] {
            assert_eq!(id_at_either_end(text.as_bytes(), text.as_bytes()), id, "{text}");
        }
    }
}

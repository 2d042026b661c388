//! Strict fakes of the Google Ads, Meta and TikTok APIs, and of Google's token endpoint, on one loopback port.
//!
//! They refuse what the real ones refuse, page, and leave out what the real ones leave out.

mod account;
mod gaql;
mod google;
mod google_records;
mod meta;
mod meta_insights;
mod sign_in;
mod tiktok;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub use account::{Account, Campaign, Day, Item};
pub use google::failure as google_failure;
pub use meta::failure as meta_failure;
pub use tiktok::failure as tiktok_failure;

/// The origins that a host must rewrite to the fake.
pub const VENDOR_ORIGINS: [&str; 4] = [
    "https://googleads.googleapis.com",
    "https://oauth2.googleapis.com",
    "https://graph.facebook.com",
    "https://business-api.tiktok.com",
];

/// The running fakes. They stop when this is dropped.
pub struct Platforms {
    url: String,
    world: Arc<Mutex<World>>,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

type Interceptor = Box<dyn FnMut(&Request, Reply) -> Reply + Send>;

#[derive(Default)]
struct World {
    accounts: Vec<Account>,
    /// Google's access tokens, each with the login that it came from.
    access_tokens: HashMap<String, String>,
    /// Once refresh tokens rotate: the only good one for each login that has been refreshed.
    rotated: Option<HashMap<String, String>>,
    /// The codes of sign-ins, each with the request that it was given for.
    codes: HashMap<String, Request>,
    requests: Vec<Request>,
    /// Each request with its reply, once they are being recorded.
    exchanges: Option<Vec<Value>>,
    max_page_rows: Option<usize>,
    /// The most days of insights that Meta answers at once, and in a background job.
    max_insight_days: Option<[i32; 2]>,
    /// Meta's background jobs: what each was asked, and whether it has been polled.
    jobs: Vec<(Request, bool)>,
    latency: Duration,
    holds_replies: bool,
    /// The requests that have no reply yet, and the most that there have been.
    open_requests: (usize, usize),
    interceptor: Option<Interceptor>,
}

impl Platforms {
    /// Serves each of the accounts on all three platforms.
    pub fn start(accounts: impl IntoIterator<Item = Account>) -> Self {
        let world = Arc::new(Mutex::new(World { accounts: accounts.into_iter().collect(), ..World::default() }));
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        listener.set_nonblocking(true).expect("a non-blocking listener");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let router = axum::Router::new().fallback(answer).with_state(Arc::clone(&world));
        let (stop, stopped) = oneshot::channel();
        // A thread of its own keeps it answering while a test blocks on a command.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
                tokio::spawn(axum::serve(listener, router).into_future());
                stopped.await.ok();
            });
        });
        Self { url, world, _stop: stop }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.world().requests.clone()
    }

    /// How many requests so far mention `text` in their path, query or body.
    pub fn count(&self, text: &str) -> usize {
        self.world().requests.iter().filter(|request| request.mentions(text)).count()
    }

    /// Makes pages smaller than asked for, as the platforms may.
    pub fn limit_pages_to(&self, rows: usize) {
        self.world().max_page_rows = Some(rows);
    }

    /// Makes the account too large for Meta to report on more days than this at once, or in a background job.
    pub fn limit_insights_to(&self, days_at_once: i32, days_in_a_job: i32) {
        self.world().max_insight_days = Some([days_at_once, days_in_a_job]);
    }

    /// Starts to keep each request with its reply.
    pub fn record(&self) {
        self.world().exchanges = Some(Vec::new());
    }

    /// What has been recorded, in the form that `tests/vendor_sdks` reads.
    pub fn exchanges(&self) -> Vec<Value> {
        self.world().exchanges.clone().unwrap_or_default()
    }

    pub fn delay_replies_by(&self, latency: Duration) {
        self.world().latency = latency;
    }

    /// Makes every reply wait, until this is called with false.
    pub fn hold_replies(&self, holds: bool) {
        self.world().holds_replies = holds;
    }

    /// The most requests that have waited for their replies at one time.
    pub fn most_at_once(&self) -> usize {
        self.world().open_requests.1
    }

    pub fn expire_access_tokens(&self) {
        self.world().access_tokens.clear();
    }

    /// Revokes a login, and gives its accounts another.
    pub fn replace_login(&self, old: &str, new: &str) {
        let mut world = self.world();
        world.accounts.iter_mut().filter(|account| account.token == old).for_each(|account| account.token = new.into());
        world.access_tokens.retain(|_, login| login != old);
    }

    /// Makes each refresh token good for one use, as some providers do.
    pub fn rotate_refresh_tokens(&self) {
        self.world().rotated = Some(HashMap::new());
    }

    /// Passes every later reply through `change`, in place of any earlier such function.
    pub fn intercept(&self, change: impl FnMut(&Request, Reply) -> Reply + Send + 'static) {
        self.world().interceptor = Some(Box::new(change));
    }

    /// Gives `failure` to the next `times` requests that mention `text`.
    pub fn fail(&self, text: &'static str, mut times: usize, failure: Reply) {
        self.intercept(move |request, reply| {
            if times == 0 || !request.mentions(text) {
                return reply;
            }
            times -= 1;
            failure.clone()
        });
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().expect("the fake did not panic")
    }
}

async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let request = Request { method, path: uri.path().into(), query: form(uri.query().unwrap_or("")), headers, body };
    let world = || world.lock().expect("the fake did not panic");
    let (reply, latency) = {
        let mut world = world();
        let (open, most) = world.open_requests;
        world.open_requests = (open + 1, most.max(open + 1));
        (world.answer(request), world.latency)
    };
    tokio::time::sleep(latency).await;
    while world().holds_replies {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    world().open_requests.0 -= 1;
    if reply.status == Reply::BROKEN_CONNECTION {
        let broken =
            futures::stream::once(async { Err::<Vec<u8>, _>(std::io::Error::other("a fault that a test asked for")) });
        return axum::body::Body::from_stream(broken).into_response();
    }
    let status = StatusCode::from_u16(reply.status).expect("an HTTP status");
    (status, [("content-type", "application/json")], axum::response::AppendHeaders(reply.headers), reply.body)
        .into_response()
}

impl World {
    fn answer(&mut self, request: Request) -> Reply {
        let outcome = sign_in::answer(self, &request).unwrap_or_else(|| match request.path.as_str() {
            "/token" => google::token(self, &request),
            path if path.starts_with("/open_api/") => tiktok::answer(self, &request),
            path if path.contains("/customers/") => google::search(self, &request),
            _ => meta::answer(self, &request),
        });
        let mut reply = outcome.unwrap_or_else(|refusal| refusal);
        if let Some(change) = &mut self.interceptor {
            reply = change(&request, reply);
        }
        if let Some(exchanges) = &mut self.exchanges {
            let Request { method, path, query, body, .. } = &request;
            exchanges.push(json!({
                "method": method.as_str(), "path": path, "query": query, "body": body,
                "status": reply.status, "reply": reply.body,
            }));
        }
        self.requests.push(request);
        reply
    }

    fn account(&self, id: &str) -> Option<&Account> {
        self.accounts.iter().find(|account| account.id == id)
    }

    fn page_rows(&self, asked: usize) -> usize {
        self.max_page_rows.map_or(asked, |most| most.min(asked))
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.path.contains(text) || self.body.contains(text) || self.query.values().any(|value| value.contains(text))
    }

    fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// A parameter that holds JSON; null if it is missing or is not JSON.
    fn json_parameter(&self, name: &str) -> Value {
        self.parameter(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn unknown_parameter(&self, known: &[&str]) -> Option<&String> {
        self.query.keys().find(|name| !known.contains(&name.as_str()))
    }
}

impl Reply {
    /// As a status, this makes the fake close the connection in place of a reply.
    pub const BROKEN_CONNECTION: u16 = 0;

    pub fn text(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.to_owned() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// The same reply with its JSON edited.
    pub fn edited(self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut body = serde_json::from_str(&self.body).expect("a JSON reply");
        edit(&mut body);
        Self { body: body.to_string(), ..self }
    }
}

fn form(encoded: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}

/// The `fields` of each record, or the first field that is not `known`.
fn select(records: &[Value], fields: &[&str], known: &[&str]) -> Result<Vec<Value>, String> {
    if let Some(unknown) = fields.iter().find(|field| !known.contains(field)) {
        return Err((*unknown).to_owned());
    }
    let pick = |record: &Value| {
        let present = fields.iter().filter(|&&field| !record[field].is_null());
        present.map(|&field| (field, record[field].clone())).collect()
    };
    Ok(records.iter().map(pick).collect())
}

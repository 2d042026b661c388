//! Reads a request's body and sends a reply's, within the limits on size, pace and memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use futures::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use http_body_util::BodyExt;
use model::{Code, Failure, MAX_REQUEST_VALUES, ServerSettings, Settings, TenantId, parsed_size};
use parking_lot::Mutex;
use runtime::{LARGE, Reservation, Resources};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::refusal::refuse;
use crate::mcp::message::{Incoming, Unreadable};

/// So much of a body is read before any memory is reserved for it.
const READ_FREELY: usize = 16 << 10;
/// A request that takes less memory than this is not counted.
const UNCOUNTED: usize = 64 << 10;
/// While a call runs, its arguments are held parsed and as text, and each of those is copied once.
const COPIES: usize = 4;
/// A body that has taken this long counts against `tenant.slow_bodies`.
const SLOW: Duration = Duration::from_secs(1);
/// How far a body may fall behind the least pace.
const GRACE: Duration = Duration::from_secs(5);
/// The least pace, in bytes a second.
const LEAST_PACE: f64 = 16_384.0;
/// A large reply is handed to the connection in pieces of this size, so that its buffer stays small.
const PIECE: usize = 64 << 10;

/// While others wait for memory, a large reply must be read at this many bytes a second, after [`GRACE`].
const LEAST_READING_PACE: usize = 256 << 10;

/// A tenant's refused bodies are answered at this many bytes a second. Clients that try again at once would otherwise
/// keep the serving threads from the requests that were let in. It is the refusal that waits, and not the reading, since
/// unread bodies fill the kernel's buffers until every connection stalls.
const REFUSING_PACE: f64 = (8 << 20) as f64;
const LONGEST_REFUSAL: Duration = Duration::from_secs(20);

/// The error is a refusal, boxed since a response is large.
type Answer<T> = Result<T, Box<Response>>;

pub struct Bodies {
    settings: ServerSettings,
    resources: Arc<Resources>,
    slow_of_a_tenant: usize,
    slow: Mutex<HashMap<TenantId, Arc<Semaphore>>>,
    /// When each tenant's next refused body may be answered.
    next_refusal: Mutex<HashMap<TenantId, Instant>>,
}

/// One body as it arrives.
struct Reader<'a> {
    bodies: &'a Bodies,
    tenant: &'a TenantId,
    body: Body,
    /// Its `Content-Length`.
    declared: Option<usize>,
    received: usize,
    started: Instant,
    slow_permit: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub fn new(settings: &Settings, resources: Arc<Resources>) -> Self {
        let slow_of_a_tenant = settings.tenant.slow_bodies.get().min(Semaphore::MAX_PERMITS);
        Self {
            settings: settings.server.clone(),
            resources,
            slow_of_a_tenant,
            slow: Mutex::default(),
            next_refusal: Mutex::default(),
        }
    }

    /// Reads and parses a message. Unless it is small, this also gives the memory that is reserved for it.
    pub async fn read(
        &self,
        tenant: &TenantId,
        body: Body,
    ) -> Answer<(Result<Incoming, Unreadable>, Option<Reservation>)> {
        let declared = body.size_hint().exact().map(|length| length as usize);
        let mut reader =
            Reader { bodies: self, tenant, body, declared, received: 0, started: Instant::now(), slow_permit: None };
        let (mut text, mut memory) = (Vec::new(), None);
        while let Some(chunk) = reader.next().await? {
            if reader.received > READ_FREELY.max(text.capacity()) || reader.received > READ_FREELY && memory.is_none() {
                // A body that has not said its length gets room by doubling.
                let most = self.settings.max_body.0 as usize;
                let length = declared.unwrap_or_else(|| reader.received.next_power_of_two().min(most));
                let memory = memory.get_or_insert_with(|| self.resources.for_request(tenant));
                if let Err(failure) = Box::pin(reader.reserve(memory, length)).await {
                    drop((text, chunk));
                    memory.set(0);
                    Box::pin(reader.discard()).await?;
                    return Err(overloaded(&failure));
                }
                text.reserve_exact(length - text.len());
            }
            text.extend_from_slice(&chunk);
        }
        drop(reader);
        if memory.is_none() && cost_of(&text) <= UNCOUNTED {
            return Ok((Incoming::parse(&text), None));
        }
        let parsed = Box::pin(self.parse_counted(tenant, text, memory)).await;
        parsed.map(|(message, memory)| (message, Some(memory))).map_err(|failure| overloaded(&failure))
    }

    async fn parse_counted(
        &self,
        tenant: &TenantId,
        text: Vec<u8>,
        memory: Option<Reservation>,
    ) -> Result<(Result<Incoming, Unreadable>, Reservation), Failure> {
        let mut memory = memory.unwrap_or_else(|| self.resources.for_request(tenant));
        let is_large = text.len() > LARGE;
        let cost = match is_large {
            true => self.resources.large_turn(tenant).await?.run(|| cost_of(&text)).await,
            false => cost_of(&text),
        };
        // A body of much text and few values fits in what was reserved for it, so it does not wait a second time.
        let cost = if cost <= memory.bytes() + UNCOUNTED { cost.min(memory.bytes()) } else { cost.min(memory.most()) };
        memory.grow_to(cost).await?;
        memory.set(cost);
        let message = match is_large {
            true => self.resources.large_turn(tenant).await?.run(move || Incoming::parse(&text)).await,
            false => Incoming::parse(&text),
        };
        Ok((message, memory))
    }

    /// Counts a large reply against the memory budget until its client has read it.
    pub fn counted(&self, tenant: &TenantId, mut response: Response) -> Response {
        match response.body().size_hint().exact() {
            Some(length) if length as usize <= LARGE => return response,
            Some(length) => _ = response.headers_mut().insert(header::CONTENT_LENGTH, length.into()),
            None => {}
        }
        let (resources, tenant) = (self.resources.clone(), tenant.clone());
        let in_pieces = move |chunk: Bytes| {
            let (length, mut memory) = (chunk.len(), resources.for_call(&tenant));
            memory.set(if length > LARGE { length } else { 0 });
            let started = Instant::now();
            stream::iter((0..length).step_by(PIECE)).map(move |start| {
                let is_behind = started.elapsed() > GRACE + Duration::from_secs((start / LEAST_READING_PACE) as u64);
                match is_behind && memory.is_awaited() {
                    true => Err(axum::Error::new("the client reads too slowly")),
                    false => Ok(chunk.slice(start..length.min(start + PIECE))),
                }
            })
        };
        response.map(|body| Body::from_stream(body.into_data_stream().map_ok(in_pieces).try_flatten()))
    }
}

impl Reader<'_> {
    async fn next(&mut self) -> Answer<Option<Bytes>> {
        let settings = &self.bodies.settings;
        while !self.body.is_end_stream() {
            let allowed = time_allowed(self.received, self.declared, settings.read_timeout);
            let patience = if self.slow_permit.is_some() { allowed } else { allowed.min(SLOW) };
            let frame = match timeout_at(self.started + patience, self.body.frame()).await {
                Ok(None) => break,
                Ok(Some(Ok(frame))) => frame,
                Err(_) if patience < allowed => {
                    self.slow_permit = Some(self.take_slow_permit()?);
                    continue;
                }
                _ => {
                    let message = "The body did not arrive whole in time. It must come at 16 KiB a second or more, and \
                                   within `server.read_timeout`.";
                    return Err(refuse(StatusCode::REQUEST_TIMEOUT, Code::Timeout, message).into());
                }
            };
            let Ok(chunk) = frame.into_data() else { continue };
            self.received += chunk.len();
            if self.received as u64 > settings.max_body.0 {
                let message =
                    format!("The body is over {}. The operator can raise `server.max_body`.", settings.max_body);
                return Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, Code::TooLarge, &message).into());
            }
            return Ok(Some(chunk));
        }
        Ok(None)
    }

    /// Waits for the memory that a body of this length takes. The wait does not count against the sender.
    async fn reserve(&mut self, memory: &mut Reservation, length: usize) -> Result<(), Failure> {
        let most = self.bodies.settings.max_body.0 as usize;
        let began = Instant::now();
        let reserved = match length <= most {
            true => memory.grow_to(length.saturating_mul(COPIES).min(memory.most())).await,
            // Discarding the rest ends in the refusal for its size.
            false => Err(Failure::new(Code::TooLarge, "")),
        };
        self.started += began.elapsed();
        reserved
    }

    /// Reads and drops the rest, since a client that is still sending would not read a refusal. Then waits until the
    /// refusal is due.
    async fn discard(&mut self) -> Answer<()> {
        while self.next().await?.is_some() {}
        self.slow_permit = None;
        let (now, length) = (Instant::now(), self.received);
        let due = take_turn(self.bodies.next_refusal.lock().entry(self.tenant.clone()).or_insert(now), now, length);
        sleep_until(due).await;
        Ok(())
    }

    fn take_slow_permit(&self) -> Answer<OwnedSemaphorePermit> {
        let most = self.bodies.slow_of_a_tenant;
        let new = || Arc::new(Semaphore::new(most));
        let permits = self.bodies.slow.lock().entry(self.tenant.clone()).or_insert_with(new).clone();
        permits.try_acquire_owned().map_err(|_| {
            let cause =
                format!("This tenant is sending {most} bodies slowly, which is all that `tenant.slow_bodies` allows.");
            overloaded(&Failure::new(Code::Overloaded, cause))
        })
    }
}

/// The memory that a request takes while its call runs.
fn cost_of(text: &[u8]) -> usize {
    COPIES * text.len() + 2 * parsed_size(text, MAX_REQUEST_VALUES).unwrap_or(0)
}

/// How long a body may have taken by the time that more than `received` bytes of it are there. One that falls behind the
/// pace at which it would end in time is refused early, since it holds memory meanwhile.
fn time_allowed(received: usize, declared: Option<usize>, read_timeout: Duration) -> Duration {
    let pace = LEAST_PACE.max(declared.unwrap_or(0) as f64 / read_timeout.as_secs_f64());
    (GRACE + Duration::from_secs_f64(received as f64 / pace)).min(read_timeout)
}

/// When a refused body of `length` bytes is answered. It moves `next` on, so a tenant's first refusal comes at once.
fn take_turn(next: &mut Instant, now: Instant, length: usize) -> Instant {
    let due = now.max(*next);
    *next = (due + Duration::from_secs_f64(length as f64 / REFUSING_PACE)).min(now + LONGEST_REFUSAL);
    due
}

fn overloaded(failure: &Failure) -> Box<Response> {
    refuse(StatusCode::TOO_MANY_REQUESTS, failure.code, &failure.message).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_wait_only_for_their_tenants_earlier_ones() {
        let start = Instant::now();
        let mut next = start;
        for (now, mebibytes, due) in [(0, 8, 0), (0, 16, 1), (1, 800, 3), (2, 8, 21), (60, 8, 60)] {
            let turn = take_turn(&mut next, start + Duration::from_secs(now), mebibytes << 20);
            assert_eq!((turn - start).as_secs(), due);
        }
    }

    #[test]
    fn a_body_earns_time_by_arriving() {
        for (received, declared, read_timeout, seconds) in [
            (0, Some(100), 30, 5),
            (0, None, 2, 2),
            (160 << 10, None, 30, 15),
            (1 << 20, None, 30, 30),
            (1 << 20, Some(3 << 20), 30, 15),
            (1 << 20, Some(3 << 20), 3600, 69),
        ] {
            let allowed = time_allowed(received, declared, Duration::from_secs(read_timeout));
            assert_eq!(allowed.as_secs_f64().round() as u64, seconds, "{received} of {declared:?}");
        }
    }
}

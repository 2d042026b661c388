//! Tries a request again, a bounded number of times, when that may help.

use std::cell::Cell;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use mortise_sdk::http::{Request, Response};
use mortise_sdk::{Error, Result, context};
use serde::de::DeserializeOwned;

/// The pauses between attempts. Someone is waiting, so they are few and short.
const PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];
/// The least pause after a limit on bursts, since those count requests per second.
const BURST_PAUSE: Duration = Duration::from_secs(1);
/// A longer wait goes to the caller, since it can be hours.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// What all the pauses of one report may add up to.
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(60);

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Why a reply is no use. Each text gives the cause.
#[derive(Debug, PartialEq)]
pub enum Fault {
    /// The platform stumbled. Another attempt may work.
    Passing(String),
    /// Requests came too fast, and a second or two should cure that. If it does not, the caller is to wait this long.
    Burst(String, Duration),
    /// The platform needs this long a pause.
    Throttled(String, Duration),
    /// Another attempt would end the same way.
    Lasting(Error),
}

impl Fault {
    /// What an HTTP status means when the body says nothing more: a proxy or a load balancer may have sent it.
    /// `usual_wait` is for a rate limit that names no wait. Gives `None` if the status is no passing fault.
    pub fn of_status(response: &Response, cause: &str, usual_wait: Duration) -> Option<Self> {
        let cause = cause.to_owned();
        match (response.status, retry_after(response)) {
            (429 | 503, Some(wait)) => Some(Self::Throttled(cause, wait)),
            (429, None) => Some(Self::Burst(cause, usual_wait)),
            // 501 and 505 refuse the request itself.
            (408 | 409 | 421 | 425 | 499 | 500 | 502..=504 | 506.., _) => Some(Self::Passing(cause)),
            _ => None,
        }
    }

    /// For a request that got no reply. The host says `upstream` when the OAuth token endpoint stumbles.
    fn of_sending(error: Error) -> Self {
        match error.code() {
            "network" | "upstream" => Self::Passing(error.to_string()),
            _ => Self::Lasting(error),
        }
    }

    /// How long to pause before the next attempt, if the schedule has one more and a pause may help.
    fn pause(&self, scheduled: Option<Duration>) -> Option<Duration> {
        match self {
            Self::Passing(_) => scheduled,
            Self::Burst(..) => Some(scheduled?.max(BURST_PAUSE)),
            Self::Throttled(_, wait) => Some(scheduled?.max(*wait)).filter(|&pause| pause <= MAX_WAIT),
            Self::Lasting(_) => None,
        }
    }

    fn into_error(self, attempts: usize) -> Error {
        match self {
            Self::Passing(cause) => Error::upstream(format!("{cause} It failed {attempts} times; try later.")),
            Self::Burst(cause, wait) | Self::Throttled(cause, wait) => {
                let wait = wait.max(BURST_PAUSE);
                Error::rate_limited(format!("{cause} Try again in {} seconds.", wait.as_secs_f64().ceil()), wait)
            }
            Self::Lasting(error) => error,
        }
    }
}

/// Sends a request until `read` accepts the reply, or the attempts run out.
pub fn send<T>(request: &Request, read: impl Fn(&Response) -> Result<T, Fault>) -> Result<T> {
    let mut attempts = 0;
    loop {
        let fault = match request.send().map_err(Fault::of_sending).and_then(|response| read(&response)) {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        let pause = fault.pause(PAUSES.get(attempts).copied()).filter(|&pause| WAITED.get() + pause <= MAX_TOTAL_WAIT);
        attempts += 1;
        let Some(pause) = pause else { return Err(fault.into_error(attempts)) };
        WAITED.set(WAITED.get() + pause);
        context::sleep(pause);
    }
}

/// The body of a reply that claims success. One that is empty, cut short or a proxy's page is a passing fault.
pub fn json<T: DeserializeOwned>(response: &Response) -> Result<T, Fault> {
    response.json().map_err(|error| Fault::Passing(format!("The platform's reply could not be read: {error}.")))
}

/// The wait that a `Retry-After` header names, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.header("retry-after")?.trim();
    let until_date = || {
        let time = DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(Duration::from_secs(time.as_second().try_into().ok()?).saturating_sub(context::now()))
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use mortise_sdk::testing::Host;

    use super::*;

    const USUAL_WAIT: Duration = Duration::from_secs(300);

    fn reply(status: u16, retry_after: Option<&str>, body: &str) -> Result<Response> {
        let headers = Vec::from_iter(retry_after.map(|wait| ("Retry-After".to_owned(), wait.to_owned())));
        Ok(Response { status, headers, body: body.into() })
    }

    /// The outcome and the number of attempts, when the platform fails this way that many times and then answers.
    fn attempt(failure: &Result<Response>, times: usize) -> (Result<u8>, usize) {
        let attempts = Rc::new(Cell::new(0));
        let (failure, counter) = (failure.clone(), Rc::clone(&attempts));
        let platform = move |_: &Request| {
            counter.set(counter.get() + 1);
            if counter.get() <= times { failure.clone() } else { reply(200, None, "7") }
        };
        Host::default().http(platform).install();
        let outcome = send(&Request::get("https://example.com"), |response| match response.status {
            200 => json(response),
            _ => Err(Fault::of_status(response, "No.", USUAL_WAIT).unwrap_or(Fault::Lasting(Error::upstream("No.")))),
        });
        (outcome, attempts.get())
    }

    #[test]
    fn what_a_short_wait_cures_gets_four_attempts() {
        for (failure, code, wait) in [
            (Err(Error::new("network", "The connection was reset.")), "upstream", None),
            (Err(Error::upstream("The token endpoint answered 503.")), "upstream", None),
            (reply(200, None, ""), "upstream", None),
            (reply(200, None, "<html>"), "upstream", None),
            (reply(408, None, ""), "upstream", None),
            (reply(502, None, ""), "upstream", None),
            (reply(429, None, ""), "rate_limited", Some(300)),
            (reply(429, Some("10"), ""), "rate_limited", Some(10)),
            (reply(503, Some("Wed, 21 Oct 2015 07:28:00 GMT"), ""), "rate_limited", Some(1)),
        ] {
            WAITED.set(Duration::ZERO);
            assert_eq!(attempt(&failure, 3), (Ok(7), 4), "{failure:?}");
            let error = attempt(&failure, 4).0.unwrap_err();
            let named = error.detail("retryAfterSeconds").and_then(serde_json::Value::as_u64);
            assert_eq!((error.code(), named), (code, wait), "{failure:?}");
        }
    }

    #[test]
    fn what_no_short_wait_cures_gets_one() {
        for (failure, code) in [
            (reply(429, Some("11"), ""), "rate_limited"),
            (reply(503, Some("Fri, 01 Jan 2100 00:00:00 GMT"), ""), "rate_limited"),
            (reply(400, None, ""), "upstream"),
            (Err(Error::new("denied", "Not granted.")), "denied"),
        ] {
            let (outcome, attempts) = attempt(&failure, 1);
            assert_eq!((outcome.unwrap_err().code(), attempts), (code, 1), "{failure:?}");
        }
    }

    #[test]
    fn one_report_waits_a_minute_in_all() {
        let outcomes = [(); 7].map(|()| attempt(&reply(429, Some("10"), ""), 1).0.is_ok());
        assert_eq!(outcomes, [true, true, true, true, true, true, false]);
    }
}

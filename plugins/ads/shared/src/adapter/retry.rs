//! Tries a request again, a bounded number of times, when that may help.

use std::time::Duration;

use mortise_sdk::http::{Request, Response};
use mortise_sdk::{Error, Result, context};

/// The pauses between attempts. Someone is waiting, so they are few and short.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A longer wait goes to the caller, since it can be hours.
const MAX_THROTTLE_WAIT: Duration = Duration::from_secs(2);

/// Why a reply is no use.
pub enum Fault {
    /// The platform stumbled. Another attempt may work.
    Passing(String),
    /// The platform wants this long a pause.
    Throttled(String, Duration),
    /// Another attempt would end the same way.
    Lasting(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        if error.code() == "network" { Self::Passing(error.to_string()) } else { Self::Lasting(error) }
    }
}

/// Sends a request until `read` accepts the reply, or the attempts run out.
pub fn send<T>(request: &Request, read: impl Fn(&Response) -> Result<T, Fault>) -> Result<T> {
    let mut pauses = PAUSES.into_iter();
    loop {
        let fault = match request.send().map_err(Fault::from).and_then(|response| read(&response)) {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        context::sleep(match (fault, pauses.next()) {
            (Fault::Passing(_), Some(pause)) => pause,
            (Fault::Throttled(_, wait), Some(pause)) if wait <= MAX_THROTTLE_WAIT => wait.max(pause),
            (Fault::Passing(cause), None) => {
                return Err(Error::upstream(format!("{cause} It failed {} times; try later.", PAUSES.len() + 1)));
            }
            (Fault::Throttled(cause, wait), _) => {
                let seconds = wait.as_secs_f64().ceil();
                return Err(Error::rate_limited(format!("{cause} Try again in {seconds} seconds."), wait));
            }
            (Fault::Lasting(error), _) => return Err(error),
        });
    }
}

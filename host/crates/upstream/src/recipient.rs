//! Decides whether a log line or a question that names no call may be passed on.
//!
//! A server may work on after a request was cancelled, and need not say when it has stopped. So such a message could
//! belong to any request that the server has not answered.

use std::time::Duration;

use crate::turns::Listener;

/// For this long, a cancelled request counts as running. After that it counts only against other keys' calls.
pub const AFTER_CANCEL: Duration = Duration::from_secs(60);

/// Who made a request.
#[derive(Debug, Clone)]
pub struct Caller {
    pub listener: Listener,
    /// The id of the caller's key or token, if it has one.
    pub key_id: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Attribution {
    /// Every request that the message could belong to is one client's.
    OneClient,
    /// Several clients' calls overlap, or none runs. That passes by itself.
    Unclear,
    /// It could belong to a request that another key cancelled long ago. Only a new session ends that doubt.
    UnclearUntilRestart,
}

impl Caller {
    pub const HOST: Self = Self { listener: Listener::Host, key_id: None };
}

/// `running` includes the requests that were cancelled lately, and `cancelled_earlier` has the other unanswered ones.
pub fn attribution(running: &[&Caller], cancelled_earlier: &[&Caller]) -> Attribution {
    let [first, others @ ..] = running else { return Attribution::Unclear };
    if !others.iter().all(|other| other.listener == first.listener && other.listener != Listener::Nobody) {
        Attribution::Unclear
    } else if cancelled_earlier.iter().any(|cancelled| cancelled.key_id != first.key_id) {
        Attribution::UnclearUntilRestart
    } else {
        Attribution::OneClient
    }
}

#[cfg(test)]
mod tests {
    use super::Attribution::*;
    use super::*;

    #[test]
    fn a_message_is_passed_on_only_if_it_can_be_nobody_elses() {
        let caller = |listener, key_id: Option<&str>| Caller { listener, key_id: key_id.map(str::to_owned) };
        let (one, same_key) = (&caller(Listener::Session(1), Some("a")), &caller(Listener::Session(2), Some("a")));
        let (other_key, anonymous) = (&caller(Listener::Session(3), Some("b")), &caller(Listener::Session(4), None));
        let silent = &caller(Listener::Nobody, Some("a"));
        for (running, cancelled_earlier, expected) in [
            (vec![], vec![one], Unclear),
            (vec![one], vec![], OneClient),
            (vec![one, one], vec![], OneClient),
            (vec![one, same_key], vec![], Unclear),
            (vec![one, silent], vec![], Unclear),
            (vec![silent, silent], vec![], Unclear),
            (vec![one], vec![same_key, silent], OneClient),
            (vec![one], vec![same_key, other_key], UnclearUntilRestart),
            (vec![one], vec![anonymous], UnclearUntilRestart),
            (vec![anonymous], vec![one], UnclearUntilRestart),
            (vec![one, same_key], vec![other_key], Unclear),
        ] {
            assert_eq!(attribution(&running, &cancelled_earlier), expected, "{running:?} after {cancelled_earlier:?}");
        }
    }
}

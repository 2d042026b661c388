//! What goes wrong between the host and a server.

use model::{Code, Failure, Limits, Name};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{failure}")]
pub struct Fault {
    pub failure: Failure,
    pub kind: FaultKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FaultKind {
    /// The session was gone, so the server did not run the request. Only such a request may be sent again.
    SessionLost,
    /// The server did not understand. In a handshake, another kind may work.
    Misunderstood,
    Other,
}

impl Fault {
    /// `what` follows "The server NAME".
    pub fn new(kind: FaultKind, code: Code, server: &Name, what: impl std::fmt::Display) -> Self {
        Self { failure: Failure::new(code, format!("The server {server} {what}")), kind }
    }

    pub fn nonsense(server: &Name, what: impl std::fmt::Display) -> Self {
        Self::new(FaultKind::Misunderstood, Code::InvalidResult, server, format!("sent {what}."))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, kind: FaultKind::Other }
    }
}

/// The limits of a guest that hold for a server too.
#[derive(Clone, Copy)]
pub enum Limit {
    Timeout,
    Response,
    Output,
}

impl Limit {
    pub fn failure(self, server: &Name, limits: &Limits) -> Failure {
        let (code, key, what) = match self {
            Self::Timeout => {
                (Code::Timeout, "timeout", format!("did not answer in {}", humantime::format_duration(limits.timeout)))
            }
            Self::Response => (Code::ResponseLimit, "response", format!("sent a message of over {}", limits.response)),
            Self::Output => (Code::OutputLimit, "output", format!("sent a result of over {}", limits.output)),
        };
        Failure::new(
            code,
            format!("The server {server} {what}. Its operator can raise `limits.{key}` in {server}.toml."),
        )
    }
}

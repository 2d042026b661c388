//! Why a statement gave no result.

use std::io;

use egress::PrivateAddress;
use model::{Code, Failure, Permission, Policy, shortened};

/// A server may quote a whole value in its message.
const MAX_SERVER_MESSAGE: usize = 2000;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// The server is out of reach, or its session broke.
    Io(io::Error),
    PrivateAddress(PrivateAddress),
    Refused(Failure),
}

impl Error {
    /// No message names the server or the file, since the plugin reads it.
    pub fn explain(self, policy: &Policy) -> Failure {
        match self {
            Self::Refused(failure) => failure,
            Self::PrivateAddress(PrivateAddress(address)) => {
                let what = format!("reach its database, whose name now leads to the private address {address}");
                policy.denial(&what, Some(&Permission::Address(address.into())))
            }
            Self::Io(cause) => {
                let cause = cause.to_string();
                let cause = shortened(cause.trim_end_matches('.'), MAX_SERVER_MESSAGE);
                Failure::new(Code::Network, format!("The connection to the database failed: {cause}."))
            }
        }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

/// What a database said of a statement or of a login.
pub fn database_said(code: Code, message: &str) -> Failure {
    let message = shortened(message.trim_end_matches('.'), MAX_SERVER_MESSAGE);
    Failure::new(code, format!("The database said: {message}."))
}

pub fn wrong_parameter_count(needed: usize, given: usize) -> Failure {
    Failure::new(Code::Sql, format!("The statement takes {needed} parameters, and was given {given}."))
}

pub fn mixed_placeholders() -> Failure {
    Failure::new(Code::Sql, "The statement has both ? and $1. Use one kind.")
}

pub fn not_a_query() -> Failure {
    Failure::new(Code::Sql, "The statement is not marked as a write, so it must be a query that only returns rows.")
}

pub fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the server's answer cannot be read. Is it a database of this kind?")
}

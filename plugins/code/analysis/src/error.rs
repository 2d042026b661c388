use std::fmt;

/// Why a question has no answer.
#[derive(Clone, Debug)]
pub struct Error {
    /// A stable name for the kind of failure.
    pub code: &'static str,
    /// The cause, and what to do about it.
    pub message: String,
}

impl Error {
    pub(crate) fn new(code: &'static str, message: String) -> Self {
        Self { code, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

use std::fmt;

use code_paging::InvalidCursor;

/// The reason why an analysis failed.
#[derive(Clone, Debug)]
pub struct AnalysisError {
    /// A stable name for the kind of failure.
    pub code: &'static str,
    /// The cause, and what to do about it.
    pub message: String,
}

impl AnalysisError {
    pub(crate) fn new(code: &'static str, message: String) -> Self {
        Self { code, message }
    }
}

impl From<InvalidCursor> for AnalysisError {
    fn from(_: InvalidCursor) -> Self {
        Self::new(InvalidCursor::CODE, InvalidCursor::MESSAGE.into())
    }
}

impl fmt::Display for AnalysisError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for AnalysisError {}

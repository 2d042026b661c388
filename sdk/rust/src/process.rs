//! Granted commands, run in the tenant's workspace without a shell.

pub use crate::sys::process::Output;
use crate::{Error, Result, sys};

/// A running command. Dropping it ends its whole process group.
#[derive(Debug)]
pub struct Child(sys::process::Child);

/// Starts a program with its arguments. `directory` is the workspace unless given, and must be inside it.
pub fn start(command: &[String], directory: Option<&str>) -> Result<Child> {
    sys::process::start(command, directory).map(Child).map_err(Error::from_host)
}

impl Child {
    /// Waits for the command to end.
    pub fn wait(self) -> Result<Output> {
        self.0.wait().map_err(Error::from_host)
    }
}

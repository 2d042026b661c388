//! Why a plugin stopped without a result, and how its caller is told.

use model::{Code, Failure, Limits, Name};
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use crate::output::LogLimit;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StopCause {
    Timeout,
    Logs,
    Output,
    Handles,
    Memory,
    StackOverflow,
    Exit,
    Trap,
}

impl StopCause {
    /// A plugin that was refused memory usually traps soon after, so that refusal is taken for the cause of a trap.
    pub fn of(error: &wasmtime::Error, was_refused_memory: bool) -> Self {
        // Wasmtime gives two of its limits no public type, only a message. A test of each fails if the words change.
        let says = |words| error.root_cause().to_string().contains(words);
        match error.downcast_ref() {
            Some(Trap::Interrupt) => Self::Timeout,
            _ if error.is::<LogLimit>() => Self::Logs,
            _ if says("too much data is being copied") => Self::Output,
            _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || says("handle limit exceeded") => {
                Self::Handles
            }
            _ if was_refused_memory => Self::Memory,
            Some(Trap::StackOverflow) => Self::StackOverflow,
            _ if error.is::<I32Exit>() => Self::Exit,
            _ => Self::Trap,
        }
    }

    /// What the plugin did, if the fault is its own and no limit's.
    pub fn crash(self) -> Option<&'static str> {
        match self {
            Self::StackOverflow => Some("ran out of stack"),
            Self::Exit => Some("exited without a result"),
            Self::Trap => Some("crashed"),
            Self::Timeout | Self::Logs | Self::Output | Self::Handles | Self::Memory => None,
        }
    }

    pub fn failure(self, plugin: &Name, limits: &Limits) -> Failure {
        let (code, key, what) = match self {
            Self::Timeout => {
                (Code::Timeout, "timeout", format!("did not finish in {}", humantime::format_duration(limits.timeout)))
            }
            Self::Logs => (Code::LogLimit, "logs", format!("printed over {}", limits.logs)),
            Self::Output => (Code::OutputLimit, "output", format!("handed over more than {} at once", limits.output)),
            Self::Handles => (Code::HandleLimit, "handles", format!("held over {} handles", limits.handles)),
            Self::Memory => (Code::MemoryLimit, "memory", format!("needs over {} of memory", limits.memory)),
            Self::StackOverflow | Self::Exit | Self::Trap => {
                let how = self.crash().unwrap_or_default();
                return Failure::new(
                    Code::PluginCrashed,
                    format!("The plugin {plugin} {how}. The host's log has the details."),
                );
            }
        };
        Failure::new(
            code,
            format!("The plugin {plugin} {what}. Its operator can raise `limits.{key}` in {plugin}.toml."),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_crash() {
        let cases: [(wasmtime::Error, bool, StopCause); 8] = [
            (Trap::Interrupt.into(), true, StopCause::Timeout),
            (LogLimit.into(), true, StopCause::Logs),
            (ResourceTableError::Full.into(), false, StopCause::Handles),
            (ResourceTableError::NotPresent.into(), false, StopCause::Trap),
            (Trap::UnreachableCodeReached.into(), true, StopCause::Memory),
            (Trap::UnreachableCodeReached.into(), false, StopCause::Trap),
            (Trap::StackOverflow.into(), false, StopCause::StackOverflow),
            (I32Exit(0).into(), false, StopCause::Exit),
        ];
        for (error, was_refused_memory, cause) in cases {
            assert_eq!(StopCause::of(&error, was_refused_memory), cause, "{error}");
        }
    }
}

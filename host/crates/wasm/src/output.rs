//! A guest's stdout, stderr and log share one budget, and reach only the operator's log.

use model::{Name, printable};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

/// What each line costs beyond its bytes, so that a flood of empty lines reaches the limit too.
const LINE_COST: usize = 64;
/// How much of the latest output is kept, which is enough for a panic's message or a traceback.
const TAIL: usize = 8 << 10;
/// How long a printed line waits before it is logged. If the guest crashes meanwhile, the line is logged as an error.
const HOLD: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("the guest's logs are over their limit")]
pub struct LogLimit;

#[derive(Clone)]
pub struct GuestOutput(Arc<Mutex<Printed>>);

struct Printed {
    plugin: Name,
    span: tracing::Span,
    budget: usize,
    tail: Vec<u8>,
    /// The length of the unfinished line at the end of the tail, which has not been logged yet.
    pending: usize,
    /// Whole lines that have not been logged yet.
    held: Vec<String>,
}

impl GuestOutput {
    pub fn new(plugin: Name, budget: ByteSize) -> Self {
        let span = tracing::Span::current();
        Self(Arc::new(Mutex::new(Printed {
            plugin,
            span,
            budget: budget.0 as usize,
            tail: Vec::new(),
            pending: 0,
            held: Vec::new(),
        })))
    }

    /// Counts a line that does not pass through stdout or stderr against the limit.
    pub fn charge(&self, bytes: usize) -> Result<(), LogLimit> {
        self.0.lock().charge(bytes + LINE_COST)
    }

    pub fn log(&self, line: &str) {
        let mut printed = self.0.lock();
        printed.release();
        printed.log(line);
    }

    /// Logs the latest output as an error, since it holds the panic's message or the traceback. What the log has
    /// shown already is not repeated.
    pub fn log_crash(&self) {
        let mut printed = self.0.lock();
        printed.flush();
        let mut lines = std::mem::take(&mut printed.held);
        if !tracing::enabled!(tracing::Level::INFO) {
            let tail = String::from_utf8_lossy(&printed.tail);
            lines = tail.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
        }
        let _in_call = printed.span.enter();
        lines.iter().for_each(|line| tracing::error!("{}: {}", printed.plugin, printable(line)));
    }

    /// Whether the latest output has the stack of a script, as Python and the TypeScript SDK print it.
    pub fn has_traceback(&self) -> bool {
        let tail = self.tail();
        tail.contains("Traceback (most recent call last):") || tail.contains("\n    at ")
    }

    /// The latest output of the guest.
    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().tail).into_owned()
    }
}

impl Printed {
    fn charge(&mut self, bytes: usize) -> Result<(), LogLimit> {
        self.budget = self.budget.checked_sub(bytes).ok_or(LogLimit)?;
        Ok(())
    }

    fn print(&mut self, bytes: &[u8]) -> Result<(), LogLimit> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = piece.ends_with(b"\n");
            self.charge(piece.len() + if ends_line { LINE_COST } else { 0 })?;
            self.tail.extend_from_slice(piece);
            self.pending += piece.len();
            if ends_line || self.pending >= TAIL {
                self.flush();
            }
        }
        Ok(())
    }

    fn flush(&mut self) {
        let line = String::from_utf8_lossy(&self.tail[self.tail.len() - self.pending..]);
        if !line.trim().is_empty() {
            self.held.push(line.trim_end().to_owned());
        }
        self.pending = 0;
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    fn release(&mut self) {
        std::mem::take(&mut self.held).iter().for_each(|line| self.log(line));
    }

    fn log(&self, line: &str) {
        self.span.in_scope(|| tracing::info!("{}: {}", self.plugin, printable(line)));
    }
}

impl Drop for Printed {
    fn drop(&mut self) {
        self.flush();
        self.release();
    }
}

impl IsTerminal for GuestOutput {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for GuestOutput {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Is never called: only WASI 0.3 uses it, and that is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for GuestOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut printed = self.0.lock();
        let held_none = printed.held.is_empty();
        let outcome = printed.print(&bytes);
        if held_none && !printed.held.is_empty() {
            let printed = Arc::downgrade(&self.0);
            tokio::spawn(async move {
                tokio::time::sleep(HOLD).await;
                printed.upgrade().inspect(|printed| printed.lock().release());
            });
        }
        outcome.map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for GuestOutput {
    async fn ready(&mut self) {}
}

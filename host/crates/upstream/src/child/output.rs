//! Reads a child's output by the line, within bounds, and logs what is not protocol.

use std::sync::Arc;
use std::time::{Duration, Instant};

use model::{printable, shortened};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::router::Router;

/// A child may log `limits.logs` in this time. The rest is dropped.
const LOG_PERIOD: Duration = Duration::from_secs(60);
/// How much of a line is blanked, and how much of that is logged. The gap is wider than any secret, so none is cut in
/// two.
const LINE_BYTES: (usize, usize) = (64 << 10, 4 << 10);
/// What each line costs beyond its bytes.
const LINE_COST: u64 = 64;
/// How much is kept of the end of a line that is too long.
const END_BYTES: usize = 64;

pub struct Lines<R> {
    reader: BufReader<R>,
    most: usize,
}

#[derive(Debug, Default, PartialEq)]
pub struct Line {
    /// The line, or as much of it as is allowed.
    pub start: Vec<u8>,
    /// The last bytes of a line that is too long.
    pub end: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R, most: usize) -> Self {
        Self { reader: BufReader::with_capacity(32 << 10, stream), most }
    }

    pub async fn next(&mut self) -> Option<Line> {
        let mut line = Line::default();
        loop {
            let buffer = self.reader.fill_buf().await.unwrap_or_default();
            if buffer.is_empty() {
                return (!line.start.is_empty()).then_some(line);
            }
            let line_end = buffer.iter().position(|byte| *byte == b'\n');
            let piece = &buffer[..line_end.unwrap_or(buffer.len())];
            let (kept, over) = piece.split_at(piece.len().min(self.most - line.start.len()));
            line.start.extend_from_slice(kept);
            if !over.is_empty() {
                let end =
                    line.end.get_or_insert_with(|| line.start[line.start.len().saturating_sub(END_BYTES)..].into());
                end.extend_from_slice(over);
                end.drain(..end.len().saturating_sub(END_BYTES));
            }
            let read = piece.len() + usize::from(line_end.is_some());
            self.reader.consume(read);
            if line_end.is_some() {
                return Some(line);
            }
        }
    }
}

pub struct ChildLog {
    router: Arc<Router>,
    /// When the period began, and what has been printed in it.
    spent: Mutex<(Instant, u64)>,
}

impl ChildLog {
    pub fn new(router: Arc<Router>) -> Self {
        Self { router, spent: Mutex::new((Instant::now(), 0)) }
    }

    pub async fn follow(self: Arc<Self>, stream: impl AsyncRead + Unpin) {
        let mut lines = Lines::new(stream, LINE_BYTES.0);
        while let Some(line) = lines.next().await {
            self.print(&line.start);
        }
    }

    pub fn print(&self, line: &[u8]) {
        let line = line[..line.len().min(LINE_BYTES.0)].trim_ascii_end();
        if line.is_empty() {
            return;
        }
        let (Router { name, limits, .. }, mut spent) = (&*self.router, self.spent.lock());
        if spent.0.elapsed() > LOG_PERIOD {
            *spent = (Instant::now(), 0);
        }
        if spent.1 > limits.logs.0 {
            return;
        }
        spent.1 += line.len().min(LINE_BYTES.1) as u64 + LINE_COST;
        let text = String::from_utf8_lossy(&self.router.blanked(line)).into_owned();
        tracing::info!("{name}: {}", printable(&shortened(&text, LINE_BYTES.1)));
        if spent.1 > limits.logs.0 {
            tracing::warn!(
                "{name} has printed over {} in a minute. The rest of that minute's is dropped.",
                limits.logs
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn lines_come_whole_however_they_are_split_and_a_long_one_keeps_its_ends() {
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..200 {
            let mut line =
                || String::from_iter((0..random.usize(1..80)).map(|_| random.choice(['a', '€', '{']).unwrap()));
            let written = [line(), line(), line()];
            let (text, (mut near, far)) = (written.join("\n"), tokio::io::duplex(random.usize(1..9)));
            tokio::spawn(async move { near.write_all(text.as_bytes()).await });
            let mut lines = Lines::new(far, 100);
            for line in written.iter().map(String::as_bytes) {
                let end = (line.len() > 100).then(|| line[line.len() - END_BYTES..].to_vec());
                assert_eq!(lines.next().await, Some(Line { start: line[..line.len().min(100)].to_vec(), end }));
            }
            assert_eq!(lines.next().await, None);
        }
    }
}

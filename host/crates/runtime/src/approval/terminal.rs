//! Asks on the controlling terminal. Stdin may be the protocol, so it is never read.

use model::{printable, shortened};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use anyhow::Result;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use super::{Decision, Question};

/// How often the terminal is read. It is polled, since not every system can wait on `/dev/tty`.
const POLL: Duration = Duration::from_millis(20);
const MAX_SHOWN: usize = 16 << 10;

pub struct Terminal {
    device: File,
    /// Whether a question is on the screen, unanswered.
    is_asking: bool,
}

impl Terminal {
    /// None without one, and in the background, where reading it would stop the process.
    pub fn open() -> Option<Self> {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let device = File::from(rustix::fs::open("/dev/tty", flags, Mode::empty()).ok()?);
        (tcgetpgrp(&device).ok()? == rustix::process::getpgrp()).then_some(Self { device, is_asking: false })
    }

    pub async fn ask(mut self, question: &Question<'_>) -> Result<Decision> {
        let typed = self.read_line(&prompt(question)).await?.unwrap_or_default();
        Ok(match typed.trim_ascii().to_ascii_lowercase().as_slice() {
            b"y" | b"yes" => Decision::YES,
            _ => Decision::deny("The user denied permission."),
        })
    }

    /// Shows a prompt, and gives the line that is typed after it. Gives none if the input ends with nothing typed.
    pub async fn read_line(&mut self, prompt: &str) -> Result<Option<Vec<u8>>> {
        // Nothing typed before the question may answer it.
        tcflush(&self.device, QueueSelector::IFlush)?;
        self.is_asking = true;
        let mut unwritten = prompt.as_bytes();
        while !unwritten.is_empty() {
            unwritten = &unwritten[retry_until_ready(|| self.device.write(unwritten)).await?..];
        }
        let (mut typed, mut byte) = (Vec::new(), [0]);
        while retry_until_ready(|| self.device.read(&mut byte)).await? == 1 && !b"\r\n".contains(&byte[0]) {
            typed.extend(byte);
        }
        self.is_asking = false;
        Ok((byte != [0]).then_some(typed))
    }
}

/// A question that timed out or was cancelled must not look as if it still waited.
impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_asking {
            let _ = self.device.write_all(b"\r\nDenied: this question is no longer open.\r\n");
        }
    }
}

fn prompt(question: &Question<'_>) -> String {
    let tool = shortened(question.request["tool_name"].as_str().unwrap_or_default(), 200);
    let input = format!("{:#}", question.request["input"]);
    let lines: String = shortened(&input, MAX_SHOWN).lines().map(|line| format!("  {}\r\n", printable(line))).collect();
    let cut = if input.len() > MAX_SHOWN {
        format!("{} more bytes are not shown.\r\n", input.len() - MAX_SHOWN)
    } else {
        String::new()
    };
    format!("\r\n{}\r\nTool: {}\r\nInput:\r\n{lines}{cut}Allow? [y/N] ", question.heading, printable(&tool))
}

async fn retry_until_ready(mut attempt: impl FnMut() -> std::io::Result<usize>) -> std::io::Result<usize> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => tokio::time::sleep(POLL).await,
            done => return done,
        }
    }
}

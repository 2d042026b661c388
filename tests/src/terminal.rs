//! A command on a real pseudo-terminal, which is also its controlling one.

use std::process::Stdio;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::{Home, PATIENCE, binary, eventually, python};

/// Python's library makes the terminal, since Rust's needs `unsafe` for it.
const RELAY: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

pub struct Terminal {
    child: Child,
    screen: Vec<u8>,
    /// How much of the screen has been answered.
    seen: usize,
}

impl Terminal {
    pub fn mortise(home: &Home, columns: u16, arguments: &[&str]) -> Self {
        Self::start(home, columns, &[&[binary().to_str().unwrap()], arguments].concat())
    }

    /// The screen's first line names the terminal's device.
    pub fn start(home: &Home, columns: u16, command: &[&str]) -> Self {
        let shell = format!(r#"tty; stty cols {columns}; exec "$@""#);
        let mut relay = Command::new(python());
        relay.args(["-c", RELAY, "sh", "-c", &shell, "sh"]).args(command);
        relay.envs(home.variables()).env("NO_COLOR", "1").current_dir(home.workspace());
        let child = relay.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { child, screen: Vec::new(), seen: 0 }
    }

    /// Types a line once `prompt` shows.
    pub async fn answer(&mut self, prompt: &str, line: &str) {
        while !self.text()[self.seen..].contains(prompt) {
            assert!(self.read().await > 0, "no {prompt:?} in:\n{}", self.text());
        }
        self.seen = self.text().len();
        if prompt.contains("[hidden]") {
            let device = self.text().lines().next().unwrap().to_owned();
            let device = rustix::fs::open(device, OFlags::RDONLY | OFlags::NOCTTY, Mode::empty()).unwrap();
            eventually("echo is off", async || !tcgetattr(&device).unwrap().local_modes.contains(LocalModes::ECHO))
                .await;
        }
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\r").as_bytes()).await.unwrap();
    }

    /// Whether the command succeeded, and all that the screen showed.
    pub async fn end(mut self) -> (bool, String) {
        while self.read().await > 0 {}
        (self.child.wait().await.unwrap().success(), self.text())
    }

    async fn read(&mut self) -> usize {
        let read = self.child.stdout.as_mut().unwrap().read_buf(&mut self.screen);
        tokio::time::timeout(PATIENCE, read).await.unwrap().unwrap()
    }

    /// All that the screen has shown so far.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen).replace('\r', "")
    }
}

//! The host under load and failure. `make test` runs these small; `make stress` runs them whole and checks the times.

mod failures;
mod floods;
mod inputs;
mod load;
mod mutations;

use std::process::Stdio;

use mortise_tests::{Home, Server, binary};

use super::is_stress;

fn size(short: usize, whole: usize) -> usize {
    if is_stress() { whole } else { short }
}

/// Starts a server after a shell command such as `ulimit`.
async fn serve_after(home: &Home, preparation: &str) -> Server {
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &format!("{preparation} && exec \"$0\" serve --listen 127.0.0.1:0")]).arg(binary());
    shell.envs(home.variables()).kill_on_drop(true).stderr(Stdio::piped());
    Server::start(shell).await
}

//! The host under load and failure. `make test` runs these small; `make stress` runs them whole and checks the times.

mod failures;
mod floods;
mod inputs;
mod load;
#[cfg(target_os = "linux")]
mod machine;
#[cfg(target_os = "linux")]
mod mishaps;
mod mutations;
mod overview;
#[cfg(target_os = "linux")]
mod plugins;
mod sharing;
#[cfg(target_os = "linux")]
mod soak;

use std::process::Stdio;

use futures::{StreamExt, stream};
use mortise_tests::{Home, Server, binary, eventually};

use super::{is_stress, metric};

fn size(short: usize, whole: usize) -> usize {
    if is_stress() { whole } else { short }
}

/// Starts a server after a shell command such as `ulimit`.
async fn serve_after(home: &Home, preparation: &str) -> Server {
    Server::start(server_after(home, preparation)).await
}

fn server_after(home: &Home, preparation: &str) -> tokio::process::Command {
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &format!("{preparation} && exec \"$0\" serve --listen 127.0.0.1:0")]).arg(binary());
    shell.envs(home.variables()).kill_on_drop(true).stderr(Stdio::piped());
    shell
}

/// Adds tenants, lets `prepare` set each up by its name, and gives their keys.
async fn add_tenants(home: &Home, count: usize, prepare: impl AsyncFn(&str)) -> Vec<String> {
    let add = async |number| {
        let name = format!("t{number}");
        let key = home.tenant(&name).await;
        prepare(&name).await;
        key
    };
    stream::iter(0..count).map(add).buffered(4).collect().await
}

async fn wait_for_metric(server: &Server, name: &str, value: u64) {
    eventually(&format!("{name} is {value}"), async || metric(server, name).await == value).await;
}

/// The most memory that the host has had resident so far, or 0 outside Linux.
fn peak_mebibytes(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap_or_default();
    let kibibytes = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0_u64) >> 10
}

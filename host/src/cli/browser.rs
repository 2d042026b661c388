//! The command line's part in a sign-in: it opens the browser, and waits for it to come back or for its address to be pasted.

use std::io::{self, IsTerminal};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use admin::AdminError;
use admin::connections::{LOOPBACK_REDIRECT, Waiting};
use anyhow::{Context as _, Result, ensure};
use clap::Args;
use egress::code_flow::parameter;
use egress::discovery::scopes_in;
use model::{CLIENT_ID, CLIENT_SECRET, is_loopback};
use serde_json::{Map, Value};
use tokio::net::TcpListener;
use url::Url;

use super::ask::{ask_line, has_terminal, piped_text};
use super::call::json_object;
use super::output::say;

const PATIENCE: Duration = Duration::from_secs(15 * 60);

#[derive(Args, Clone, Default)]
pub struct BrowserOptions {
    /// Get the tokens by signing in with a browser
    #[arg(long)]
    pub browser: bool,
    /// Where the provider sends the browser back to [default: http://127.0.0.1:3003/callback]
    #[arg(long, value_name = "URL", requires = "browser")]
    redirect_uri: Option<Url>,
    /// Ask for these scopes too
    #[arg(long, value_name = "SCOPES", requires = "browser")]
    scope: Vec<String>,
}

/// The place that the browser comes back to.
pub struct Callback {
    pub redirect_uri: Url,
    /// None if that is not on this machine.
    listener: Option<TcpListener>,
}

impl BrowserOptions {
    pub fn scopes(&self) -> Vec<String> {
        scopes_in(&self.scope.join(" "))
    }

    pub async fn listen(&self) -> Result<Callback> {
        let mut redirect_uri = self.redirect_uri.clone().map_or_else(|| LOOPBACK_REDIRECT.parse(), Ok)?;
        if redirect_uri.scheme() != "http" || !is_loopback(redirect_uri.host()) {
            ensure!(has_terminal(), "{redirect_uri} is not on this machine, so run this at a terminal, to paste it");
            return Ok(Callback { redirect_uri, listener: None });
        }
        let written = redirect_uri.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
        let (address, port) = (written.unwrap_or(std::net::IpAddr::from(Ipv4Addr::LOCALHOST)), redirect_uri.port());
        let listener = match TcpListener::bind((address, port.unwrap_or(80))).await {
            // Many providers take any port on loopback.
            Err(_) if self.redirect_uri.is_none() => TcpListener::bind((address, 0)).await,
            bound => bound,
        };
        let listener =
            listener.with_context(|| format!("cannot listen at {redirect_uri}. Name another with --redirect-uri"))?;
        let _ = redirect_uri.set_port(Some(listener.local_addr()?.port()));
        Ok(Callback { redirect_uri, listener: Some(listener) })
    }
}

impl Callback {
    /// Sends the person to the provider, and gives the query that they come back with.
    pub async fn wait(self, waiting: &Waiting) -> Result<String> {
        say(format!("\nSign in at this address:\n\n{}\n", waiting.url));
        if has_terminal() {
            open_browser(&waiting.url);
            say("If the browser is on another machine, it ends at a page that does not load.");
        }
        let served = async {
            match self.listener {
                Some(listener) => Ok(server::wait_for_callback(listener, waiting.state()).await?),
                None => std::future::pending().await,
            }
        };
        let either = async {
            tokio::select! {
                query = served => query.inspect(|_| eprintln!()),
                query = pasted(waiting.state()), if has_terminal() => query,
            }
        };
        let late = "nothing was stored, since the browser did not come back in 15 minutes";
        tokio::time::timeout(PATIENCE, either).await.context(late)?
    }
}

/// The fields that are piped in, which may be none.
pub fn piped_fields() -> Result<Map<String, Value>> {
    if io::stdin().is_terminal() {
        return Ok(Map::new());
    }
    let text = piped_text()?;
    if text.trim().is_empty() {
        Ok(Map::new())
    } else {
        json_object(&text).context("the fields on stdin are not valid")
    }
}

/// The redirect URI to register, if this error says that an OAuth client is needed and somebody can be asked for one.
pub fn lacks_client(error: &anyhow::Error) -> Option<&str> {
    match AdminError::of(error) {
        Some(AdminError::NeedsClient { redirect_uri, .. }) if has_terminal() => Some(redirect_uri),
        _ => None,
    }
}

pub fn ask_client(redirect_uri: &str) -> Result<Map<String, Value>> {
    say(format!("\nRegister an OAuth client with the provider, with the redirect URI {redirect_uri}"));
    let id = ask_line(&format!("{CLIENT_ID}: "))?;
    ensure!(!id.is_empty(), "nothing was stored, since a sign-in needs a {CLIENT_ID}");
    let secret = rpassword::prompt_password(format!("{CLIENT_SECRET} [if it has one] [hidden]: "))?;
    Ok(Map::from_iter([(CLIENT_ID.to_owned(), id.into()), (CLIENT_SECRET.to_owned(), secret.into())]))
}

async fn pasted(state: &str) -> Result<String> {
    loop {
        eprint!("Paste that page's address: ");
        // The line is read only once it is there, since a read that waits would take the answer to a later question.
        while rustix::io::ioctl_fionread(io::stdin())? == 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        match query_in(&ask_line("")?, state) {
            Some(query) => return Ok(query),
            None => say("That is not the address of this sign-in. Copy all of it from the browser's address bar."),
        }
    }
}

/// Takes a whole address, one without its scheme, or just its query.
fn query_in(pasted: &str, state: &str) -> Option<String> {
    let address =
        pasted.trim_matches(|character: char| character.is_whitespace() || "\"'<>\u{feff}".contains(character));
    let query = address.split_once('?').map_or(address, |(_, query)| query).split('#').next()?;
    (parameter(query, "state")? == state).then(|| query.to_owned())
}

/// Does nothing on a machine that has no browser, where the address on the screen serves.
fn open_browser(url: &Url) {
    let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let usual = match cfg!(target_os = "macos") {
        true => is_set("SSH_CONNECTION").is_none().then(|| "open".into()),
        false => is_set("DISPLAY").or(is_set("WAYLAND_DISPLAY")).map(|_| "xdg-open".into()),
    };
    if let Some(program) = is_set("BROWSER").or(usual) {
        let mut command = tokio::process::Command::new(program);
        let _ = command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_people_paste_it() {
        for pasted in ["http://127.0.0.1/c?code=a&state=s", " '127.0.0.1/c?code=a&state=s#_=_'\r\n", "code=a&state=s"] {
            assert_eq!(query_in(pasted, "s").as_deref(), Some("code=a&state=s"), "{pasted}");
        }
        assert_eq!([query_in("a", "s"), query_in("?code=a&state=t", "s")], [None, None]);
    }
}

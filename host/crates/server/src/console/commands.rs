//! Makes each command that the console shows act on this host's home, wherever it is pasted.
//!
//! Messages come from every crate, and say plain `mortise`, since callers and plugins read them too and must learn no
//! path. So the home is added only while one of the console's requests is answered. Users' own pages share the
//! console's templates, and never get it.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use model::is_loopback;
use url::Host;

use crate::mcp::{Peer, requested_host};

const PROGRAM: &str = "mortise";
/// The prefix for someone who may learn no path. A shell refuses it as it stands, so it acts on no other home either.
const WITHOUT_PATHS: &str = "mortise --home <HOME>";

tokio::task_local! {
    /// What takes the place of [`PROGRAM`].
    static PREFIX: Arc<str>;
}

/// The middleware under which pages get the prefix.
pub async fn with_prefix(
    State(prefix): State<Arc<str>>,
    Extension(Peer(from)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let shows_paths = may_learn_paths(request.uri().path(), from, requested_host(request.headers()));
    PREFIX.scope(if shows_paths { prefix } else { WITHOUT_PATHS.into() }, next.run(request)).await
}

/// The sign-in pages are open to all, so they name the home only to a browser on this machine. A proxy here connects from
/// loopback too, but passes on another `Host`.
fn may_learn_paths(page: &str, from: IpAddr, requested: Option<Host>) -> bool {
    !page.starts_with("/sign-in") || from.to_canonical().is_loopback() && is_loopback(requested)
}

/// Takes the prefix along to a task that goes on answering the request.
pub fn in_other_task<Work: Future>(work: Work) -> impl Future<Output = Work::Output> {
    PREFIX.scope(PREFIX.try_with(Arc::clone).unwrap_or_else(|_| PROGRAM.into()), work)
}

/// A command, or a message with commands in it, as it must be for this home.
pub fn for_this_home(text: &str) -> String {
    PREFIX.try_with(|prefix| with_program(text, prefix)).unwrap_or_else(|_| text.to_owned())
}

/// A command starts a line, or follows a colon or a backtick. One within another's quoted arguments stays as it is, and
/// so does one that a plugin was refused.
fn with_program(text: &str, prefix: &str) -> String {
    let rewrite = |line: &str| {
        let (mut rewritten, mut done, mut open_command) = (String::new(), 0, None);
        for (start, _) in line.match_indices("mortise ") {
            let before = &line[..start];
            let is_in_backticks = before.ends_with('`') && !before.ends_with("may not run `");
            let may_be_quoted = open_command.is_some_and(|first: usize| before[first..].contains(['\'', '"']));
            if (before.is_empty() || before.ends_with(": ") || is_in_backticks) && !may_be_quoted {
                rewritten.extend([&line[done..start], prefix]);
                (done, open_command) = (start + PROGRAM.len(), (!is_in_backticks).then_some(start));
            }
        }
        rewritten + &line[done..]
    };
    text.split_inclusive('\n').map(rewrite).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_gets_the_prefix_and_no_other_word_does() {
        for marked in [
            "@ key list",
            "It fails. See: @ plugin list. Or else: @ doctor\n@ init",
            "Run `@ connect` with the user's token, or `@ stdio`.",
            "@ plugin grant a --command 'echo See: mortise key list'",
            "The plugin a may not run `mortise key list`. Allow that: @ plugin grant a --command 'mortise key list'",
            "It read /srv/mortise and mortise.toml, as the user mortise did.",
        ] {
            assert_eq!(with_program(&marked.replace('@', PROGRAM), "@"), marked);
        }
    }

    #[test]
    fn before_a_sign_in_only_this_machine_learns_paths() {
        for (page, from, host, expected) in [
            ("/sign-in", "127.0.0.1", "localhost", true),
            ("/sign-in", "::ffff:127.0.0.1", "127.0.0.1", true),
            ("/sign-in", "127.0.0.1", "console.example", false),
            ("/sign-in", "192.0.2.7", "localhost", false),
            ("/sign-in/callback", "192.0.2.7", "console.example", false),
            ("/plugins", "192.0.2.7", "console.example", true),
        ] {
            assert_eq!(
                may_learn_paths(page, from.parse().unwrap(), Host::parse(host).ok()),
                expected,
                "{page} {from} {host}"
            );
        }
    }

    #[test]
    fn outside_the_console_nothing_is_added() {
        assert_eq!(for_this_home("See: mortise key list"), "See: mortise key list");
    }
}

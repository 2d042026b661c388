//! Makes each command that the console shows act on this host's home, wherever it is pasted.
//!
//! Messages come from every crate, and say plain `mortise`, since callers and plugins read them too and must learn no
//! path. So the home is added only while one of the console's requests is answered. Users' own pages share the
//! console's templates, and never get it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

const PROGRAM: &str = "mortise";

tokio::task_local! {
    /// What takes the place of [`PROGRAM`].
    static PREFIX: Arc<str>;
}

/// The middleware under which pages get the prefix.
pub async fn with_prefix(State(prefix): State<Arc<str>>, request: Request, next: Next) -> Response {
    PREFIX.scope(prefix, next.run(request)).await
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
    fn outside_the_console_nothing_is_added() {
        assert_eq!(for_this_home("See: mortise key list"), "See: mortise key list");
    }
}

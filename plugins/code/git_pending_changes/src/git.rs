//! Runs git so that it starts no program which the repository names.
//!
//! A repository's own settings can name many: hooks, a file system monitor, clean filters, text converters, diff programs,
//! and whatever fetches a partial clone's missing objects. Only plumbing commands are used, since those never write the
//! index and so run no hook. The rest is turned off here, except filters. Git has no switch for those, so a command that
//! reads the work tree is kept away from every file that has one.

use mortise_sdk::{Error, Result, process};

/// The start of every command. The two variables forbid fetching: the first since git 2.45, and the second before it.
const GIT: &str = "env GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none git --no-optional-locks \
                   -c core.fsmonitor= -c core.quotePath=false";
/// Looking into a submodule's files would run git there, with that repository's settings.
const DIFF: &str = "diff-index --no-ext-diff --no-textconv --ignore-submodules=dirty --relative -M";

/// The two states of the `filter` attribute that mean no filter: not mentioned, and turned off.
const NO_FILTER: [&str; 2] = ["attr:!filter", "attr:-filter"];

/// Pathspecs for those of `paths` that have no filter. An empty path stands for all.
pub fn unfiltered(paths: &[String]) -> Vec<String> {
    let literal = |path: &String| if path.is_empty() { "" } else { "literal," };
    paths.iter().flat_map(|path| NO_FILTER.map(|state| format!(":({}{state}){path}", literal(path)))).collect()
}

/// Pathspecs for all files that have a filter.
pub fn filtered() -> Vec<String> {
    NO_FILTER.iter().map(|state| format!(":(exclude,{state})")).chain([".".into()]).collect()
}

#[derive(Clone, Copy)]
pub enum Command {
    IsWorkTree,
    Head,
    EmptyTree,
    Untracked,
    IndexEntries,
    StagedCounts,
    StagedPatch,
    WorkTreeCounts,
    WorkTreePatch,
}

impl Command {
    const ALL: [Self; 9] = [
        Self::IsWorkTree,
        Self::Head,
        Self::EmptyTree,
        Self::Untracked,
        Self::IndexEntries,
        Self::StagedCounts,
        Self::StagedPatch,
        Self::WorkTreeCounts,
        Self::WorkTreePatch,
    ];

    /// The command as the grant has it. `<name>` stands for a tree's id, and `...` for pathspecs.
    fn pattern(self) -> String {
        let rest = match self {
            Self::IsWorkTree => "rev-parse --is-inside-work-tree".into(),
            Self::Head => "rev-parse --quiet --verify HEAD".into(),
            Self::EmptyTree => "hash-object -t tree --stdin".into(),
            Self::Untracked => "ls-files -z --others --exclude-standard".into(),
            Self::IndexEntries => "ls-files -z --debug -- ...".into(),
            Self::StagedCounts => format!("{DIFF} --cached --numstat -z <name> -- ..."),
            Self::StagedPatch => format!("{DIFF} --cached --patch <name> -- ..."),
            Self::WorkTreeCounts => format!("{DIFF} --numstat -z <name> -- ..."),
            Self::WorkTreePatch => format!("{DIFF} --patch <name> -- ..."),
        };
        format!("{GIT} {rest}")
    }

    /// Runs the command in `folder`. The caller decides what a failure means.
    pub fn output(self, folder: &str, tree: &str, pathspecs: &[String]) -> Result<process::Output> {
        let fill = |word: &str| match word {
            "<name>" => vec![tree.to_owned()],
            "..." => pathspecs.to_vec(),
            _ => vec![word.to_owned()],
        };
        process::start(&Vec::from_iter(self.pattern().split(' ').flat_map(fill)), Some(folder))?.wait()
    }

    /// What the command prints. A failure is an error, and so is a list too long to be read whole.
    pub fn run(self, folder: &str, tree: &str, pathspecs: &[String]) -> Result<String> {
        let output = self.output(folder, tree, pathspecs)?;
        match (output.exit_code, output.truncated) {
            (0, false) => Ok(output.stdout),
            (0, true) if matches!(self, Self::StagedPatch | Self::WorkTreePatch) => Ok(output.stdout
                + "# This diff is too long, and its middle is left out at the line `…`. Read the file itself.\n"),
            (0, true) => {
                let message = "Too many files have changed to list them. Name a folder in repo_path, \
                               or have git ignore generated files.";
                Err(Error::new("too_many_changes", message))
            }
            (code, _) => {
                let cause = String::from_iter(output.stderr.trim().chars().take(1000));
                Err(Error::new("git_failed", format!("git failed in {folder} with exit code {code}: {cause}")))
            }
        }
    }
}

/// The commands that the plugin asks for.
pub fn patterns() -> impl Iterator<Item = String> {
    Command::ALL.into_iter().map(Command::pattern)
}

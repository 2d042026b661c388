//! `git_pending_changes`, on real repositories.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use mortise_tests::{assert_contains, write};
use serde_json::{Value, json};

use super::{Project, git};

async fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files).await;
    for command in [&["init"][..], &["add", "."], &["commit", "--message", "Start"]] {
        git(&project.home.workspace(), command);
    }
    project
}

async fn changes(project: &mut Project, arguments: Value) -> String {
    let reply = project.call("git_pending_changes", arguments).await;
    assert!(!reply.is_error(), "{}", reply.text());
    reply.text().to_owned()
}

/// The new name of each file in a diff.
fn names(diff: &str) -> Vec<&str> {
    diff.lines().filter_map(|line| line.strip_prefix("diff --git ")?.split(" b/").nth(1)).collect()
}

fn write_program(path: &Path, text: &str) {
    write(path, text);
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn each_changed_file_shows_once_and_the_diff_applies() {
    let files =
        [("a.ts", "one\n"), ("gone.md", "x\n"), ("src/old.ts", "moved\n"), ("z.ts", "one\n"), (".gitignore", "out\n")];
    let mut project = committed(&files).await;
    let folder = project.home.workspace();
    assert_eq!(changes(&mut project, json!({})).await, "(no pending changes)");

    project.write("z.ts", "two\n");
    git(&folder, &["add", "z.ts"]);
    git(&folder, &["mv", "src/old.ts", "src/new.ts"]);
    std::fs::remove_file(folder.join("gone.md")).unwrap();
    for (name, text) in [("z.ts", "three\n"), ("a.ts", "two\r\n"), ("-n.ts", "x"), ("größe *.ts", "y\n"), ("out", "z")]
    {
        project.write(name, text);
    }
    write_program(&folder.join("run.sh"), "true\n");
    symlink("a.ts", folder.join("link")).unwrap();
    let diff = changes(&mut project, json!({})).await;
    assert_eq!(names(&diff), ["src/new.ts", "z.ts", "a.ts", "gone.md", "-n.ts", "größe *.ts", "link", "run.sh"]);
    assert_contains!(diff, "-one\n+three\n", "rename from src/old.ts");
    assert_eq!(names(&changes(&mut project, json!({ "extensions": ["md", "sh"] })).await), ["gone.md", "run.sh"]);
    assert_eq!(names(&changes(&mut project, json!({ "repo_path": "src" })).await), ["new.ts"]);

    // Applied to the last commit, the diff gives the same tree as adding every file does.
    write(project.home.beside("all.diff"), &diff);
    git(&folder, &["add", "--all"]);
    let expected = git(&folder, &["write-tree"]);
    git(&folder, &["read-tree", "HEAD"]);
    git(&folder, &["apply", "--cached", project.home.beside("all.diff").to_str().unwrap()]);
    assert_eq!(git(&folder, &["write-tree"]), expected);
}

#[tokio::test]
async fn a_change_that_is_only_staged_shows_and_so_does_one_before_the_first_commit() {
    let mut project = Project::new(&[("a.ts", "one\n")]).await;
    let folder = project.home.workspace();
    git(&folder, &["init"]);
    git(&folder, &["add", "a.ts"]);
    assert_contains!(changes(&mut project, json!({})).await, "new file mode", "+one");
    git(&folder, &["commit", "--message", "Start"]);
    project.write("a.ts", "two\n");
    git(&folder, &["add", "a.ts"]);
    project.write("a.ts", "one\n");
    assert_contains!(changes(&mut project, json!({})).await, "# As staged.", "-one\n+two\n");
}

#[tokio::test]
async fn no_program_that_the_repository_names_is_run() {
    let mut project =
        committed(&[("plain.ts", "one\n"), ("clean.ts", "one\n"), ("text.ts", "one\n"), ("info.ts", "one\n")]).await;
    let (folder, marker) = (project.home.workspace(), project.home.beside("ran"));
    let program = project.home.beside("program");
    let text = format!("#!/bin/sh\ntouch '{}'\n", marker.display());
    write_program(&program, &text);
    for hook in ["post-index-change", "reference-transaction", "pre-auto-gc"] {
        write_program(&folder.join(".git/hooks").join(hook), &text);
    }
    project.write(".gitattributes", "clean.ts filter=own\nnew.ts filter=own\ntext.ts diff=own -filter\n");
    project.write(".git/info/attributes", "info.ts filter=long\n");
    for key in [
        "filter.own.clean",
        "filter.long.process",
        "diff.own.textconv",
        "diff.own.command",
        "diff.external",
        "core.fsmonitor",
        "core.pager",
    ] {
        git(&folder, &["config", key, program.to_str().unwrap()]);
    }
    for name in ["plain.ts", "clean.ts", "text.ts", "info.ts", "new.ts"] {
        project.write(name, "two\n");
    }
    let index = std::fs::read(folder.join(".git/index")).unwrap();
    let diff = changes(&mut project, json!({})).await;
    assert!(!marker.exists(), "a program of the repository's ran");
    assert_eq!(std::fs::read(folder.join(".git/index")).unwrap(), index);
    assert_eq!(names(&diff), ["plain.ts", "text.ts", ".gitattributes", "new.ts"]);
    assert_contains!(diff, "# clean.ts was touched", "# info.ts was touched");

    git(&folder, &["diff", "--", "clean.ts"]);
    assert!(marker.exists(), "git itself runs the program");
}

#[tokio::test]
async fn a_failure_is_an_error_and_never_an_empty_diff() {
    let mut project = Project::new(&[("a.ts", "one\n")]).await;
    let folder = project.home.workspace();
    for (arguments, code, cause) in [
        (json!({}), "git_failed", "not a git repository"),
        (json!({ "repo_path": ".." }), "invalid_arguments", "not a folder inside"),
        (json!({ "extensions": [".ts"] }), "invalid_arguments", "with no dot"),
    ] {
        let error = project.call("git_pending_changes", arguments).await.error();
        assert_eq!(error["error"], code);
        assert_contains!(error["message"], cause);
    }
    git(&folder, &["init"]);
    git(&folder, &["config", "core.worktree", project.home.path().to_str().unwrap()]);
    assert_contains!(
        project.call("git_pending_changes", json!({})).await.error()["message"],
        "not in a repository's work tree"
    );
}

use std::time::Duration;

use super::changes::{ChangeKind, parse_counts, parse_index_entries};
use super::*;

#[test]
fn counts_are_read_for_plain_binary_and_renamed_files() {
    let changes = parse_counts("3\t1\ta\tb.ts\0-\t-\tlogo.png\x000\t2\t\0old.ts\0new.ts\0", ChangeKind::Staged);
    let shown =
        Vec::from_iter(changes.iter().map(|it| format!("{} +{} -{}", it.paths.join(">"), it.added, it.removed)));
    assert_eq!(shown, ["a\tb.ts +3 -1", "logo.png +0 -0", "old.ts>new.ts +0 -2"]);
}

#[test]
fn index_entries_are_read_whatever_their_names() {
    let numbers = "  ctime: 1:2\n  mtime: 3:4\n  dev: 5\tino: 6\n  uid: 0\tgid: 0\n  size: 7\tflags: 0\n";
    let output = format!("a\0{numbers}size: 9\n\0{numbers}");
    let time = Duration::new(3, 4);
    assert_eq!(Vec::from_iter(parse_index_entries(&output)), [("a", time, 7), ("size: 9\n", time, 7)]);
}

#[test]
fn a_new_file_is_written_as_git_writes_it() {
    for (name, contents, ending) in [
        ("a", "", "diff --git a/a b/a\nnew file mode 100644\n"),
        ("a", "x\n", "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\n"),
        ("a", "x\r\n\r\ny", "@@ -0,0 +1,3 @@\n+x\r\n+\r\n+y\n\\ No newline at end of file\n"),
        ("a", "x\0", "Binary files /dev/null and b/a differ\n"),
        ("ü b", "x\n", "+++ b/ü b\t\n@@ -0,0 +1 @@\n+x\n"),
        ("a\n\"b", "", "diff --git \"a/a\\n\\\"b\" \"b/a\\n\\\"b\"\nnew file mode 100644\n"),
    ] {
        let diff = new_file::format_diff(name, "100644", contents.as_bytes());
        assert!(diff.ends_with(ending), "{diff:?}");
    }
}

#[test]
fn pages_fit_and_add_up_to_every_diff() {
    let changes = parse_counts("1\t0\ta\x00900\t0\tb\x002\t0\tc\x00300\t0\td\0", ChangeKind::WorkTree);
    let diff = |change: &Change| Ok(format!("+{}é\n", change.paths[0]).repeat(change.added as usize));
    let (mut cursor, mut seen) = (None::<String>, String::new());
    while cursor.is_some() || seen.is_empty() {
        let text = page(&changes, diff, PageRequest { budget: Some(2048), cursor: cursor.as_deref() }).unwrap();
        let (notice, body) = text.split_once('\n').unwrap();
        assert!(text.len() <= 2048 && notice.contains("4 changed files (+1203 -0 lines)"), "{notice}");
        seen += body;
        cursor = notice.split('"').nth(1).map(String::from);
    }
    assert_eq!(seen, String::from_iter(changes.iter().map(|change| diff(change).unwrap())));
    assert_eq!(page(&[], diff, PageRequest::default()).unwrap(), "(no pending changes)");
}

#[test]
fn a_cursor_is_refused_once_the_part_of_its_file_that_was_shown_has_changed() {
    let changes = parse_counts("900\t0\ta\0", ChangeKind::WorkTree);
    let from_line =
        |first: usize| move |_: &Change| Ok(String::from_iter((first..900).map(|line| format!("+{line}\n"))));
    let first = page(&changes, from_line(0), PageRequest { budget: Some(2048), cursor: None }).unwrap();
    let next = PageRequest { budget: Some(2048), cursor: first.split('"').nth(1) };
    assert_eq!([0, 100].map(|first| page(&changes, from_line(first), next).is_ok()), [true, false]);
}

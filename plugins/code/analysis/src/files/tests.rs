use super::*;
use crate::testing::{MemoryFiles, check_table, relative};

fn tree(fixture: &str) -> FileTree {
    FileTree::new(MemoryFiles::new(fixture))
}

#[test]
fn a_named_path_is_a_file_inside_the_workspace() {
    let tree = tree(
        "[[src/a.ts]] [[file -> src/a.ts]] [[folder -> src]] [[deep/link -> ../src]] [[up -> ..]] \
         [[out -> /etc/hosts]] [[loop -> loop]] [[dangling -> gone]]",
    );
    check_table(
        |given| tree.locate(given).map_or_else(|error| error.code.into(), relative),
        &[
            ("src/a.ts", "src/a.ts"),
            (" /ws/src/a.ts\n", "src/a.ts"),
            ("./src/../src/a.ts", "src/a.ts"),
            ("../ws/src/a.ts", "src/a.ts"),
            ("file", "src/a.ts"),
            ("folder/a.ts", "src/a.ts"),
            ("deep/link/../src/a.ts", "src/a.ts"),
            ("src", "not_a_file"),
            ("", "not_a_file"),
            ("src/A.ts", "file_not_found"),
            ("src/a.ts/b.ts", "file_not_found"),
            ("dangling", "file_not_found"),
            ("../a.ts", "outside_workspace"),
            ("/ws-2/a.ts", "outside_workspace"),
            ("up/a.ts", "outside_workspace"),
            ("out", "outside_workspace"),
            ("loop", "outside_workspace"),
        ],
    );
}

#[test]
fn text_is_read_unless_it_is_binary_or_too_large() {
    let read = |contents: &str| tree(contents).text(Path::new("/ws/a.ts")).unwrap_or_else(|error| error.code.into());
    check_table(
        read,
        &[
            ("\u{feff}let a", "let a"),
            ("a\n'\0'", "a\n'\0'"),
            ("a\0b\nc", "binary_file"),
            ("a\n\0\0", "binary_file"),
            ("[[b.ts]]", "unreadable_file"),
            (&"a".repeat(MAX_FILE_BYTES as usize + 1), "file_too_large"),
        ],
    );
}

#[test]
fn the_walk_skips_dependencies_links_and_what_git_ignores() {
    let sources = |fixture: &str| {
        let paths = Vec::from_iter(tree(fixture).walk().paths().map(relative));
        Vec::from_iter(paths.into_iter().filter(|path| path.ends_with(".ts"))).join(" ")
    };
    check_table(
        sources,
        &[
            ("[[b.ts]] [[a/z.ts]] [[.hidden/c.ts]]", ".hidden/c.ts a/z.ts b.ts"),
            ("[[a.ts]] [[node_modules/b.ts]] [[app/node_modules/c.ts]] [[.git/d.ts]]", "a.ts"),
            ("[[src/a.ts]] [[b.ts -> src/a.ts]] [[again -> src]]", "src/a.ts"),
            ("[[.gitignore]] dist [[dist/a.ts]] [[app/dist/b.ts]] [[distant.ts]]", "distant.ts"),
            ("[[.gitignore]] /dist [[dist/a.ts]] [[app/dist/b.ts]]", "app/dist/b.ts"),
            ("[[.gitignore]] a.ts/ [[a.ts]] [[app/a.ts/b.ts]]", "a.ts"),
            ("[[.gitignore]] src/*.ts [[src/a.ts]] [[src/in/b.ts]]", "src/in/b.ts"),
            ("[[.gitignore]] *.ts\n!b.ts [[a.ts]] [[b.ts]]", "b.ts"),
            ("[[.gitignore]] !b.ts\n*.ts [[a.ts]] [[b.ts]]", ""),
            ("[[.gitignore]] out\n!out/a.ts [[out/a.ts]]", ""),
            ("[[.gitignore]] a.ts [[a.ts]] [[app/.gitignore]] !a.ts [[app/a.ts]]", "app/a.ts"),
            ("[[a/.gitignore]] x.ts [[a/x.ts]] [[b/x.ts]]", "b/x.ts"),
            ("[[.git/info/exclude]] a.ts [[a.ts]] [[b.ts]]", "b.ts"),
        ],
    );
}

#[test]
fn what_git_ignores_is_walked_apart() {
    let tree = tree(
        "[[.gitignore]] dist\n*.gen.ts [[a.gen.ts]] [[dist/in/b.ts]] [[dist/node_modules/c.ts]] [[node_modules/d.ts]]",
    );
    assert_eq!(
        Vec::from_iter(tree.walk().ignored.iter().map(|file| relative(&file.path))),
        ["a.gen.ts", "dist/in/b.ts"]
    );
}

#[test]
fn a_damaged_git_index_never_panics() {
    let entry = |name: &[u8]| [&[0; 62][..], name, &[0; 8][..8 - (62 + name.len()) % 8]].concat();
    let index = [b"DIRC\0\0\0\x02\0\0\0\x02".to_vec(), entry(b"a.ts"), entry(b"src/b.ts")].concat();
    assert_eq!(tracked::parse_index(&index, 20), Some(vec![b"a.ts".to_vec(), b"src/b.ts".to_vec()]));
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let mut damaged = index[..random.usize(12..=index.len())].to_vec();
        damaged[7] = random.u8(2..=4);
        let position = random.usize(8..damaged.len());
        damaged[position] = random.u8(..);
        assert!(tracked::parse_index(&damaged, 20).is_none_or(|paths| paths.len() <= 2));
    }
}

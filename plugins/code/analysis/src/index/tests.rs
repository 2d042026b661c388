use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use super::summary::Summarizer;
use super::*;
use crate::testing::{MemoryFiles, check_table, relative};
use crate::{FileSystem, FolderEntry};

/// What outlasts a call, and the files that the calls read.
#[derive(Default)]
struct Storage {
    index: Option<Vec<u8>>,
    reads: Vec<String>,
}

/// A workspace in which `a.ts` has the given stamp, and every other file has the stamp 0.
struct StampedFiles(MemoryFiles, Option<u64>, Rc<RefCell<Storage>>);

impl FileSystem for StampedFiles {
    fn root(&self) -> &Path {
        self.0.root()
    }

    fn read(&self, paths: &[&Path], limit: u64) -> Vec<io::Result<Vec<u8>>> {
        self.2.borrow_mut().reads.extend(paths.iter().map(relative));
        self.0.read(paths, limit)
    }

    fn list(&self, folders: &[&Path]) -> Vec<io::Result<Vec<FolderEntry>>> {
        let stamp =
            |entry: FolderEntry| FolderEntry { stamp: if entry.name == "a.ts" { self.1 } else { Some(0) }, ..entry };
        self.0.list(folders).into_iter().map(|listing| Ok(listing?.into_iter().map(stamp).collect())).collect()
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.read_link(path)
    }

    fn load_index(&self) -> Option<Vec<u8>> {
        self.2.borrow().index.clone()
    }

    fn save_index(&self, index: &[u8]) {
        self.2.borrow_mut().index = Some(index.into());
    }
}

/// The files that hold `save`, and then those that were read to find out.
fn look_up(fixture: &str, stamp: Option<u64>, storage: &Rc<RefCell<Storage>>) -> String {
    let (tree, bytes) =
        (FileTree::new(StampedFiles(MemoryFiles::new(fixture), stamp, storage.clone())), typed_arena::Arena::new());
    let index = FileIndex::new(&tree, |kept| bytes.alloc(kept));
    let holding = index.files.iter().filter(|file| file.summary.may_hold(&WordKey::new("save")));
    let reads = std::mem::take(&mut storage.borrow_mut().reads);
    format!("{}; read {}", Vec::from_iter(holding.map(|file| relative(file.path))).join(" "), reads.join(" "))
}

#[test]
fn a_summary_is_used_only_while_its_stamp_holds() {
    let storage = Rc::default();
    for (fixture, stamp, expected) in [
        ("load() [[b.ts]] save()", Some(1), "b.ts; read a.ts b.ts"),
        ("load() [[b.ts]] save()", Some(1), "b.ts; read "),
        ("save() [[b.ts]] save()", Some(2), "a.ts b.ts; read a.ts"),
        ("load() [[b.ts]] save()", None, "b.ts; read a.ts"),
        ("save() [[b.ts]] save()", None, "a.ts b.ts; read a.ts"),
        ("load() [[c.ts]] save()", Some(3), "c.ts; read a.ts c.ts"),
        ("load(/* save */) [[c.ts]] save()", Some(4), "c.ts; read a.ts"),
    ] {
        assert_eq!(look_up(fixture, stamp, &storage), expected);
    }
}

#[test]
fn an_index_that_is_cut_short_or_of_another_form_is_made_anew() {
    let (storage, fixture) = (Rc::default(), "save() [[b.ts]] save()");
    look_up(fixture, Some(1), &storage);
    let whole = storage.borrow().index.clone().unwrap();
    for index in (0..whole.len()).map(|length| whole[..length].to_vec()).chain([whole[1..].to_vec()]) {
        storage.borrow_mut().index = Some(index);
        let found = look_up(fixture, Some(1), &storage);
        assert!(found.starts_with("a.ts b.ts; read") && found.ends_with("b.ts"), "{found}");
    }
}

#[test]
fn a_summary_holds_every_word_of_its_text() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        let mut word =
            || String::from_iter((0..random.usize(1..6)).map(|_| ['a', 'B', '_', '$', '7', 'é'][random.usize(..6)]));
        let words = Vec::from_iter((0..2000).map(|_| word()));
        let summary = Summarizer::default().summarize(Path::new("a.ts"), &words.join("."));
        assert!(words.iter().all(|word| FileSummary(&summary).may_hold(&WordKey::new(word))));
        assert!(!FileSummary(&summary).may_hold(&WordKey::new("absent")));
    }
}

#[test]
fn a_summary_has_the_specifiers_and_says_what_kind_of_file_it_is() {
    let describe = |text: &str| {
        let bytes = Summarizer::default().summarize(Path::new("a.ts"), text);
        let summary = FileSummary(&bytes);
        let flags = [(summary.may_declare_globals(), "global"), (summary.is_minified(), "minified")];
        Vec::from_iter(summary.specifiers().chain(flags.iter().filter(|it| it.0).map(|it| it.1))).join(" ")
    };
    check_table(
        describe,
        &[
            ("import a from './a'; export * from \"b\"; import(/* c */ `c`); require('d')", "./a b c d"),
            ("import\n  * as a from 'a'\n/**\n * import b from 'b'\n */\n// import 'c'", "a"),
            ("import { from } from './from'; f('import', 'x')", "./from"),
            ("const important = 1 // import", "global"),
            ("namespace N { export const a = import('a') }", "a global"),
            ("export {}; declare  global {}", "global"),
            (&"export var a=f(1),b=[2];".repeat(20_000), "minified"),
            (&"export var a=f(1),b=[2];\n".repeat(20_000), ""),
            (&format!("export const image = '{}'", "QUJD".repeat(100_000)), ""),
        ],
    );
}

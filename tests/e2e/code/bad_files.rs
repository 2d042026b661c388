//! Files that are broken, or no source at all.

use mortise_tests::{assert_contains, write};
use serde_json::json;

use super::{Project, each};

/// Ways down for a parser, as what opens a level and what closes it.
const NESTINGS: [(&str, &str); 16] = [
    ("(", ")"),
    ("[", "]"),
    ("({a:", "})"),
    ("f(", ")"),
    ("`${", "}`"),
    ("()=>", ""),
    ("()=>{return ", "}"),
    ("!", ""),
    ("new ", ""),
    ("a?b:", ""),
    ("a=", ""),
    ("", "+a"),
    ("", ".a()"),
    ("", " as A"),
    ("<a>{", "}</a>"),
    ("class{a=", "}"),
];

fn nested((open, close): (&str, &str), levels: usize) -> String {
    format!("import {{ a }} from './a';\nexport const x = {}a{};", open.repeat(levels), close.repeat(levels))
}

#[tokio::test]
async fn a_syntax_error_gives_what_can_be_read_and_the_diagnostics() {
    let broken = "import { a } from './a';\nexport function before() { a; }\nexport function broken() {\n  const = ;\n  a;\n}\n\
                  export class After {}\n";
    let mut project = Project::new(&[("a.ts", "export const a = 1;"), ("b.ts", broken)]).await;
    let outline = project.call("ts_analyze", json!({ "file_path": "b.ts" })).await.value();
    assert_eq!(each(&outline["symbols"], "name"), json!(["before", "broken", "After"]));
    assert_eq!(each(&outline["diagnostics"], "line"), json!([4]));
    let found = project.references("a.ts", "a").await;
    assert_eq!(project.places(&found["references"]), ["b.ts:1:10", "b.ts:2:28", "b.ts:5:3"]);
    assert_eq!(found["diagnostics"], outline["diagnostics"]);
}

#[tokio::test]
async fn a_bad_file_gives_its_own_error_and_never_fails_a_search() {
    let mut project = Project::new(&[("a.ts", "export const a = 1;"), ("b.ts", "import { a } from './a';")]).await;
    project.write("binary.ts", b"\x47\x40\x00\x10\x00\x00 a \xff");
    project.write("huge.ts", "a;\n".repeat(2 << 20));
    project.write("deep.ts", nested(NESTINGS[0], 100_000));
    project.write("notes.md", "a");
    write(project.home.beside("workspace-2/a.ts"), "export const secret = 1;");
    std::os::unix::fs::symlink("../workspace-2", project.home.workspace().join("link")).unwrap();
    let sibling = project.home.beside("workspace-2/a.ts");
    for (file, code) in [
        ("missing.ts", "file_not_found"),
        (".", "not_a_file"),
        ("notes.md", "unsupported_file"),
        ("binary.ts", "binary_file"),
        ("huge.ts", "file_too_large"),
        ("deep.ts", "file_too_deep"),
        ("../workspace-2/a.ts", "outside_workspace"),
        ("link/a.ts", "outside_workspace"),
        (sibling.to_str().unwrap(), "outside_workspace"),
    ] {
        let error = project.call("ts_analyze", json!({ "file_path": file })).await.error();
        assert_eq!(error["error"], code);
        assert_contains!(error["message"], file);
    }
    let found = project.references("a.ts", "a").await;
    assert_eq!(project.places(&found["references"]), ["b.ts:1:10"]);
    assert_contains!(found["skipped"], "binary.ts", "huge.ts", "deep.ts");
}

#[tokio::test]
async fn at_any_depth_a_file_is_read_or_refused() {
    let mut project = Project::new(&[("a.ts", "export declare const a: A; export class A { a(): A {} }")]).await;
    for nesting in NESTINGS {
        // The search for the limit tries the deepest file that is accepted.
        let (mut read, mut refused) = (0, 8192);
        while refused - read > 1 + read / 20 {
            let levels = (read + refused) / 2;
            project.write("deep.tsx", nested(nesting, levels));
            let reply = project.call("ts_analyze", json!({ "file_path": "deep.tsx" })).await;
            if reply.is_error() {
                assert_eq!(reply.error()["error"], "file_too_deep", "{levels} levels of {nesting:?}");
            }
            *(if reply.is_error() { &mut refused } else { &mut read }) = levels;
        }
        assert!(read > 100 && refused < 8192, "{nesting:?} is read to {read} levels");
        project.write("deep.tsx", nested(nesting, read));
        for symbol in ["a", "A.a"] {
            assert_eq!(project.references("a.ts", symbol).await.get("skipped"), None);
        }
    }
}

#[tokio::test]
async fn no_damage_to_a_real_file_stops_a_tool() {
    let source = mortise_tests::root().join("tests/code/node_modules/rxjs/src/internal/Subscriber.ts");
    let source = Vec::from_iter(std::fs::read_to_string(source).unwrap().chars());
    let (mut project, mut random) =
        (Project::new(&[("a.ts", "export class A { next() {} }")]).await, fastrand::Rng::with_seed(4));
    for _ in 0..100 {
        let mut damaged = source.clone();
        for _ in 0..random.usize(1..40) {
            let start = random.usize(..damaged.len() - 50);
            let noise = random.choice("{}()[]<>`'\"/\\*@#é😀\r".chars().collect::<Vec<_>>());
            damaged.splice(start..start + random.usize(..50), noise);
        }
        project.write("b.ts", String::from_iter(damaged));
        assert!(project.call("ts_analyze", json!({ "file_path": "b.ts" })).await.value()["symbols"].is_array());
        assert_eq!(project.references("a.ts", "A.next").await["references"], json!([]));
    }
}

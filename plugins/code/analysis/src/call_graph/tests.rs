use super::*;
use crate::testing::{MemoryFiles, check_table, first_file};

fn draw(fixture: &str, entry: Option<&str>, max_depth: usize) -> String {
    let query = CallGraphQuery { file_path: first_file(fixture), entry, max_depth, page: PageRequest::default() };
    call_graph(MemoryFiles::new(fixture), &query).unwrap_or_else(|error| error.code.into())
}

#[test]
fn every_form_of_call_is_followed() {
    // The direct callees of `main`, without the first file's name.
    let callees = |fixture: &str| {
        let tree = draw(&format!("[[a.tsx]] function f() {{}} function g() {{}} {fixture}"), Some("main"), 1);
        Vec::from_iter(tree.lines().skip(1).map(|line| line["├── ".len()..].replace("a.tsx::", ""))).join(", ")
    };
    check_table(
        callees,
        &[
            ("function main() { g(); f(); g(); [1].map(() => f()) }", "g, f, map [external]"),
            ("const main = () => f()", "f"),
            ("function main() { function inner() { f() } inner(); (() => g())() }", "f, g"),
            ("class A { m() {} } const make = () => new A(); function main() { make().m() }", "make [...], A.m"),
            (
                "class A { constructor() { f() } } function main() { new A(); new Map() }",
                "A.constructor [...], Map [external]",
            ),
            ("const C = () => 1; function main() { return <div><C /></div> }", "C"),
            ("const C = memo(() => f()); function main() { C(); f`a`; g.call(null) }", "C [...], f, g"),
            ("const all = { f, g }; function main(key: string) { all[key]() }", "f, g"),
            ("function main(x: any, done: () => void) { x.run(); done() }", "x.run [unresolved], done [unresolved]"),
            ("class A { p = () => f() } function main(a: A) { a.p() }", "A.p [...]"),
            (
                "function main() { console.log(); process.stdout.write(); fetch() }",
                "log [external], write [external], fetch [external]",
            ),
            (
                "import { join } from 'node:path'; import { x } from 'gone'; function main() { join(); x() }",
                "join [external], x [unresolved]",
            ),
            (
                "import { x } from 'p'; function main() { x() } [[node_modules/p/index.d.ts]] export function x(): void",
                "x [external]",
            ),
            ("import * as b from './b'; function main() { b.x() } [[b.ts]] export function x() {}", "b.ts::x"),
            (
                "interface I { m(): void } class A implements I { m() {} } class B implements I { m() {} } \
                 class C { m() {} } function main(i: I) { i.m() }",
                "A.m, B.m",
            ),
            ("class A { m() {} } function main() { const a = container.resolve<A>(1); a.m() }", "A.m [di]"),
        ],
    );
}

#[test]
fn a_function_is_expanded_once_and_only_a_cut_is_marked() {
    let source = "export function a() { b(); c() } function b() { d(); a() } function c() { b(); leaf() } \
                  function d() { leaf() } function leaf() {} export const e = () => leaf()";
    let tree = "\
a.ts::a
├── a.ts::b
│   ├── a.ts::d [...]
│   └── a.ts::a [circular]
└── a.ts::c
    ├── a.ts::b [shown above]
    └── a.ts::leaf

a.ts::e
└── a.ts::leaf";
    assert_eq!(draw(source, None, 2), tree);
}

#[test]
fn the_entry_chooses_the_roots() {
    let source =
        "class A { x = f(); m() { f() } } class B extends A { constructor() { super() } m() {} } function f() {}";
    check_table(
        |entry| draw(source, Some(entry), 5).replace("a.ts::", "").replace('\n', "|"),
        &[
            ("", "(no calls found)"),
            ("f", "f"),
            ("A.m", "A.m|└── f"),
            ("m", "A.m|└── f||B.m"),
            ("B", "B.constructor|└── A.constructor|    └── f"),
            ("gone", "symbol_not_found"),
        ],
    );
    assert!(draw("export function f() {\n  a b\n}\n", None, 5).contains("A syntax error may hide calls: /ws/a.ts:2:"));
}

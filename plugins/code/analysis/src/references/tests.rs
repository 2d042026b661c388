use serde_json::Value;

use super::*;
use crate::testing::{MemoryFiles, check_table, first_file, list, relative, text, to_json};

/// Searches a fixture for a symbol of its first file. An input is `SYMBOL in FIXTURE`.
fn search(input: &str, include_test: bool, recursive: bool) -> Result<Value, AnalysisError> {
    let (symbol_name, fixture) = input.split_once(" in ").unwrap();
    let query = ReferenceQuery { file_path: first_file(fixture), symbol_name, include_test, recursive };
    references(MemoryFiles::new(fixture), &query).map(to_json)
}

/// Checks that a search finds exactly the marked places. `^` stands before a reference, and `~` before a possible one.
#[track_caller]
fn check_marks(cases: &[&str]) {
    let mark = |marked: &str| {
        let mut input = marked.replace(['^', '~'], "");
        let found = search(&input, false, false).unwrap();
        // Each file of a fixture is one line, so a column is an offset from the start of the file's text.
        let offset = |reference: &Value| {
            let header = format!("[[{}]] ", relative(text(&reference["file_path"])));
            let start = input.find(&header).map_or(input.find(" in ").unwrap() + 4, |at| at + header.len());
            start + reference["column"].as_u64().unwrap() as usize - 1
        };
        let mut marks = Vec::new();
        for (field, mark) in [("references", '^'), ("possible_references", '~')] {
            marks.extend(found[field].as_array().into_iter().flatten().map(|it| (offset(it), mark)));
        }
        marks.sort();
        marks.into_iter().rev().for_each(|(offset, mark)| input.insert(offset, mark));
        input
    };
    check_table(mark, &Vec::from_iter(cases.iter().map(|&case| (case, case))));
}

#[test]
fn a_top_level_name_is_followed_through_every_renaming() {
    check_marks(&[
        "f in function f() { ^f() } ^f(); 'f'; o.f; /* f */ (f => f)",
        "f in function f(): void; function f() {} ^f()",
        "T in type T = 1; let x: ^T[]",
        "f in export function f() {} [[b.ts]] import { ^f } from './a'; ^f()",
        "f in export function f() {} [[b.ts]] import { ^f as ^g } from './a'; ^g()",
        "f in export function f() {} [[b.ts]] export function f() {} f()",
        "f in export function f() {} [[b.ts]] import * as a from './a'; a.^f(); a['^f']",
        "f in export function f() {} [[b.ts]] export { ^f as ^g } from './a' [[c.ts]] import { ^g } from './b'; ^g()",
        "f in export default function f() {} [[b.ts]] import ^g from './a'; ^g()",
        "f in export function f() {} [[b.ts]] (await import('./a')).^f()",
        "T in export type T = 1 [[b.ts]] let x: import('./a').^T",
        "f in import { ^f } from './b'; ^f() [[b.ts]] export function f() {}",
        "f in [[a.js]] function f() {} module.exports = ^f [[b.js]] const ^g = require('./a'); ^g()",
        "C in [[a.tsx]] const C = () => 1; <^C></^C>",
        "N.f in namespace N { export function f() {} } N.^f()",
        "f in export function f() {} [[a.test.ts]] import { f } from './a' \
         [[.gitignore]] b.ts [[b.ts]] import { f } from './a'",
    ]);
}

#[test]
fn a_member_is_matched_by_the_type_of_its_receiver() {
    check_marks(&[
        "A.m in class A { m() { this.^m() } } class B { m() {} } new A().^m(); new B().m()",
        "m in class A { m() {} } class B { m() {} } new A().^m(); new B().^m()",
        "A.m in class A { m() {} } declare const a: A; a?.^m(); a['^m'](); const { ^m } = a; let t: A['^m']",
        "A.m in class A { m() {} } class B extends A { m() { super.^m() } } new B().^m()",
        "A.m in interface I { m(): void } class A implements I { m() {} } declare const i: I; i.^m()",
        "A.m in interface I { m(): void } class A { m() {} } declare const i: I; i.m()",
        "A.m in class A { static m() {} } class B extends A {} B.^m()",
        "A.m in class A { static m = 1; m() {} } A.m; new A().^m()",
        "A.#m in class A { #m() { this.^#m() } } class B { #m() { this.#m() } }",
        "A.[Symbol.iterator] in class A { [Symbol.iterator]() {} } new A()[Symbol.^iterator]()",
        "A.constructor in class A {} new ^A(); let a: A; class B extends ^A {}",
        "o.m in const o = { m() {} }; o.^m()",
        "A.map in class A { map() {} } [1].map(); 'text'.map; document.map",
        "A.m in class A { m() {} } declare const x: any; x.~m()",
        "A.m in class A { m() {} } import { x } from 'not-installed'; x.~m()",
        "A.m in class A { m() {} } declare const x: any; (x ? x : new A()).~m()",
        "I.m in interface I { m(): void } const i: I = { ~m: () => {} }, other = { m: 1 }",
    ]);
}

#[test]
fn a_reference_leads_to_the_named_function_around_it() {
    /// Each reference's caller, with the caller's own callers in brackets. `-` is a reference with no caller.
    fn callers(uses: &Value) -> String {
        list(&uses["references"], |reference| match &reference["caller"] {
            Value::Null => "-".into(),
            caller => {
                let above = caller.get("not_expanded").map_or_else(|| callers(caller), text);
                format!("{}({above})", text(&caller["symbol_name"]))
            }
        })
    }
    check_table(
        |source| callers(&search(&format!("f in function f() {{}} {source}"), false, true).unwrap()),
        &[
            ("f()", "-"),
            ("function g() { f() } function h() { g() } h()", "g(h(-))"),
            ("const g = (() => f()) as any", "g()"),
            ("function g() { list.map(() => f()) }", "g()"),
            ("function g() { function inner() { f() } inner() }", "inner(g())"),
            ("function g() { use({ on() { f() } }) }", "g()"),
            ("const o = { on() { f() } }; o.on()", "o.on(-)"),
            ("class A { m() { f() } p = () => f(); q = f() }", "A.m(), A.p(), -"),
            ("class A { constructor() { f() } } new A()", "A.constructor(-)"),
            ("export default () => f()", "default()"),
            ("function g() { f(); f() }", "g(), g(shown_elsewhere)"),
            ("function g() { f(); g() }", "g(g(shown_elsewhere))"),
        ],
    );
}

#[test]
fn a_result_says_what_it_leaves_out() {
    let omissions = |source: &str| {
        let found = search(&format!("f0 in function f0() {{}} {source}"), false, true).unwrap();
        let fields = ["truncated", "skipped", "diagnostics"].into_iter().filter(|field| found.get(field).is_some());
        Vec::from_iter(fields).join(" ")
    };
    let chain =
        |levels: usize| String::from_iter((0..levels).map(|at| format!("function f{}() {{ f{at}() }}", at + 1)));
    check_table(
        omissions,
        &[
            (&chain(MAX_LEVELS), ""),
            (&chain(MAX_LEVELS + 1), "truncated"),
            (&"f0;\n".repeat(MAX_DIRECT + 1), "truncated"),
            (&format!("{}{}", chain(1), "f1;\n".repeat(MAX_INDIRECT + 1)), "truncated"),
            ("[[b.ts]] \0", "skipped"),
            ("[[b.ts]] f0(", "diagnostics"),
            ("[[b.ts]] unrelated(", ""),
        ],
    );
}

#[test]
fn test_files_are_searched_only_on_request() {
    let searched = |path: &str| {
        let input = format!("f in function f() {{}} [[{path}]] f()");
        let is_found = |include_test| search(&input, include_test, false).unwrap()["references"][0].is_object();
        assert!(is_found(true), "{path}");
        if is_found(false) { "always" } else { "on request" }.to_owned()
    };
    check_table(
        searched,
        &[
            ("b.test.ts", "on request"),
            ("src/b.spec.jsx", "on request"),
            ("src/__tests__/util/b.ts", "on request"),
            ("tests/b.ts", "always"),
            ("latest.ts", "always"),
            ("b.test.d/c.ts", "always"),
        ],
    );
}

#[test]
fn an_unknown_symbol_is_an_error_that_lists_near_names() {
    check_table(
        |input| search(input, false, false).unwrap_err().message.split_once(". ").unwrap().1.into(),
        &[
            ("sav in function load() {} function save() {}", "Nearest names: save, load."),
            ("SAVE in class Store { save() {} }", "Nearest names: Store.save, Store."),
            ("A.gone in class A {}", "Nearest names: A."),
            ("inner in function f() { const inner = 1 }", "Nearest names: f."),
            ("x in run()", "It declares nothing."),
            ("x in const x = = 1", "It declares nothing. The file has syntax errors, which ts_analyze lists."),
        ],
    );
}

use serde_json::Value;

use super::callers::{MAX_INDIRECT, MAX_LEVELS};
use super::page::MAX_DIRECT;
use super::*;
use crate::testing::{MemoryFiles, check_marks, check_table, list, relative, search_fixture as search, text, to_json};

#[test]
fn a_top_level_name_is_followed_through_every_renaming() {
    check_marks(&[
        "f in function f() { ^f() } ^f(); 'f'; o.f; /* f */ (f => f)",
        "f in function f(): void; function f() {} ^f()",
        "T in type T = 1; export type { ^T as ^default }",
        "T in type T = 1; let x: ^T[]",
        "f in export function f() {} [[b.ts]] import { ^f } from './a'; ^f()",
        "f in export function f() {} [[b.ts]] import { ^f as ^g } from './a'; ^g()",
        "f in export function f() {} [[b.ts]] export function f() {} f()",
        "f in export function f() {} [[b.ts]] import * as a from './a'; `/* ${a.^f()} */`",
        "f in export function f() {} [[b.tsx]] import * as a from './a'; <p>// {a.^f()}</p>",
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
fn a_relative_import_joins_two_projects_however_it_climbs() {
    for (importer, specifier) in
        [("q/b.ts", "../p/x"), ("q/r/b.ts", "../../p/x"), ("q/r/b.ts", "./../../p/x"), ("q/r/b.ts", "../r/../../p/x")]
    {
        check_marks(&[&format!(
            "f in import {{ ^f }} from './p/x' [[p/x.ts]] export function f() {{}} [[p/tsconfig.json]] {{}} \
             [[q/tsconfig.json]] {{}} [[{importer}]] import {{ ^f }} from '{specifier}'"
        )]);
    }
    // A project that holds the symbol's own reaches it without climbing.
    check_marks(&["f in import { ^f } from './q/p/x' [[q/p/x.ts]] export function f() {} [[q/p/tsconfig.json]] {} \
                   [[q/tsconfig.json]] {} [[q/b.ts]] import { ^f } from './p/x'"]);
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
        "A.m in class A { m() { this[`^m`] = function () { this.^m() } } }",
        "B.m in class A { static m() {} } class B extends A { m() {} } A.m(); new B().^m()",
        "A.toString in class A extends Error { toString() {} } Object.prototype.^toString",
        "A.toString in class B {} class A extends B { toString() {} } /a/.^toString(); new Map().^toString(); \
         (x as TypeError).^toString(); (x as DataView & { toString(): 'a' }).^toString(); \
         new Date().toString(); [].toString(); (1).toString()",
        "A.toString in class A { toString() {} } /a/.toString()",
        "A.m in export class A { m() {} } declare global { interface Node { a: A } } \
         declare const n: InstanceType<typeof window.Node>; n.a.^m()",
        "A.dispatchEvent in class A extends EventTarget { dispatchEvent() {} } (x as Request).signal.^dispatchEvent()",
        "A.focus in class A extends HTMLElement { focus() { super.^focus() } } (x as Element).~focus()",
        "o.m in const o = { m() {} }; o.^m()",
        "A.map in class A { map() {} } [1].map(); 'text'.map; document.map",
        "A.m in class A { m() {} } declare const x: any; x.~m()",
        "A.m in class A { m() {} } import { x } from 'not-installed'; x.~m()",
        "A.m in class A { m() {} } declare const x: any; (x ? x : new A()).~m()",
        "I.m in interface I { m(): void } const i: I = { ~m: () => {} }, other = { m: 1 }",
    ]);
}

#[test]
fn a_member_is_matched_through_a_global_that_its_class_extends_or_implements() {
    check_marks(&[
        "A.stop in class A implements MediaStreamTrack { stop() {} } \
         (x as MediaStreamTrack).^stop(); (x as MediaRecorder).~stop(); (x as any).~stop()",
        "B.focus in class A extends HTMLElement {} class B extends A { focus() {} } \
         (x as HTMLElement).^focus(); new A().^focus(); (x as Window).~focus()",
        "A.focus in class A extends HTMLElement { focus() {} } interface I extends HTMLElement {} (x as I).^focus(); \
         (x as HTMLElement | Window).^focus(); function f<T extends HTMLElement>(t: T) { t.^focus() }",
        "A.focus in class A extends HTMLElement { focus() {} } (x ? (x as any) : (x as HTMLElement)).~focus()",
        "A.stop in class A implements MediaStreamTrack { stop() {} } class B { stop() {} } \
         (x as B | MediaStreamTrack).~stop()",
        // The member may come from the other part of an intersection.
        "A.play in class A extends HTMLElement { play() {} } class B { play() {} } \
         (x as HTMLElement & B).play(); (x as HTMLElement & Animation).play()",
        // A static member and an instance's member are apart.
        "A.parse in class A extends URL { parse() {} } URL.~parse(); window.URL.~parse()",
        "A.toJSON in class A extends URL { static toJSON() {} } (x as URL).~toJSON()",
        // Two subclasses share a member only if a use shows that the global has it.
        "A.focus in class A extends HTMLElement { focus() {} } class B extends HTMLElement { focus() {} } \
         class C extends Window { focus() {} } new B().^focus(); new C().focus(); (x as HTMLElement).^focus()",
        "A.draw in class A extends HTMLElement { draw() {} } class B extends HTMLElement { draw() {} } new B().draw()",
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

#[test]
fn a_use_behind_an_import_that_does_not_resolve_is_possible() {
    check_marks(&[
        "f in export function f() {} [[b.ts]] import { ~f as ~g } from '@/a'; ~g()",
        "f in export function f() {} [[b.ts]] import { other as f } from '@/a'; f()",
        "f in export function f() {} [[b.ts]] import * as a from '@/a'; a.~f(); (await import('@/a')).~f",
        "f in export function f() {} [[b.ts]] export { ~f } from '@/a' [[c.ts]] const { ~f } = require('@/a')",
        "f in export function f() {} [[b.ts]] export * from '@/a' [[c.ts]] import { ~f } from './b'",
        "f in export default function f() {} [[b.ts]] import ~g from '@/a'; import h from '@/other'; ~g()",
        "f in export function f() {} [[b.ts]] import { f } from 'p'; f() [[node_modules/p/index.js]] run()",
        "join in export function join() {} [[b.ts]] import { join } from 'node:path'; declare const x: any; x.join",
        r#"f in export function f() {} [[b.ts]] export {}; ~f() [[package.json]] {"dependencies":{"nuxt":"4"}}"#,
        "f in export function f() {} [[b.ts]] export {}; f()",
    ]);
}

#[test]
fn every_file_that_names_the_symbol_and_is_passed_over_is_counted() {
    let not_searched = |files: &str| {
        let found = search(&format!("f in [[p/a.ts]] export function f() {{}} {files}"), false, false).unwrap();
        list(&found["not_searched"], |it| {
            format!("{} {} {}", it["count"], text(&it["reason"]), relative(text(&it["files"][0])))
        })
    };
    let projects =
        "[[p/tsconfig.json]] {} [[q/tsconfig.json]] {} [[r/tsconfig.json]] {} [[r/c.ts]] import { f } from '../q/b'";
    check_table(
        not_searched,
        &[
            ("[[a.test.ts]] f() [[b.spec.ts]] f() [[c.test.ts]] other()", "2 test a.test.ts"),
            ("[[.gitignore]] dist [[dist/in/b.js]] f() [[dist/c.js]] other()", "1 ignored dist/in/b.js"),
            ("[[b.ts]] import { f } from '@/a' [[c.ts]] import { g } from '@/a'", "1 unresolved_import b.ts"),
            ("[[b.html]] <script>f()</script>", "1 other_language b.html"),
            (&format!("[[b.js]] {}", "f(1);".repeat(60_000)), "1 minified b.js"),
            (&format!("[[b.js]] f{}", "(".repeat(500)), "1 unreadable b.js"),
            (&format!("{projects} [[q/b.ts]] export function f() {{}}"), "2 unrelated_project q/b.ts"),
            (&format!("{projects} [[q/b.ts]] export * from '../p/a'"), ""),
            (&format!("{projects} [[q/b.ts]] export * from '@/a'"), "1 unresolved_import r/c.ts"),
        ],
    );
}

#[test]
fn a_method_is_looked_for_in_the_projects_that_its_users_import() {
    check_marks(&["A.m in [[p/a.ts]] import '../q/b'; export class A { m() {} } [[p/tsconfig.json]] {} \
                   [[q/b.ts]] export const use = (x: any) => x.~m() [[q/tsconfig.json]] {} \
                   [[r/c.ts]] export const use = (x: any) => x.m() [[r/tsconfig.json]] {}"]);
}

#[test]
fn a_reference_says_its_kind() {
    let kinds = |user: &str| {
        let found = search(&format!("f in export class f {{}} [[b.tsx]] {user}"), false, false).unwrap();
        list(&found["references"], |it| text(&it["kind"]))
    };
    check_table(
        kinds,
        &[
            ("import { f } from './a'; f(); new f(); f?.(); f`a`; <f.x />", "import, call, call, call, call, value"),
            ("import { f as F } from './a'; <F />; use(F)", "import, import, call, value"),
            ("export { f } from './a'", "re_export"),
            ("import { f } from './a'; export { f as g }", "import, re_export, re_export"),
            (
                "import type { f } from './a'; let x: f, y: typeof f.x; class A implements f {}",
                "import, type, type, type",
            ),
            ("import { f } from './a'; x = { f, g: f }", "import, shorthand_property, value"),
            ("import * as a from './a'; a.f(); let x: a.f", "call, type"),
            ("const { f } = require('./a')", "import"),
        ],
    );
    let own = search("f in function f() {} export { f }", false, false).unwrap();
    assert_eq!(own["references"][0]["kind"], "export");
}

#[test]
fn pages_keep_within_the_budget_and_add_up_to_the_whole() {
    let user = |at: usize| {
        format!(
            "[[u/{at}.ts]] import {{ A }} from '../a'; function g(x: any) {{ {} x.m() }} g()",
            "new A().m();\n".repeat(9)
        )
    };
    let fixture = format!("export class A {{ m() {{}} }} [[a.test.ts]] m {}", String::from_iter((0..30).map(user)));
    let ask = |budget, cursor: Option<&str>, path_prefix| {
        let page = PageRequest { budget, cursor };
        let query = ReferenceQuery {
            file_path: "a.ts",
            symbol_name: "A.m",
            recursive: true,
            path_prefix,
            page,
            ..Default::default()
        };
        references(MemoryFiles::new(&fixture), &query).map(to_json)
    };
    let places = |page: &Value| {
        ["references", "possible_references"]
            .map(|it| list(&page[it], |it| format!("{}:{};", it["file_path"], it["line"])).replace(", ", ""))
    };
    let whole = ask(None, None, None).unwrap();
    for budget in [2048, 5000, 32_000] {
        let (mut cursor, mut seen) = (None::<String>, [String::new(), String::new()]);
        while cursor.is_some() || seen[0].is_empty() {
            let page = ask(Some(budget), cursor.as_deref(), None).unwrap();
            let written = page.to_string();
            assert!(written.len() as u64 <= budget, "{} bytes: {written}", written.len());
            assert!(written.starts_with(r#"{"symbol":"A.m","total":270,"possible_total":30,"#), "{written}");
            assert_eq!(page["not_searched"][0]["count"], 1);
            seen.iter_mut().zip(places(&page)).for_each(|(seen, places)| *seen += &places);
            cursor = page["next_cursor"].as_str().map(String::from);
        }
        assert_eq!(seen, places(&whole));
    }
    let narrowed = ask(None, None, Some("u/7.")).unwrap();
    assert_eq!(
        [&narrowed["total"], &narrowed["truncated"]],
        [&Value::from(9), &"290 more are outside path_prefix.".into()]
    );
    let cursor = text(&ask(Some(2048), None, None).unwrap()["next_cursor"]);
    assert_eq!(ask(None, Some(&cursor), Some("u/")).unwrap_err().code, "invalid_cursor");
    assert_eq!(ask(None, None, Some("gone/")).unwrap_err().code, "file_not_found");
}

#[test]
fn deleting_the_references_of_one_page_loses_none_of_the_next() {
    let ask = |calls: usize, cursor: Option<&str>| {
        let fixture =
            format!("export function f() {{}} [[b.ts]] import {{ f }} from './a';\n{}", "f();\n".repeat(calls));
        let page = PageRequest { budget: None, cursor };
        let query = ReferenceQuery { file_path: "a.ts", symbol_name: "f", limit: Some(6), page, ..Default::default() };
        to_json(references(MemoryFiles::new(&fixture), &query).unwrap())
    };
    let cursor = text(&ask(10, None)["next_cursor"]);
    let listed = |calls| ask(calls, Some(&cursor))["references"].as_array().unwrap().len();
    // Unedited, the last five calls are left. With the first five deleted, the import and those five are listed.
    assert_eq!([listed(10), listed(5)], [5, 6]);
}

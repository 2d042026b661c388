use super::*;
use crate::testing::{check_table, probed, relative, with_project};

/// What the name in `probe(...)` stands for: its file, and then the text that declares it. A module is its file alone.
fn entity(fixture: &str) -> String {
    with_project(fixture, |project, module| {
        let Some(entity) = project.entity(probed(module)) else { return "none".into() };
        let file = relative(&entity.module.source.path);
        if entity == entity.module.root() {
            file
        } else {
            format!("{file}: {}", project.declarations(entity)[0].text())
        }
    })
}

#[test]
fn a_name_stands_for_the_declaration_in_its_scope() {
    check_table(
        entity,
        &[
            ("const x = 1; probe(x)", "a.ts: x = 1"),
            ("const x = 1; { const x = 2; probe(x) }", "a.ts: x = 2"),
            ("function f(): 1; function f() {} probe(f)", "a.ts: function f(): 1;"),
            ("namespace N { export const x = 1 } probe(N.x)", "a.ts: x = 1"),
            ("namespace N { const x = 1 } probe(N.x)", "none"),
            ("declare namespace N { const x: 1 } probe(N.x)", "a.ts: x: 1"),
            ("namespace A.B { export const x = 1 } probe(A.B.x)", "a.ts: x = 1"),
            ("namespace N { export const x = 1 } namespace N { probe(x) }", "a.ts: x = 1"),
            ("namespace N { export const x = 1 } import y = N.x; probe(y)", "a.ts: x = 1"),
            ("probe(x)", "none"),
        ],
    );
}

#[test]
fn an_import_leads_through_every_re_export() {
    check_table(
        entity,
        &[
            ("import { x as y } from './b'; probe(y) [[b.ts]] export const x = 1", "b.ts: x = 1"),
            ("import { y } from './b'; probe(y) [[b.ts]] const x = 1; export { x as y }", "b.ts: x = 1"),
            ("import { x } from './b'; probe(x) [[b.ts]] export const { p: x } = o", "b.ts: p: x"),
            ("import y from './b'; probe(y) [[b.ts]] export default class X {}", "b.ts: class X {}"),
            ("import y from './b'; probe(y) [[b.ts]] const x = 1; export default x", "b.ts: x = 1"),
            ("import y from './b'; probe(y) [[b.ts]] export default () => 1", "b.ts: () => 1"),
            ("import * as b from './b'; probe(b) [[b.ts]] export {}", "b.ts"),
            ("import * as b from './b'; probe(b['x']) [[b.ts]] export const x = 1", "b.ts: x = 1"),
            (
                "import { y } from './b'; probe(y) [[b.ts]] export { x as y } from './c' [[c.ts]] export let x",
                "c.ts: x",
            ),
            ("import { c } from './b'; probe(c.x) [[b.ts]] export * as c from './c' [[c.ts]] export let x", "c.ts: x"),
            (
                "import { x } from './b'; probe(x) [[b.ts]] export * from './c' [[c.ts]] export * from './d' \
                 [[d.ts]] export let x",
                "d.ts: x",
            ),
            (
                "import { x } from './b'; probe(x) [[b.ts]] export * from './c'; export let x [[c.ts]] export let x",
                "b.ts: x",
            ),
            (
                "import * as b from './b'; probe(b.default) [[b.ts]] export * from './c' [[c.ts]] export default 1",
                "none",
            ),
            ("import * as b from './b'; probe(b.x) [[b.ts]] export * from './c' [[c.ts]] export * from './b'", "none"),
            ("import * as b from './b'; probe(b.x) [[b.ts]] const x = 1; export {}", "none"),
            ("import * as b from './b'; probe(b.x) [[b.d.ts]] declare const x: 1", "b.d.ts: x: 1"),
            ("import * as b from './b'; probe(b.x) [[b.d.ts]] declare const x: 1; export {}", "none"),
            // An import that leads nowhere stands for itself.
            ("import { x as y } from 'not-installed'; probe(y)", "a.ts: x as y"),
        ],
    );
}

#[test]
fn commonjs_is_followed_too() {
    check_table(
        entity,
        &[
            ("const b = require('./b'); probe(b.x) [[b.js]] exports.x = 1", "b.js: 1"),
            ("const { x: y } = require('./b'); probe(y) [[b.js]] module.exports.x = 1", "b.js: 1"),
            ("const y = require('./b').x; probe(y) [[b.js]] const x = 1; module.exports = { x }", "b.js: x = 1"),
            ("probe(require('./b').x) [[b.js]] exports.x = void 0; exports.x = 2", "b.js: 2"),
            ("const y = require('./b'); probe(y) [[b.js]] class X {} module.exports = X", "b.js: class X {}"),
            ("import y from './b'; probe(y) [[b.js]] class X {} module.exports = X", "b.js: class X {}"),
            ("import y from './b'; probe(y.x) [[b.js]] exports.x = 1", "b.js: 1"),
            ("import y = require('./b'); probe(y) [[b.ts]] class X {} export = X", "b.ts: class X {}"),
            ("import { x } from './b'; probe(x) [[b.ts]] namespace N { export let x } export = N", "b.ts: x"),
        ],
    );
}

#[test]
fn globals_come_from_scripts_and_ambient_blocks() {
    check_table(
        entity,
        &[
            ("probe(x) [[b.ts]] const x = 1", "b.ts: x = 1"),
            ("probe(x) [[b.ts]] const x = 1 // An important export: import it.", "b.ts: x = 1"),
            ("probe(x) [[b.ts]] export const x = 1", "none"),
            ("probe(x) [[b.ts]] export {}; declare global { const x: 1 }", "b.ts: x: 1"),
            ("import { x } from 'm'; probe(x) [[b.d.ts]] declare module 'm' { const x: 1 }", "b.d.ts: x: 1"),
            ("import * as m from 'm'; probe(m.x) [[b.ts]] export {}; declare module 'm' { const x: 1 }", "none"),
        ],
    );
}

#[test]
fn a_search_parses_only_the_files_that_hold_the_whole_word() {
    let files = |name: &str| {
        with_project("run() [[b.ts]] saveAll(); $save(); größe [[c.ts]] this.#save; un_save", |project, _| {
            let found = project.modules_with(name, &mut SearchScope::default()).into_iter();
            Vec::from_iter(found.map(|it| relative(&it.source.path)).filter(|path| path != "a.ts")).join(" ")
        })
    };
    check_table(
        files,
        &[
            ("save", "b.ts c.ts"),
            ("saveAll", "b.ts"),
            ("$save", "b.ts"),
            ("größe", "b.ts"),
            ("un_save", "c.ts"),
            ("sav", ""),
        ],
    );
}

#[test]
fn a_lookup_ends_whatever_its_cycles_depth_or_breadth() {
    /// Counts the levels that the guard allows, with this many lookups under each.
    fn levels(guard: &RecursionGuard, breadth: usize) -> u32 {
        guard.run(|| 1 + (0..breadth).map(|_| levels(guard, breadth)).max().unwrap_or(0))
    }
    let guard = RecursionGuard::default();
    assert_eq!([levels(&guard, 1), levels(&guard, 2), levels(&guard, 1)], [200; 3]);

    // Key 2 is unknown only because it meets key 1 in progress, so that result is not kept. Key 1's is.
    let table = MemoTable::<u8, u8>::default();
    assert_eq!(table.get(&guard, 1, || 1 + table.get(&guard, 2, || table.get(&guard, 1, || 9))), 1);
    assert_eq!([table.get(&guard, 1, || 9), table.get(&guard, 2, || 7)], [1, 7]);
}

use super::*;
use crate::testing::{MemoryFiles, check_table, list, relative, text, to_json};

/// The names in each list of declarations that is not empty. The fixture's first text is `index.ts`.
fn lists(fixture: &str) -> String {
    let found =
        to_json(unused_code(MemoryFiles::new(&format!("[[index.ts]] {fixture}")), &UnusedQuery::default()).unwrap());
    let names = ["unused", "only_tests", "unused_exports", "possibly_used"]
        .map(|it| (it, list(&found[it], |it| text(&it["name"]))));
    Vec::from_iter(names.iter().filter(|(_, names)| !names.is_empty()).map(|(it, names)| format!("{it}: {names}")))
        .join("; ")
}

#[test]
fn what_no_entry_point_reaches_is_unused() {
    check_table(
        lists,
        &[
            ("export function a() { b() } function b() {} function c() { c() }", "unused: c"),
            (
                "export {}; function a() { b() } function b() { a() } class C {} type T = C; const v = 1",
                "unused: a, b, C, T, v",
            ),
            ("import { a } from './b'; a() [[b.ts]] export function a() {} export function b() {}", "unused: b"),
            ("import { a } from './b' [[b.ts]] export function a() {}", "unused: a"),
            ("export * from './b' [[b.ts]] export function a() {} export default function b() {}", "unused: b"),
            ("import { a } from './b'; a [[b.ts]] export * from './c' [[c.ts]] export let a, b", "unused: b"),
            (
                "import './b' [[b.ts]] function a() {} export const b = a(); export default () => 1",
                "unused: b, default",
            ),
            ("import a from './b'; a [[b.ts]] const b = 1; export default { m() { const c = b; c } }", ""),
            ("import * as b from './b'; b.a [[b.ts]] export let a, b", "unused: b"),
            ("import './b' [[b.ts]] export let fmt [[page.marko]] import { fmt } from './b'", "possibly_used: fmt"),
            ("export {} [[b.ts]] export default function a() {} [[c.marko]] import x from './b'", "possibly_used: a"),
            ("export {} [[b.ts]] export default function a() {} [[c.marko]] import x from './d'", "unused: a"),
            ("import * as b from './b'; use(b) [[b.ts]] export let a, b", ""),
            (
                "import { N } from './b'; N.a [[b.ts]] export namespace N { export let a = b } let b; namespace M {}",
                "unused: M",
            ),
            ("export let x: import('./b').A [[b.ts]] export type A = 1; export type B = 2", "unused: B"),
            ("const { a } = await import('./b'); export { a } [[b.ts]] export let a, b", "unused: b"),
            ("import('./b').then(use); export {} [[b.ts]] export let a, b", ""),
            ("import(`./to/${x}.ts`); export {} [[to/b.ts]] export let a [[c.ts]] export let b", "unused: b"),
            (
                "export const all = import.meta.glob('./to/*.{ts,js}') [[to/b.ts]] export let a [[c.ts]] export let b",
                "unused: b",
            ),
            ("new Worker(new URL('./b.ts', import.meta.url)); export {} [[b.ts]] export function a() {}", ""),
            ("const { a } = require('./b'); a() [[b.js]] exports.a = () => 1; exports.b = () => 2", "unused: b"),
            ("require('./b').a() [[b.js]] function a() {} function b() {} module.exports = { a, b }", "unused: b"),
            ("import './b.js' [[b.js]] /** @type {import('./c').T} */ f(); export {} [[c.ts]] export type T = 1", ""),
            (
                "import B from './B.vue'; B [[B.vue]] <script setup>import { a, b } from './c'; const own = a</script>\
                 <template>{{ own }}</template> [[c.ts]] export let a, b",
                "unused: b",
            ),
        ],
    );
}

#[test]
fn what_tests_alone_reach_and_what_cannot_be_decided_are_apart() {
    check_table(
        lists,
        &[
            (
                "export {} [[b.ts]] export function a() { b() } function b() {} [[b.test.ts]] import { a } from './b'; a()",
                "only_tests: a, b",
            ),
            (
                "export {} [[b.ts]] export let a [[tests/help.ts]] import { a } from '../b'; export let c = a, d",
                "only_tests: a",
            ),
            ("import { a } from './b'; a [[b.ts]] export let a = b; export let b", "unused_exports: b"),
            ("import { a } from '@/b'; a [[b.ts]] export let a = c, b; let c", "unused: b; possibly_used: a, c"),
            ("import x from '@/b'; x [[b.ts]] export default function a() {}", "possibly_used: a"),
            (
                r#"import { a } from 'p'; a [[b.ts]] export let a [[package.json]] {"dependencies":{"p":"1"}}"#,
                "unused: a",
            ),
            ("export function a() {\n  b() c\n}\nfunction b() {}\nfunction d() {}\n", "unused: d; possibly_used: b"),
        ],
    );
}

#[test]
fn entry_points_come_from_the_package_its_pages_and_its_framework() {
    let entry_points = |fixture: &str| {
        let given =
            Vec::from_iter(fixture.strip_prefix("given ").and_then(|it| it.split(' ').next()).map(String::from));
        let files = MemoryFiles::new(&fixture[fixture.find("[[").unwrap()..]);
        let found = unused_code(files, &UnusedQuery { entry_points: &given, ..UnusedQuery::default() });
        found.map_or_else(
            |error| error.code.into(),
            |found| list(&to_json(found)["entry_points"], |it| relative(text(it))),
        )
    };
    check_table(
        entry_points,
        &[
            (
                r#"[[package.json]] {"main":"dist/a.js","bin":{"x":"./b.js"}} [[src/a.ts]] [[b.js]] [[c.js]]"#,
                "b.js, src/a.ts",
            ),
            (
                r#"[[package.json]] {"exports":{"./*":"./lib/u/*.js"}} [[src/u/a.ts]] [[src/u/in/b.ts]] [[src/c.ts]]"#,
                "src/u/a.ts, src/u/in/b.ts",
            ),
            (
                r#"[[package.json]] {"main":"x/a.js"} [[tsconfig.json]] {"compilerOptions":{"outDir":"x","rootDir":"y"}} [[y/a.ts]]"#,
                "y/a.ts",
            ),
            (
                r#"[[package.json]] {"scripts":{"x":"tsx tools/a.ts && eslint 'src/*.ts'"}} [[tools/a.ts]] [[src/b.ts]]"#,
                "tools/a.ts",
            ),
            (
                r#"[[index.html]] <script src="/src/a.ts"></script> [[src/a.ts]] [[vite.config.ts]] [[b.ts]]"#,
                "src/a.ts, vite.config.ts",
            ),
            (
                r#"[[package.json]] {"dependencies":{"next":"1"}} [[src/app/x/page.tsx]] [[src/app/x/a.tsx]]"#,
                "src/app/x/page.tsx",
            ),
            ("[[p/package.json]] {} [[p/src/index.ts]] [[p/src/in/index.ts]]", "p/src/index.ts"),
            ("given jobs/*.ts [[jobs/a.ts]] [[b.ts]]", "jobs/a.ts"),
            ("given /ws/jobs [[jobs/in/a.ts]] [[b.ts]]", "jobs/in/a.ts"),
            ("given gone.ts [[index.ts]]", "file_not_found"),
            ("[[a.ts]] [[vite.config.ts]]", "no_entry_points"),
        ],
    );
}

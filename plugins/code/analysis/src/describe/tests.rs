use serde_json::Value;

use super::*;
use crate::testing::{MemoryFiles, check_table, first_file, list, relative, text, to_json};

fn outline_of(fixture: &str) -> Value {
    to_json(outline(MemoryFiles::new(fixture), first_file(fixture)).unwrap())
}

/// The type of the file's last symbol, which for a function is its return type. `?` marks an unresolved one.
fn last_type(fixture: &str) -> String {
    let outline = outline_of(fixture);
    let symbol = outline["symbols"].as_array().unwrap().last().unwrap();
    text(&symbol["type"]) + if symbol["unresolved"] == true { "?" } else { "" }
}

/// Those of `flags` that are true of `item`, each followed by a space.
fn flags(item: &Value, flags: &[&str]) -> String {
    flags.iter().filter(|&&flag| item[flag] == true).map(|flag| format!("{flag} ")).collect()
}

#[test]
fn a_variable_has_its_written_type_or_a_simple_inferred_one() {
    check_table(
        last_type,
        &[
            ("let x: Alias<A> | null", "Alias<A> | null"),
            ("const x = 'a'", "\"a\""),
            ("let x = 'a'", "string"),
            ("const x = -1", "-1"),
            ("let x = -1n", "bigint"),
            ("let x = 'a' as const", "\"a\""),
            ("const x = y as A", "A"),
            ("const x = y + 'a'", "string"),
            ("const x = y + 1", "unknown?"),
            ("const x = y * 2", "number"),
            ("const x = y < 2", "boolean"),
            ("const x = y ? null : 'a'", "\"a\" | null"),
            ("const x = y ? true : false", "boolean"),
            ("const x = [1, 'a', 2]", "(number | string)[]"),
            ("const x = []", "unknown?"),
            ("const x = { a: 1, b: y }", "{ a: number; b: unknown; }?"),
            ("const x = { ...y }", "unknown?"),
            ("const x = <T>(a: T, b = 1, ...c: T[]) => a", "<T>(a: T, b?: number, ...c: T[]) => T"),
            ("const x = new Date()", "Date"),
            ("const x = new Map<string, A>()", "Map<string, A>"),
            ("const x = new Map()", "Map<unknown, unknown>?"),
            ("class A<T> {} const x = new A()", "A<unknown>?"),
            ("declare function f(): Promise<A>; const x = await f()", "A"),
            ("declare function f<T>(a: T): T; const x = f(1)", "unknown?"),
            ("declare function f(): A; declare function f(a): B; const x = f()", "unknown?"),
            ("declare function f(a): a is A; const x = f(1)", "boolean"),
            ("import { y } from './b'; const x = y [[b.ts]] export let y: A", "A"),
            ("const { x } = { x: 1 }", "unknown?"),
            ("const y = x, x = y", "unknown?"),
            ("[[a.tsx]] const x = <div />", "JSX.Element"),
        ],
    );
}

#[test]
fn a_function_has_its_written_return_type_or_that_of_its_returns() {
    check_table(
        last_type,
        &[
            ("function f(): A { return 1 }", "A"),
            ("function f() { return }", "void"),
            ("function f() { const g = () => { return 1 } }", "void"),
            ("function f() { return 1 }", "number"),
            ("async function f() {}", "Promise<void>"),
            ("async function f(a: Promise<A>) { return a }", "Promise<A>"),
            ("function f() { if (a) return 'a'; return 'b' }", "\"a\" | \"b\""),
            ("function f() { if (a) return 1 }", "1 | undefined"),
            ("function f() { if (a) return 1; else throw e }", "number"),
            ("function f() { try { return 1 } catch {} }", "1 | undefined"),
            ("function f() { while (true) { if (a) return 1 } }", "number"),
            ("function f(a: A | B) { return a }", "A | B"),
            ("function f(a: A | B) { if (isA(a)) return a; throw e }", "unknown?"),
            ("function f(a) { return g(a) }", "unknown?"),
            ("function* f() {}", "unknown?"),
            ("declare function f()", "any"),
        ],
    );
}

#[test]
fn known_faults_of_inference() {
    check_table(
        last_type,
        &[
            // The compiler adds `undefined`: no case may match.
            ("function f(a: number) { switch (a) { case 1: return 1 } }", "number"),
            // The compiler adds `undefined`: `break` leaves the loop.
            ("function f() { while (true) { if (a) break; return 1 } }", "number"),
        ],
    );
}

#[test]
fn the_outline_lists_top_level_symbols_with_their_lines() {
    let symbols = |source: &str| {
        list(&outline_of(source)["symbols"], |it| format!("{} {}:{}", text(&it["kind"]), text(&it["name"]), it["line"]))
    };
    check_table(
        symbols,
        &[
            ("interface I {}\ntype T = 1\nenum E {}", "interface I:1, type T:2, enum E:3"),
            ("namespace N { let inner }\ndeclare module 'm' {}", "namespace N:1, namespace 'm':2"),
            ("let a,\n  { b,\n  c: [d] } = o", "variable a:1, variable b:2, variable d:3"),
            ("function f(): 1\nfunction f() {}", "function f:2"),
            ("/** Docs. */\n@sealed\nexport class A {}", "class A:2"),
            ("export default class {}", "class <anonymous>:1"),
            ("import a from 'a'; run()", ""),
        ],
    );
}

#[test]
fn the_outline_lists_imports() {
    let imports = |source: &str| {
        list(&outline_of(source)["imports"], |it| format!("{}({})", text(&it["source"]), list(&it["imported"], text)))
    };
    check_table(
        imports,
        &[
            ("import 'm'", "m()"),
            ("import d, { a as b, type T } from 'm'", "m(a, T, d)"),
            ("import * as all from 'm'", "m(all)"),
            ("import m = require('m')", "m(m)"),
            ("const { a, b } = require('m')", "m(a, b)"),
            ("const m = import('m'); import x = N.x", ""),
        ],
    );
}

#[test]
fn the_outline_lists_exports() {
    let exports = |source: &str| {
        list(&outline_of(source)["exports"], |it| {
            let part = |word, field| it.get(field).map_or(String::new(), |value| format!(" {word} {}", text(value)));
            let (kind, name) = (text(&it["kind"]), text(&it["name"]));
            format!("{}{kind} {name}{}{}", flags(it, &["isDefault"]), part("as", "alias"), part("from", "source"))
        })
    };
    check_table(
        exports,
        &[
            ("export let a, b; let c", "variable a, variable b"),
            ("export function f(): 1; export function f() {}", "function f"),
            ("let a; export { a, a as b, a as default }", "export a, export a as b, isDefault export a as default"),
            ("export { a as b } from 'm'", "export a as b from m"),
            ("export * from 'm'; export * as n from 'n'", "export * from m, export n from n"),
            ("export default class A {}", "isDefault class A"),
            ("export default a", "isDefault export a"),
            ("export default 1", "isDefault export default"),
            ("export = a", "isDefault export a"),
            ("exports.a = 1; module.exports.b = 2; other.c = 3", "export a, export b"),
            ("module.exports = { a, b() {} }", "export a, export b"),
        ],
    );
}

#[test]
fn a_definition_shows_members_or_a_signature() {
    // Describes `X`: its kind and file, and then each part that it has.
    let describe = |fixture: &str| {
        let Some(found) = definition(MemoryFiles::new(fixture), first_file(fixture), "X").unwrap().map(to_json) else {
            return "none".into();
        };
        let typed = |it: &Value| {
            let flags = flags(it, &["isStatic", "isReadonly", "optional", "rest"]);
            format!("{flags}{}: {}", text(&it["name"]), text(it.get("type").unwrap_or(&it["returnType"])))
        };
        let mut parts = vec![format!("{} in {}", text(&found["type"]), relative(text(&found["file_path"])))];
        for field in ["constructorParams", "properties", "accessors", "methods", "parameters"] {
            parts.extend(found[field].get(0).map(|_| format!("{field} {}", list(&found[field], typed))));
        }
        parts.extend(found.get("returnType").map(|it| format!("= {}", text(it))));
        parts.extend(found["overloads"].as_array().map(|all| format!("{} overloads", all.len())));
        parts.join("; ")
    };
    check_table(
        describe,
        &[
            (
                "class X { static readonly a = 1; b?: A }",
                "class in a.ts; properties isStatic isReadonly a: 1, optional b: A",
            ),
            (
                "class X { constructor(a: A) {} m() { return this } }",
                "class in a.ts; constructorParams a: A; methods m: this",
            ),
            ("class X { get a(): A {} get b(): B {} set b(v) {} }", "class in a.ts; accessors isReadonly a: A, b: B"),
            ("interface X { a: A } interface X { m(): B }", "interface in a.ts; properties a: A; methods m: B"),
            ("type X<T> = T | null", "type in a.ts; = T | null"),
            (
                "enum X { A = 5, B, C = 'c' }",
                "enum in a.ts; properties isStatic isReadonly A: 5, isStatic isReadonly B: 6, \
                 isStatic isReadonly C: 'c'",
            ),
            (
                "function X(a, b = 1, ...c) {}",
                "function in a.ts; parameters a: any, optional b: number, rest c: any[]; = void",
            ),
            ("[[a.js]] function X(a) {}", "function in a.js; parameters a: unknown; = void"),
            ("function X(): A; function X(): B; function X(): C {}", "function in a.ts; = C; 2 overloads"),
            ("const X: (a: A) => B = make()", "function in a.ts; parameters a: A; = B"),
            ("function X() {} interface X {}", "interface in a.ts"),
            ("export { Y as X } from './b' [[b.ts]] export class Y {}", "class in b.ts"),
            ("const X = 1", "none"),
            ("class Y {}", "none"),
        ],
    );
}

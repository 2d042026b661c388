use serde_json::Value;

use super::*;
use crate::testing::{MemoryFiles, check_table, first_file, list, relative, text, to_json};

fn plan(fixture: &str) -> Value {
    to_json(test_plan(MemoryFiles::new(fixture), first_file(fixture), None))
}

/// One field of the plan for the fixture's first function.
fn first_strategy(fixture: &str, field: &str) -> Value {
    plan(fixture)["strategies"][0][field].take()
}

#[test]
fn top_level_functions_and_methods_get_a_strategy() {
    let functions = |source: &str| {
        list(&plan(source)["strategies"], |it| {
            let class = it.get("class_name").map_or(String::new(), |name| text(name) + ".");
            let role = role(it["is_custom_hook"] == true, it["is_component"] == true);
            format!("{role} {class}{}", text(&it["function_name"]))
        })
    };
    check_table(
        functions,
        &[
            ("function f() { function inner() {} } const g = () => {}, n = 1", "function f, function g"),
            ("function f(): void; function f() {}", "function f"),
            ("export default function () {}", "function default"),
            ("class A { constructor() {} m() {} get p() {} private n() {} }", "function A.m, function A.n"),
            ("function useThing() {} function use3d() {}", "hook useThing, hook use3d"),
            ("function userName() {} function use() {}", "function userName, function use"),
            ("const Button = () => {}", "component Button"),
            ("class A { useThing() {} Render() {} }", "function A.useThing, function A.Render"),
            ("interface I { m(): void }", ""),
        ],
    );
}

#[test]
fn complexity_and_the_number_of_cases_count_branches() {
    let counts = |body: &str| {
        let field = |name| first_strategy(&format!("function f() {{ {body} }}"), name);
        format!("complexity {}, cases {}", field("complexity"), field("suggested_test_case_count"))
    };
    check_table(
        counts,
        &[
            ("", "complexity 1, cases 1"),
            ("if (a) {} else if (b) {} else {}", "complexity 3, cases 3"),
            ("a ? b : c", "complexity 2, cases 2"),
            ("switch (a) { case 1: case 2: default: }", "complexity 3, cases 3"),
            ("(a && b || c) ?? d", "complexity 4, cases 1"),
            ("for (;;) {} for (a of b) {} while (a) {} do {} while (a)", "complexity 5, cases 2"),
            ("try {} catch {} finally {}", "complexity 2, cases 2"),
            ("a?.b; a ||= b", "complexity 1, cases 1"),
            ("list.map(x => x ? 1 : 2)", "complexity 2, cases 2"),
        ],
    );
}

#[test]
fn mocks_are_the_imported_values_that_a_function_uses() {
    let imports = "import a, { b, T } from 'm'; import * as ns from 'n'; const { r } = require('o'); const own = 1;";
    check_table(
        |function| list(&first_strategy(&format!("{imports} {function}"), "suggested_mocks"), text),
        &[
            ("function f() { b(); a(); b() }", "b, a"),
            ("function f() { ns.x(r) }", "ns, r"),
            ("function f(x: T): typeof a { return own }", ""),
            ("function f(a) { a(); o.b() }", ""),
        ],
    );
}

#[test]
fn the_nearest_test_file_is_found() {
    let test_file = |fixture: &str| {
        let plan = plan(fixture);
        let path = relative(text(&plan["expected_test_file_path"]));
        if plan["test_file_exists"] == true { path } else { format!("missing {path}") }
    };
    check_table(
        test_file,
        &[
            ("[[src/a.tsx]]", "missing src/__tests__/a.test.tsx"),
            ("[[src/a.ts]] [[src/a.spec.ts]] [[src/a.test.ts]]", "src/a.test.ts"),
            ("[[src/a.ts]] [[src/a.spec.ts]] [[src/__tests__/a.test.ts]]", "src/a.spec.ts"),
            ("[[src/a.ts]] [[src/__tests__/a.test.ts]] [[tests/a.test.ts]]", "src/__tests__/a.test.ts"),
            ("[[src/a.ts]] [[test/unit/a.spec.ts]]", "test/unit/a.spec.ts"),
            ("[[src/y/a.ts]] [[tests/x/a.test.ts]] [[tests/y/a.test.ts]] [[tests/z/a.test.ts]]", "tests/y/a.test.ts"),
            ("[[p/src/a.ts]] [[p/package.json]] [[p/tests/a.test.ts]] [[tests/a.test.ts]]", "p/tests/a.test.ts"),
            ("[[p/src/a.ts]] [[p/package.json]] [[tests/a.test.ts]]", "tests/a.test.ts"),
            ("[[src/y/index.ts]] [[tests/x/index.test.ts]]", "missing src/y/__tests__/index.test.ts"),
            ("[[src/y/a.ts]] [[src/x/a.ts]] [[tests/x/a.test.ts]]", "missing src/y/__tests__/a.test.ts"),
            ("[[src/y/a.ts]] [[src/a.ts]] [[tests/a.test.ts]] import '../src/a'", "missing src/y/__tests__/a.test.ts"),
            ("[[src/y/index.ts]] [[tests/x/index.test.ts]] import '../../src/y'", "tests/x/index.test.ts"),
            ("[[src/index.ts]] [[src/y/index.ts]] [[tests/index.test.ts]]", "tests/index.test.ts"),
            ("[[a.ts]] [[tests/data.test.ts]] [[other/a.test.ts]]", "missing __tests__/a.test.ts"),
        ],
    );
}

#[test]
fn a_function_is_tested_when_a_title_names_it() {
    let title = |tests: &str| {
        text(&first_strategy(&format!("function parseDate() {{}} [[a.test.ts]] {tests}"), "existing_test_function"))
    };
    check_table(
        title,
        &[
            ("it('other'); it('PARSEDATE works')", "PARSEDATE works"),
            ("describe('can parse dates')", "can parse dates"),
            ("test(`parseDate ${x}`)", "parseDate ${x}"),
            ("describe(parseDate.name)", "parseDate"),
            ("it.concurrent.each([1])('parseDate %s')", "parseDate %s"),
            ("it('reparseDate'); it('parseDateTime'); it('sparse date')", "null"),
            ("it.skip('parseDate'); xit('parseDate'); it.skip.each([1])('parseDate %s')", "null"),
            ("describe.skip('all', () => it('parseDate'))", "null"),
            ("describe('parseDate', () => it.skip('works'))", "null"),
            ("describe('parseDate', () => { it.skip('a'); it('b') })", "parseDate"),
            ("test.each`a`('parseDate')", "parseDate"),
            ("it.todo('parseDate')", "null"),
            ("// it('parseDate')", "null"),
            ("log('parseDate'); it('works', () => parseDate())", "null"),
        ],
    );
}

#[test]
fn the_nearest_package_gives_the_framework() {
    check_table(
        |files| text(&first_strategy(&format!("[[p/a.ts]] function f() {{}} {files}"), "recommended_framework")),
        &[
            ("", "jest"),
            (r#"[[package.json]] {"devDependencies":{"vitest":"1"}}"#, "vitest"),
            (r#"[[p/package.json]] {"dependencies":{"vitest":"1"}}"#, "vitest"),
            (r#"[[p/package.json]] {} [[package.json]] {"devDependencies":{"vitest":"1"}}"#, "jest"),
            ("[[package.json]] { broken", "jest"),
        ],
    );
}

#[test]
fn the_recommendation_sums_up_the_strategies() {
    let branchy = |count| format!("function f() {{ {} }} [[a.test.ts]] it('f')", "if (a) {}".repeat(count));
    check_table(
        |fixture| text(&plan(fixture)["overall_recommendation"]),
        &[
            ("const a = 1", "The file has no functions to test."),
            (&branchy(HIGH_COMPLEXITY - 1), "Every function has a test."),
            (&branchy(HIGH_COMPLEXITY), "1 function(s) have high complexity: f."),
            ("function f() {} function g() {} [[a.test.ts]] it('f')", "1/2 function(s) are missing unit tests."),
            (
                "function A() {} function useB() {}",
                "1/1 custom hook(s) are missing unit tests. 1/1 component(s) are missing unit tests.",
            ),
            (
                "import x from 'x'; function f() { x() } [[a.test.ts]] it('f')",
                "1 function(s) need mocks for their dependencies.",
            ),
        ],
    );
}

use super::*;

fn read(exit_code: i32, text: &str) -> StepFindings {
    StepFindings::read(&Output { exit_code, stdout: text.into(), stderr: String::new(), truncated: false })
}

/// A failed run, as Jest 29 prints it.
const JEST: &str = r#"FAIL ./sum.test.js (5.1 s)
  ● Console

    console.warn
      warning: logged on purpose

      at Object.warn (sum.test.js:2:82)

  sum
    ✓ handles error (38 ms)
    ✕ adds (4 ms)

  ● sum › adds

    expect(received).toBe(expected) // Object.is equality

    Expected: 3
    Received: 2

    > 3 |   it("adds", () => { expect(1 + 1).toBe(3); });
        |                                    ^

      at Object.toBe (sum.test.js:3:36)

FAIL ./broken.test.js
  ● Test suite failed to run

    Cannot find module './gone' from 'broken.test.js'

      at Resolver._throwModNotFoundError (node_modules/jest-resolve/build/resolver.js:427:11)
      at Object.<anonymous> (broken.test.js:1:18)

Tests:       1 failed, 1 passed, 2 total
"#;

#[test]
fn each_jest_failure_is_one_entry_whatever_the_line_ends_colours_and_repeats() {
    let expected = [
        "FAIL ./sum.test.js > sum › adds: expect(received).toBe(expected) // Object.is equality, Expected: 3, \
         Received: 2 (sum.test.js:3:36)",
        "FAIL ./broken.test.js > Test suite failed to run: Cannot find module './gone' from 'broken.test.js' \
         (broken.test.js:1:18)",
    ];
    let coloured = JEST.replace("FAIL", "\x1b[1m\x1b[31m FAIL \x1b[39m\x1b[22m");
    for text in [JEST.into(), JEST.replace('\n', "\r\n"), coloured, JEST.repeat(2)] {
        let findings = read(1, &text);
        assert_eq!(findings.errors, expected);
        assert_eq!(findings.warnings, [""; 0]);
    }
}

#[test]
fn one_line_formats_are_told_apart() {
    let errors = [
        "src/a b.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "src/a.ts:1:7 - error TS2322: Type 'string' is not assignable to type 'number'.",
        "web:typecheck: src/a.ts(1,7): error TS2304: Cannot find name 'x'.",
        "error TS5058: The specified path does not exist: 'gone'.",
        "/app/a.js:1:7: 'x' is not defined. [Error/no-undef]",
        "/app/a.js: line 1, col 7, Error - 'x' is not defined. (no-undef)",
        "/app/a.ts:1:7: ERROR: Expected \";\" but found \"x\"",
    ];
    let warnings = [
        "/app/a.js:1:7: Unexpected console statement. [Warning/no-console]",
        "(node:12) [DEP0040] DeprecationWarning: The `punycode` module is deprecated.",
        "(!) Some chunks are larger than 500 kB after minification.",
    ];
    let noise = [
        "Found 0 errors.",
        "npm warn config production Use `--omit=dev` instead.",
        "✖ 1 problem (0 errors, 1 warning)",
        " ✓ src/error.test.ts > handles error TS2322: wrong type 1ms",
        "    ✓ warning: is shown",
        "dist/error.js  1.2 kB",
        "stderr | a.test.ts > logs\nerror TS1: printed by a test",
    ];
    let findings = read(1, &[&errors[..], &warnings, &noise].concat().join("\n\n"));
    assert_eq!(findings.errors, errors);
    assert_eq!(findings.warnings, warnings);
}

#[test]
fn a_flood_is_cut_and_counted() {
    let flood = String::from_iter((0..500).map(|line| format!("a.ts({line},1): error TS1: {}\n", "é".repeat(1_100))));
    let errors = read(2, &flood).errors;
    assert_eq!((errors.len(), errors[0].chars().count()), (201, 1_000));
    assert_eq!(errors[200], "... and 300 more.");
}

#[test]
fn any_cut_of_a_failed_output_still_gives_an_error() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let text = String::from_iter(JEST.chars().skip(random.usize(..JEST.len())).take(random.usize(..400)));
        assert!(!read(1, &text).errors.is_empty(), "{text}");
    }
}

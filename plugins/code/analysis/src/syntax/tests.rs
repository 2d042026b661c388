use std::path::Path;

use oxc_allocator::Allocator;
use oxc_span::SourceType;

use super::comments::CertainComments;
use super::tokens::{TokenKind, Tokens};
use super::{Node, SourceFile, nesting, outside_comments, recovery};
use crate::testing::{MemoryFiles, check_table, list, text, to_json, with_project};

#[test]
fn tokens_hide_the_brackets_in_comments_strings_and_patterns() {
    // Tokens are separated by spaces, and a literal is shown in `«»`.
    let tokens = |source: &str| {
        let shown = Tokens::new(source).map(|token| match (token.kind, String::from_utf8_lossy(token.text)) {
            (TokenKind::Literal, text) => format!("«{text}»"),
            (_, text) => text.into_owned(),
        });
        Vec::from_iter(shown).join(" ")
    };
    check_table(
        tokens,
        &[
            ("f($a_1, größe)", "f ( $a_1 , größe )"),
            ("a // (\nb /* { */ c", "a b c"),
            ("a /* never closed (", "a"),
            (r#"'(' "\"[""#, r#"«'('» «"\"["»"#),
            ("it's (\n)", "it ' s ( )"),
            ("a / b / c", "a / b / c"),
            ("f() / 2 / 3", "f ( ) / 2 / 3"),
            ("x = /[/(]/g", "x = «/[/(]/» g"),
            ("return /(/", "return «/(/»"),
            ("<a/></b>", "< a / > < / b >"),
            ("`a${ {b} }c`", "`a${ { b } } «c`»"),
            ("`${`(`}`", "`${ «`(`» } «`»"),
            (r"`\${(`", r"«`\${(`»"),
            ("`never closed (", "«`never closed (»"),
        ],
    );
}

#[test]
fn a_comment_is_left_out_only_where_that_is_certain() {
    // A comment is shown as `§`. A text that starts with `jsx` may hold tags.
    check_table(
        |source| Vec::from_iter(outside_comments(source, source.starts_with("jsx"))).join("§"),
        &[
            ("a /* b */ c // d\r\ne", "a § c §\r\ne"),
            ("/*/ a */ b /**/ c // d\u{2028}e", "§ b § c §\u{2028}e"),
            (r#"'/*' + "\"//" /* a */"#, r#"'/*' + "\"//" §"#),
            ("`/* ${{ a: `//` /* b */ }} //` // c", "`/* ${{ a: `//` § }} //` §"),
            ("a / 2 // b\n/* c */", "a / 2 // b\n§"),
            ("/[/*]/.test(a) /* b */\n// c", "/[/*]/.test(a) /* b */\n// c"),
            ("/`/.test(a)\n`// ${b}`", "/`/.test(a)\n`// ${b}`"),
            ("f<T>(/* a */)", "f<T>(§)"),
            ("jsx /* a */ = <p>/* {b} */</p>", "jsx § = <p>/* {b} */</p>"),
            ("#!/bin/env node\n// a", "#!/bin/env node\n§"),
            ("it's\n/* a */", "it's\n/* a */"),
            ("/* never closed", "/* never closed"),
        ],
    );
}

#[test]
fn the_parser_agrees_with_every_certain_comment() {
    const PIECES: [&str; 28] = [
        "a", "a", "a", ";", " ", "\n", "\n", "\u{2028}", "/", "/", "*", "/*", "*/", "/*a*/", "//", "'", "\"", "`", "`",
        "${", "{", "}", "\\", "/[", "]/", "<p>", "</p>", "<!--",
    ];
    let (mut random, mut allocator, mut agreed) = (fastrand::Rng::with_seed(7), Allocator::new(), 0);
    for round in 0..60_000 {
        let source = String::from_iter((0..random.usize(2..12)).map(|_| PIECES[random.usize(..PIECES.len())]));
        let dialect = [SourceType::ts(), SourceType::tsx(), SourceType::cjs()][round % 3];
        allocator.reset();
        let parsed = recovery::parse(&allocator, &source, dialect);
        if parsed.panicked || parsed.diagnostics.errors().next().is_some() {
            continue;
        }
        for comment in CertainComments::new(&source, dialect.is_jsx()) {
            let mut spans = parsed.program.comments.iter().map(|it| it.span.start as usize..it.span.end as usize);
            assert!(spans.any(|span| span == comment), "{source:?} has no comment at {comment:?}");
            agreed += 1;
        }
    }
    assert!(agreed > 1000, "only {agreed} comments were compared");
}

#[test]
fn deep_code_is_refused_and_long_flat_code_is_not() {
    // An input is `COUNT×TEXT`, which stands for the text repeated.
    let depth = |input: &str| {
        let (count, text) = input.split_once('×').unwrap();
        let is_deep = nesting::find_too_deep(&text.repeat(count.parse().unwrap()), true).is_some();
        if is_deep { "too deep" } else { "fine" }.to_owned()
    };
    check_table(
        depth,
        &[
            ("400×[", "fine"),
            ("401×[", "too deep"),
            ("401×{", "too deep"),
            ("401×`${", "too deep"),
            ("1000×a + ", "fine"),
            ("4001×a + ", "too deep"),
            ("2001×a.b().", "too deep"),
            ("1000×a ? b : ", "too deep"),
            ("1400×!", "too deep"),
            ("1400×new ", "too deep"),
            ("1400×a => ", "too deep"),
            ("1400×if (a) b; else ", "too deep"),
            ("1400×if (a)\n", "too deep"),
            ("1400×A<B, ", "too deep"),
            ("1400×<a>text; ", "too deep"),
            ("1400×<a>text</a>", "fine"),
            ("1400×<a/>", "fine"),
            ("1400×a = b + c;", "fine"),
            ("1400×a = b + c\n", "fine"),
            ("1400×if (a) { b }\n", "fine"),
            ("1400×case 1: ", "fine"),
            ("1400×a: -1, ", "fine"),
            ("4001×'a' | ", "fine"),
            ("401×'[' /* [ */", "fine"),
        ],
    );
}

#[test]
fn a_syntax_error_costs_as_little_of_the_file_as_it_can() {
    // The symbols that are left, a class's methods in brackets, and then the line of each error.
    let survivors = |source: &str| {
        let outline = to_json(crate::outline(MemoryFiles::new(source), "a.ts").unwrap());
        let symbols = list(&outline["symbols"], |symbol| match list(&symbol["methods"], |it| text(&it["name"])) {
            methods if methods.is_empty() => format!("{}:{}", text(&symbol["name"]), symbol["line"]),
            methods => format!("{}:{}({methods})", text(&symbol["name"]), symbol["line"]),
        });
        format!("{symbols}; errors: {}", list(&outline["diagnostics"], |it| text(&it["line"])))
    };
    check_table(
        survivors,
        &[
            ("const a = 1\nreturn", "a:1; errors: "),
            ("const a = 1\nconst b = = 2\nconst c = 3\n", "a:1, c:3; errors: 2"),
            ("const a = 1; const b = = 2; const c = 3", "a:1, c:1; errors: 1"),
            ("const a = 'ü€\nconst b = 2\n", "b:2; errors: 1"),
            ("function f() {\n  a b\n}\nconst c = 3\n", "f:1, c:4; errors: 2"),
            ("function f() {\n  g()\n\nconst c = 3\n", "f:1, c:4; errors: 2"),
            ("function f() {\n  g(\n}\nconst c = 3\n", "f:1, c:4; errors: 3"),
            ("function f() {\n  a b\n  ok()\n  ok()\n  c d\n}\n", "f:1; errors: 2, 5"),
            ("class A {\n  m() {\n    a b\n  }\n  n() {}\n}\n", "A:1(m, n); errors: 3"),
            // The parser notices the open `(` only at `n`.
            ("class A {\n  m( {\n    a\n  }\n  n() {}\n}\n", "A:1(n); errors: 5"),
            ("const a = = 1\n@sealed\nclass B {}\n", "B:2; errors: 1"),
            ("\n  const a = = 1\n  const b = 2\n", "b:3; errors: 2"),
            ("}}}", "; errors: 1"),
        ],
    );
}

#[test]
fn positions_are_counted_as_an_editor_does() {
    // `|` marks the offset.
    let position = |marked: &str| {
        let offset = marked.find('|').unwrap() as u32;
        let source = SourceFile::new("a.ts".into(), marked.replace('|', ""), SourceType::ts());
        format!("{}:{} {}", source.line(offset), source.column(offset), source.snippet(offset))
    };
    let (long, half) = ("a".repeat(300), "a".repeat(100));
    check_table(
        position,
        &[
            ("|", "1:1 "),
            ("a\n  b |c  \nd", "2:5 b c"),
            ("a\r\n|b", "2:1 b"),
            ("a\r|b", "2:1 b"),
            ("a\u{2028}|b", "2:1 b"),
            ("é|b", "1:2 éb"),
            ("😀|b", "1:3 😀b"),
            (&format!("{long}|X{long}"), &format!("1:301 {half}X{}", &half[1..])),
            (&format!("{long}|X"), &format!("1:301 {half}{}X", &half[1..])),
        ],
    );
}

#[test]
fn the_extension_gives_the_dialect() {
    let dialect = |path: &str| match SourceFile::dialect(Path::new(path)) {
        None => "none".into(),
        Some(it) if it.is_typescript_definition() => "declarations".into(),
        Some(it) => format!("{}{}", if it.is_typescript() { "ts" } else { "js" }, if it.is_jsx() { "x" } else { "" }),
    };
    check_table(
        dialect,
        &[
            ("a.ts", "ts"),
            ("a.mts", "ts"),
            ("a.tsx", "tsx"),
            ("a.d.ts", "declarations"),
            ("a.js", "jsx"),
            ("a.cjs", "jsx"),
            ("a.json", "none"),
            ("ts", "none"),
        ],
    );
}

#[test]
fn every_form_of_member_has_a_name() {
    let names = |source: &str| {
        with_project(source, |_, module| {
            let members = module.root().descendants().flat_map(Node::members);
            Vec::from_iter(members.map(|member| member.member_name().unwrap_or("?"))).join(" ")
        })
    };
    check_table(
        names,
        &[
            ("class A { a = 1; #b() {} get c() { return 1 } accessor d; static {} }", "a #b c d ?"),
            ("class A { constructor(private a, b, readonly c) {} }", "new() a c"),
            ("class A { 'a-b'() {} ['c']() {} 1() {} [Symbol.iterator]() {} }", "a-b c 1 [Symbol.iterator]"),
            ("interface A { (): void; new (): A; [key: string]: 1; a(): void }", "() new() [] a"),
            ("x = { a, b: 1, c() {}, [d]: 1, ...e }", "a b c [d] ?"),
        ],
    );
}

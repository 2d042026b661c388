use super::*;
use crate::testing::{check_table, probed, with_project};

/// Declarations that every case may use.
const PRELUDE: &str = "
    class A { kind = 'a' as const; a() {} }
    class B { kind = 'b' as const; b() {} }
    class Sub extends A { sub() {} }
    class Box<T> { constructor(public value: T) {} self() { return this } }
    declare const a: A, b: B, all: A[], either: A | B, flag: boolean, anything: any;
";

/// The type of the expression in `probe(...)`, written much as TypeScript would.
fn type_of(source: &str) -> String {
    with_project(&format!("{PRELUDE}{source}"), |project, module| show(Checker::new(project).type_of(probed(module))))
}

fn show(ty: Type) -> String {
    let all = |types: &[Type], separator| Vec::from_iter(types.iter().map(|&ty| show(ty))).join(separator);
    match ty {
        Type::Unknown => "unknown".into(),
        Type::Nothing => "nothing".into(),
        Type::String => "string".into(),
        Type::Number => "number".into(),
        Type::Boolean => "boolean".into(),
        Type::External(name) => format!("external {name}"),
        Type::Literal(text) => format!("'{text}'"),
        Type::Parameter(node) => node.binding().map_or(node.text().into(), |name| format!("this {}", name.text())),
        Type::Instance(owner, []) => owner.text().into(),
        Type::Instance(owner, arguments) => format!("{}<{}>", owner.text(), all(arguments, ", ")),
        Type::Value(entity) => format!("typeof {}", entity.text()),
        Type::Anonymous(node, _) => node.text().into(),
        Type::Tuple(elements) => format!("[{}]", all(elements, ", ")),
        Type::Union(parts) => all(parts, " | "),
        Type::Intersection(parts) => all(parts, " & "),
    }
}

#[test]
fn expressions() {
    check_table(
        type_of,
        &[
            ("probe('x')", "'x'"),
            ("probe(`x`)", "string"),
            ("probe(2 * 3)", "number"),
            ("probe(a === b)", "boolean"),
            ("probe(null)", "nothing"),
            ("probe(document)", "external document"),
            ("probe(anything.x)", "unknown"),
            ("probe(A)", "typeof A"),
            ("probe(new A())", "A"),
            ("probe(A.prototype)", "A"),
            ("probe(anything as B)", "B"),
            ("probe((a satisfies object)!)", "A"),
            ("probe((a, b))", "B"),
            ("probe(flag ? a : b)", "A | B"),
            ("probe(flag ? new Sub() : a)", "A"),
            ("probe(flag ? a : null)", "A"),
            ("probe(a && b)", "B"),
            ("probe(a ?? b)", "A | B"),
            ("probe([a, b])", "[A, B]"),
            ("probe([...all, b])", "Array<A | B>"),
            ("probe({ x: a }.x)", "A"),
            ("probe({ ...{ x: a }, ...{ x: b } }.x)", "B"),
            ("probe({ x: a, ...{ x: b } }.x)", "B"),
            ("probe({ ...{ x: b }, x: a }.x)", "A"),
            ("probe(all[0])", "A"),
            ("probe([a, b][1])", "B"),
        ],
    );
}

#[test]
fn variables_and_members() {
    check_table(
        type_of,
        &[
            ("const x: A = new Sub(); probe(x)", "A"),
            ("let x; x = a; if (flag) x = b; probe(x)", "A | B"),
            ("let x; x = a; x = b; probe(x)", "B"),
            ("const x = []; x.push(a); probe(x)", "Array<A>"),
            ("const { p: { q } } = { p: { q: a } }; probe(q)", "A"),
            ("const [, x] = [a, b]; probe(x)", "B"),
            ("const { x = a } = anything; probe(x)", "A"),
            ("for (const x of all) probe(x)", "A"),
            ("for (const x in all) probe(x)", "string"),
            ("for (const [, x] of new Map<string, B>()) probe(x)", "B"),
            ("class C { get x() { return a } } probe(new C().x)", "A"),
            ("class C { x; constructor() { this.x = a } } probe(new C().x)", "A"),
            ("class C { static x = a; x = b } class D extends C {} probe(D.x)", "A"),
            ("class C extends Box<B> {} probe(new C(b).value)", "B"),
            ("class C extends Box<B> {} probe(new C(b).self())", "C"),
            ("class C { m() { probe(this) } }", "this C"),
            ("class C { static m() { probe(this) } }", "typeof C"),
            ("class C extends Box<B> { m() { probe(super.value) } }", "B"),
            ("function f(this: B) { probe(this) }", "B"),
            ("interface I { p: A } interface I { q: B } declare const i: I; probe(i.q)", "B"),
        ],
    );
}

#[test]
fn written_types() {
    check_table(
        |written| type_of(&format!("type Id<T = B> = T; declare const x: {written}; probe(x)")),
        &[
            ("A | null | undefined", "A"),
            ("A & B", "A & B"),
            ("readonly A[]", "Array<A>"),
            ("[first: A, second?: B]", "[A, B]"),
            ("Id<A>", "A"),
            ("Id", "B"),
            ("typeof b", "B"),
            ("Box<A>['value']", "A"),
            ("A[][number]", "A"),
            ("Record<string, B>['key']", "B"),
            ("{ [K in 'p']: Box<K> }['p']", "Box<'p'>"),
            ("Partial<A>", "A"),
            ("ReturnType<() => B>", "B"),
            ("Parameters<(p: A, q: B) => void>", "[A, B]"),
            ("InstanceType<typeof B>", "B"),
            ("Awaited<Promise<Promise<A>>>", "A"),
            ("Exclude<A | B, A>", "B"),
            ("Extract<A | B, { kind: 'b' }>", "B"),
            ("Sub extends A ? 'yes' : 'no'", "'yes'"),
            ("string extends A ? 'yes' : 'no'", "'no'"),
            ("Box<B> extends Box<infer T> ? T : never", "B"),
            // A condition that takes a whole checker gives both branches.
            ("{ p: A } extends { p: B } ? 'yes' : 'no'", "'yes' | 'no'"),
            ("HTMLElement", "external HTMLElement"),
            ("NotDeclared<A>", "unknown"),
        ],
    );
}

#[test]
fn calls_overloads_and_type_arguments() {
    check_table(
        type_of,
        &[
            ("function f() { if (flag) return a; return b } probe(f())", "A | B"),
            ("const f = async () => a; probe(f())", "Promise<A>"),
            ("const f = async () => a; probe(await f())", "A"),
            ("function* f() { yield a; yield* [b] } probe(f())", "Generator<A | B>"),
            ("const f = () => a; probe(f.bind(null).call(null))", "A"),
            ("declare function f(): A; declare function f(x: 1): B; probe(f(1))", "B"),
            ("declare function f(x: string): A; declare function f(x: number): B; probe(f(1))", "B"),
            ("declare function f(x: 'a'): A; declare function f(x: 'b'): B; probe(f('b'))", "B"),
            ("declare function f(x: A): A; declare function f(x: B): B; probe(f(b))", "B"),
            ("function f(): A; function f(): any {} probe(f())", "A"),
            ("declare function f<T>(x: T): T; probe(f(a))", "A"),
            ("declare function f<T>(x: T): T; probe(f<B>(anything))", "B"),
            ("declare function f<T>(x: T | T[]): T; probe(f(all))", "A"),
            ("declare function f<T>(x: { p: T }): T; probe(f({ p: b }))", "B"),
            ("declare function f<T>(x: new () => T): T; probe(f(B))", "B"),
            ("declare function f<T extends A>(): T; probe(f())", "A"),
            ("probe(new Box(a))", "Box<A>"),
            ("probe(all.map(x => new Box(x)))", "Array<Box<A>>"),
            ("probe([a, b].filter((x): x is B => true))", "Array<B>"),
            ("probe(await Promise.all([Promise.resolve(a), b]))", "[A, B]"),
            ("probe(Object.values({ p: a, q: b }))", "Array<A | B>"),
            ("const mix = <T>(base: T) => class M extends base {}; probe(mix(A))", "typeof M & typeof A"),
        ],
    );
}

#[test]
fn a_callback_takes_its_parameters_from_its_context() {
    check_table(
        type_of,
        &[
            ("all.forEach(x => probe(x))", "A"),
            ("Promise.resolve(b).then(x => probe(x))", "B"),
            ("all.reduce((total, x) => probe(total), b)", "B"),
            ("const f: (x: A) => void = x => probe(x)", "A"),
            ("const o: { on(x: B): void } = { on(x) { probe(x) } }", "B"),
            ("const list: ((x: A) => void)[] = [x => probe(x)]", "A"),
            ("function f(): (x: A) => void { return x => probe(x) }", "A"),
            ("declare function f(g: (this: B) => void): void; f(function () { probe(this) })", "B"),
            ("anything(x => probe(x))", "unknown"),
        ],
    );
}

#[test]
fn conditions_narrow_a_value() {
    let guards = "declare function isA(x: unknown): x is A; declare function assertB(x: unknown): asserts x is B;";
    check_table(
        |body| type_of(&format!("{guards} function f(x: A | B, o: {{ p: A | B }}) {{ {body} }}")),
        &[
            ("probe(x)", "A | B"),
            ("if (x instanceof A) probe(x)", "A"),
            ("if (x instanceof A) {} else probe(x)", "B"),
            ("if (x instanceof A) {} probe(x)", "A | B"),
            ("if (x instanceof A) return; probe(x)", "B"),
            ("if (!(x instanceof A)) { throw 1 } probe(x)", "A"),
            ("x instanceof A && probe(x)", "A"),
            ("x instanceof A || probe(x)", "B"),
            ("x instanceof A ? 1 : probe(x)", "B"),
            ("while (x instanceof B) probe(x)", "B"),
            ("if (flag && x instanceof A) probe(x)", "A"),
            ("if (flag || x instanceof A) probe(x)", "A | B"),
            ("if (o.p instanceof A) probe(x)", "A | B"),
            ("if (o?.p instanceof A) probe(o.p)", "A"),
            ("const is = x instanceof A; if (is) probe(x)", "A"),
            ("let is = x instanceof A; if (is) probe(x)", "A | B"),
            ("if (x instanceof A) { const x = either; probe(x) }", "A | B"),
            ("if (a instanceof Sub) probe(a)", "Sub"),
            ("if (anything instanceof B) probe(anything)", "B"),
            ("if ('b' in x) probe(x)", "B"),
            ("if (x.kind === 'a') probe(x)", "A"),
            ("if (x.kind !== 'a') probe(x)", "B"),
            ("switch (x.kind) { case 'a': break; case 'b': probe(x) }", "B"),
            ("switch (x.kind) { case 'a': case 'b': probe(x) }", "A | B"),
            ("if ('a' === x.kind) probe(x)", "A"),
            ("if (x?.kind === 'a') probe(x)", "A"),
            ("switch (x.kind) { case 'a': break; default: probe(x) }", "B"),
            ("switch (true) { case x instanceof B: probe(x) }", "B"),
            ("const y = anything as A | string; if (typeof y !== 'string') probe(y)", "A"),
            ("const y = anything as A | (() => 1); if (typeof y === 'function') return; probe(y)", "A"),
            ("if (x instanceof A) { x = b; probe(x) }", "B"),
            ("if (x instanceof A) { if (flag) x = b; probe(x) }", "A | B"),
            ("if (x instanceof A) { if (flag) { x = b; return } probe(x) }", "A"),
            ("if (x instanceof A) { x = b } else probe(x)", "B"),
            ("if (isA(x)) probe(x)", "A"),
            ("isA(x); probe(x)", "A | B"),
            ("assertB(x); probe(x)", "B"),
            ("probe(x); assertB(x)", "A | B"),
        ],
    );
}

#[test]
fn cycles_end() {
    check_table(
        type_of,
        &[
            ("const x = y, y = x; probe(x)", "unknown"),
            ("function f() { return f() } probe(f())", "unknown"),
            ("type T = T[]; declare const x: T; probe(x)", "Array<Array<unknown>>"),
            ("class C extends D {} class D extends C {} probe(new C().x)", "unknown"),
        ],
    );
}

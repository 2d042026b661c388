//! A method's references hang on the type of the receiver.

use super::references::check;

const STORE: &str = "export interface Saver { save(): void }
export class Base { save() {} }
export class Store extends Base implements Saver { save() { super./*!*/save(); } again() { this./*!*/save(); } }
export class Other { save() {} again() { this.save(); } }";

async fn check_uses(uses: &str) {
    let user = format!("import {{ Base, Other, Saver, Store }} from './store';\n{uses}");
    check("Store.save", &[("store.ts", STORE), ("user.ts", &user)]).await;
}

#[tokio::test]
async fn written_types_new_and_casts() {
    check_uses(
        "function f(store: Store, saver: Saver, base: Base | undefined, other: Other, value: unknown) {
            store./*!*/save(); saver./*!*/save(); base?./*!*/save(); other.save();
            new Store()./*!*/save(); new Other().save(); (value as Store)./*!*/save();
            const { /*!*/save } = store;
        }
        class Service {
            made = new Store();
            constructor(private store: Store, private other: Other) {}
            run() { this.store./*!*/save(); this.made./*!*/save(); this.other.save(); }
        }
        class Child extends Store { run() { this./*!*/save(); } }",
    )
    .await;
}

#[tokio::test]
async fn results_promises_collections_and_type_arguments() {
    check_uses(
        "declare function load(): Promise<Store>;
        declare function get<T>(key: string): T;
        async function f(list: Store[], map: Map<Other, Store>, table: Record<string, Store>) {
            (await load())./*!*/save(); load().then((it) => it./*!*/save());
            get<Store>('')./*!*/save(); get<Other>('').save();
            list[0]./*!*/save(); list.forEach((it) => it./*!*/save()); table.key./*!*/save();
            for (const [key, value] of map) { key.save(); value./*!*/save(); }
            map.get(new Other())!./*!*/save();
        }",
    )
    .await;
}

#[tokio::test]
async fn narrowing() {
    check_uses(
        "function f(it: Store | Other, tagged: { tag: 'a', it: Store } | { tag: 'b', it: Other }) {
            if (it instanceof Other) it.save(); else it./*!*/save();
            if (tagged.tag === 'b') return tagged.it.save();
            tagged.it./*!*/save();
        }",
    )
    .await;
}

#[tokio::test]
async fn mixins_generators_overloads_and_picked_alternatives() {
    check_uses(
        "const mix = <T extends new (...all: any[]) => {}>(base: T) => class extends base {};
        class Mixed extends mix(Store) {}
        new Mixed()./*!*/save();
        function* stores() { yield new Store(); }
        for (const it of stores()) it./*!*/save();
        declare function open(name: string): Store;
        declare function open(handle: number): Other;
        open('a')./*!*/save(); open(1).save();
        declare function tag(parts: unknown): Store;
        tag`a`./*!*/save();
        type Either = { tag: 'a', it: Store } | { tag: 'b', it: Other };
        function f(a: Extract<Either, { tag: 'a' }>, b: Exclude<Either, { tag: 'a' }>) { a.it./*!*/save(); b.it.save(); }",
    )
    .await;
}

#[tokio::test]
async fn callbacks_in_jsx() {
    let view = "import { Other, Store } from './store';
        declare function List<T>(props: { items: T[], row(item: T): void, children(item: T): void }): any;
        declare class Form { constructor(props: { done(store: Store): void }) }
        const view = (stores: Store[], others: Other[]) => <Form done={(it) => it./*!*/save()}>
            <List items={stores} row={(it) => it./*!*/save()}>{(it) => it./*!*/save()}</List>
            <List items={others} row={(it) => it.save()} />
        </Form>;";
    check("Store.save", &[("store.ts", STORE), ("view.tsx", view)]).await;
}

#[tokio::test]
async fn a_member_that_another_file_adds_to_an_interface() {
    let added = "export {}; declare module './store' { interface Other { store: Store } }";
    let user = "import { Other } from './store'; new Other().store./*!*/save();";
    check("Store.save", &[("store.ts", STORE), ("added.ts", added), ("user.ts", user)]).await;
}

#[tokio::test]
async fn a_receiver_with_no_type_is_neither_claimed_nor_dropped() {
    check_uses("import { thing } from 'absent'; function f(it: any) { it./*?*/save(); thing()./*?*/save(); (it ?? new Store())./*?*/save(); }").await;
}

#[tokio::test]
async fn a_bare_name_means_that_method_on_every_class_of_the_file() {
    let classes = "export class A { go() {} } export class B { static go() {} }";
    let user = "import { A, B } from './a'; new A()./*!*/go(); B./*!*/go(); ({ go() {} }).go();";
    check("go", &[("a.ts", classes), ("b.ts", user)]).await;
}

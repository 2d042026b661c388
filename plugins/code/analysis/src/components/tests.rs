use super::*;
use crate::testing::check_marks;

/// Checks the uses of `f` in one component file. `^` stands before a reference, and `~` before a possible one.
#[track_caller]
fn check_uses(file: &str, head: &str, cases: &[&str]) {
    let declared = "export function f() {} export class Store { save() {} } export const MyCard = 1, vFocus = 1";
    let fixture = |case: &&str| {
        let (symbol, text) = case.split_once(": ").unwrap();
        let head = head.replace(
            "NAME",
            &format!("{}{}", if symbol.contains('.') { "" } else { "^" }, symbol.split('.').next().unwrap()),
        );
        format!("{symbol} in {declared} [[{file}]] {head}{text}")
    };
    let cases = Vec::from_iter(cases.iter().map(fixture));
    check_marks(&Vec::from_iter(cases.iter().map(String::as_str)));
    check_marks(&Vec::from_iter(
        Vec::from_iter(cases.iter().map(|it| it.replace('\n', "\r\n"))).iter().map(String::as_str),
    ));
}

#[test]
fn vue() {
    check_uses(
        "B.vue",
        "<script setup lang=\"ts\">\nimport { NAME } from './a'\n</script>\n",
        &[
            "f: <script>\nconst é = ^f()\n</script>",
            "f: <template>f <p title=\"f\">é😀 {{ ^f(1) }}</p><!-- {{ f() }} --></template>",
            "f: <template><a :b=\"^f\" @click=\"x = 1; ^f()\" v-if='1 > ^f()' v-bind=\"{ ^f }\" :[^f]=\"1\" /></template>",
            "f: <template><a :^f ref=\"^f\" /></template>",
            "f: <template><a v-for=\"(f, i) in ^f()\" :key=\"f\" v-if=\"^f\">{{ f }}<br></a>{{ ^f }}</template>",
            "f: <template><Box :a=\"^f\" #default=\"{ f }\">{{ f }}</Box><template v-slot:b=\"x\">{{ ^f }}</template></template>",
            "f: <template><a :b=\"~f( +\" />{{ ^f }}</template>",
            "f: <template lang=\"pug\">\np {{ ~f() }}\n</template>",
            "f: <style>a { color: v-bind(^f); top: v-bind('^f().x'); f: 1 }</style><docs>{{ f }}</docs>",
            "MyCard: <template><^MyCard /><^my-card></^my-card><my-cards /></template>",
            "vFocus: <template><input ^v-focus.lazy></template>",
            "Store: <script generic=\"T extends ^Store\"></script>",
            "Store.save: <script>const all = [new Store()]</script><template><a v-for=\"it of all\" @click=\"it.^save\" /></template>",
            "Store.save: <script>const it = { value: new Store() }</script><template>{{ it.~save() }}</template>",
        ],
    );
    check_marks(&[
        "f in export function f() {} [[B.vue]] <template>{{ ~f() }}</template>",
        "Card in [[Card.vue]] <template /> [[b.ts]] import ^C from './Card.vue'; ^C; lazy(() => import('~./Card.vue'))",
        "default in [[MyCard.vue]] <template /> [[B.vue]] <template><~my-card /></template>",
        "Card in [[Card.vue]] <template /> [[b.ts]] export { ^default as ^X } from './Card.vue' [[c.ts]] import { ^X } from './b'",
    ]);
}

#[test]
fn svelte() {
    check_uses(
        "B.svelte",
        "<script lang=\"ts\">\nimport { NAME } from './a'\n</script>\n",
        &[
            "f: <script module>^$f; $: ^f()</script> f {^f('}')} {^$f} <!-- {f} --><style>f {}</style>",
            "f: <a {^f} b={^f} c=\"f {^f(\"x\")}\" {...^f()} on:click={() => 1 > ^f()} use:^f transition:^f|local bind:^f />",
            "f: {#if ^f()}{@const f = 1}{f}{:else if ^f}{@html ^f()}{/if}{^f}",
            "f: {#each ^f() as { f }, i (f.id)}{f}{:else}{^f}{/each}{^f}",
            "f: {#await ^f() then f}{f}{:catch e}{^f}{/await}{#await p}{^f}{:then f}{f}{/await}",
            "f: {#snippet row(f)}{f}{/snippet}{@render row(^f)}",
            "f: <List let:item={f} a={^f}>{f}</List>{^f}",
            "MyCard: <^MyCard></^MyCard><^MyCard.Item /><my-card />",
            "Store.save: {#each [new Store()] as it}{it.^save()}{/each}",
        ],
    );
}

#[test]
fn astro() {
    check_uses(
        "B.astro",
        "---\nimport { NAME } from './a'\n",
        &[
            "f: const x = ^f()\n---\nf {^f()} <a b={^f} c=\"{f}\" d=`${^f}` />",
            "f: ---\n{all.map((x) => <a href=\"//f\">it's https://a {^f(x)}</a>)}\n{all.map((f) => f)}",
            "f: ---\n{x && <a>{~f}</a><b>}",
            "f: ---\n<script>const f = 1; f</script><script>import { ^f as ^g } from './a'; ^g()</script>",
            "f: ---\n<script type=\"application/json\">{f}</script><style>a { f: 1 }</style>",
            "MyCard: ---\n<^MyCard client:load />",
        ],
    );
}

#[test]
fn mdx() {
    check_uses(
        "b.mdx",
        "---\ntitle: f\n---\nimport { NAME } from './a'\n\n",
        &[
            "f: # f {^f()} `{f}` \\{f} {/* f */}\n\n```js\nimport { f } from './a'\n{f}\n```\n{^f}",
            "f: export const x = {\n  a: 1,\n\n  b: ^f(),\n}\n\nIt's f.",
            "f: import taxes are ~f\n\n1 < 2 and <a b={^f} />",
            "MyCard: <^MyCard>\n  `<MyCard>`\n</^MyCard>",
        ],
    );
}

#[test]
fn any_text_translates_and_every_piece_leads_back_to_its_place() {
    let parts = [
        "<a ",
        "<B",
        "</a>",
        "</B>",
        ">",
        "/>",
        "{",
        "}",
        "{{",
        "}}",
        "\"",
        "'",
        "`",
        "```\n",
        "\n",
        "\n\n",
        "---\n",
        "é",
        "=",
        " ",
        "name",
        "v-for=\"x in y\"",
        ":b",
        "#c",
        "<script>",
        "</script>",
        "<template>",
        "<style>",
        "v-bind(",
        "{#each a as b}",
        "{:else}",
        "{/each}",
        "let:d",
        "export ",
        "<!--",
        "\\",
        "(",
        "[",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..4000 {
        let framework = [Framework::Vue, Framework::Svelte, Framework::Astro, Framework::Mdx][round % 4];
        let start = if framework == Framework::Vue && random.bool() { "<template>" } else { "" };
        let text = String::from_iter(
            [start].into_iter().chain((0..random.usize(..30)).map(|_| parts[random.usize(..parts.len())])),
        );
        let (code, _, positions) = framework.translate(&text);
        for (offset, _) in code.match_indices("name") {
            let (place, origin) = positions.locate(offset);
            let is_respelled = framework == Framework::Vue && text.contains('-');
            assert!(
                origin != Origin::Added && (is_respelled || text[place..].starts_with("name")),
                "{framework:?} {text:?}"
            );
        }
    }
}

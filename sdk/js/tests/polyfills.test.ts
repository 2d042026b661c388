/** Runs the polyfills in a context that lacks what the engine lacks, and compares their answers with Node's own. */

import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import vm from "node:vm";
import { bundleEngine } from "../build/bundle.ts";
import { needsOf, polyfills } from "../build/polyfills.ts";

const PROJECT = path.join(import.meta.dirname, "..");

const needs = (code: string, place = "app.ts:1") => needsOf({ code, lines: [place] }, PROJECT, []);

/** Gives a function that runs an expression with the polyfills that `source` needs. */
async function engineFor(source: string): Promise<(expression: string) => unknown> {
  const context = vm.createContext();
  vm.runInContext("delete globalThis.Intl; delete String.prototype.normalize;", context);
  vm.runInContext(await bundleEngine(PROJECT, polyfills(needs(source), PROJECT)), context);
  return (expression) => JSON.parse(vm.runInContext(`JSON.stringify(${expression})`, context));
}

function assertAsInNode(run: (expression: string) => unknown, expressions: string[]): void {
  // Versions of Unicode's data differ in which space they put before "PM".
  const text = (value: unknown) => JSON.stringify(value).replaceAll("\u202f", " ");
  for (const expression of expressions)
    assert.equal(text(run(expression)), text(vm.runInNewContext(expression)), expression);
}

/** Seeded, so that a failure comes again. */
function randomTexts(alphabet: string[], count: number): string[] {
  let seed = 1;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const text = () => Array.from({ length: 1 + below(5) }, () => alphabet[below(alphabet.length)]).join("");
  return Array.from({ length: count }, () => JSON.stringify(text()));
}

test("a script gets only the polyfills that it mentions", () => {
  const none = { intl: [], locales: [], properties: [], normalize: false, collator: false, letterCase: false };
  assert.deepEqual(needs('const id = "no"; id.toUpperCase()'), none);
  assert.deepEqual(needs('new Intl.NumberFormat("de"); ["pt-BR", "id", "to-do"]').locales, ["en", "de", "pt-BR"]);
  assert.throws(() => needs("new Intl.Segmenter()"), /app\.ts:1: .* npm install -D @formatjs\/intl-segmenter$/);
  assert.deepEqual(needs("Intl.Segmenter", "node_modules/a/a.js:1"), none);
  assert.throws(() => needs("/\\p{RGI_Emoji}/v"), /app\.ts:1: .*properties of strings/);
});

test("dates and numbers are written as Node writes them", async () => {
  const [dates, numbers] = [
    [{}, { dateStyle: "long" }, { dateStyle: "full" }, { timeStyle: "short" }],
    [{}, { style: "currency", currency: "EUR" }, { style: "percent" }, { notation: "compact", compactDisplay: "long" }],
  ];
  const expressions = ["en-US", "en-GB", "de-DE", "fr-FR", "ja-JP", "zh-TW"].flatMap((locale) => [
    ...dates.map(
      (options) =>
        `new Date(1783000000000).toLocaleString("${locale}", ${JSON.stringify({ ...options, timeZone: "America/New_York" })})`,
    ),
    ...numbers.map((options) => `(-1234567.891).toLocaleString("${locale}", ${JSON.stringify(options)})`),
    `new Intl.RelativeTimeFormat("${locale}").format(-2, "day")`,
    `new Intl.ListFormat("${locale}").format(["a", "b", "c"])`,
  ]);
  const run = await engineFor(expressions.join(";"));
  assertAsInNode(run, expressions);
  for (const expression of ['(1).toLocaleString("sv")', 'new Intl.DateTimeFormat(["en-AU", "en"])']) {
    assert.throws(() => run(expression), /no data for .*"locales"/);
  }
});

test("every character, and random text, is normalized as in Node", async () => {
  const forms = (text: string) => `["NFC", "NFD", "NFKC", "NFKD"].map((form) => ${text}.normalize(form))`;
  const all =
    "Array.from({ length: 0x30000 }, (_, code) => (code >> 11 === 27 ? '' : String.fromCodePoint(code))).join(' ')";
  const texts = randomTexts(
    [..."aeAéǖṩÅﬁ각가\u1100\u1161\u11a8\u0301\u0323\u0307\u0308\u0334\u0345\u0344\u0b47\u0b3e\u0f73"],
    500,
  );
  const run = await engineFor("a.normalize()");
  assertAsInNode(run, texts.map(forms));
  assert.ok(JSON.stringify(run(forms(all))) === JSON.stringify(vm.runInNewContext(forms(all))));
});

test("random text is compared as in Node, and another order is refused", async () => {
  const texts = randomTexts([..."aAbsSeEoOzZéÉèäÄñçøłßæ019 -_.αΩяЯ"], 4000);
  const pairs = texts.slice(1).map((text, index) => [text, index % 2 ? texts[index] : text.toUpperCase()]);
  const options = [{}, { sensitivity: "base" }, { sensitivity: "accent" }, { numeric: true }].map((one) =>
    JSON.stringify(one),
  );
  const run = await engineFor("a.localeCompare(b); a.toLocaleUpperCase()");
  const collator = (index: number) => new Intl.Collator("de", JSON.parse(options[index % options.length]));
  for (const [index, [one, two]] of pairs.entries()) {
    const expression = `${one}.localeCompare(${two}, "de", ${options[index % options.length]})`;
    assert.equal(run(expression), collator(index).compare(JSON.parse(one), JSON.parse(two)), expression);
  }
  assertAsInNode(run, ['"iı".toLocaleUpperCase("tr")', '"Iİ".toLocaleLowerCase("tr")', '"i".toLocaleUpperCase()']);
  assert.throws(() => run('"a".localeCompare("ä", "sv")'), /only in the default order/);
});

test("a property matches what it does in Node", async () => {
  const patterns = [
    "\\p{L}+",
    "[^\\p{Lu}\\d]",
    "[\\P{L}a]",
    "\\\\\\p{Script=Greek}",
    "[\\]\\p{N}]",
    "\\P{Any}|\\p{Emoji}",
  ];
  const expressions = patterns.map((pattern) => `"aÉ1 ]\\\\ω日🦊".match(new RegExp(${JSON.stringify(pattern)}, "gu"))`);
  const run = await engineFor(patterns.join());
  assertAsInNode(run, [
    ...expressions,
    'RegExp("[\\\\p{L}--\\\\p{Lu}]", "v").exec("Éa")',
    'new RegExp("\\\\p{L}", "u").source',
  ]);
  assert.throws(() => run('new RegExp("\\\\p{" + "Sc}", "u")'), /found no \\p\{Sc\}/);
});

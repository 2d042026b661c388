import assert from "node:assert/strict";
import test from "node:test";
import { ask, context, http, kv, sql, storage } from "#mortise";
import { installHost } from "#mortise/testing";

const ORDER = { count: "integer", size: ["S", "M"] } as const;

test("a form goes out until it has an answer that fits", () => {
  for (const order of [undefined, { action: "accept", content: { count: 1.5, size: "S" } }]) {
    installHost({ answers: { order } });
    assert.throws(() => ask.form("order", "How many?", ORDER), ask.NeedsInput);
  }
});

test("each kind of answer", () => {
  const answers = {
    order: { action: "accept", content: { count: 2, size: "M" } },
    no: { action: "decline" },
    model: { content: { type: "text", text: "a" } },
    roots: { roots: [{ uri: "file:///a" }] },
    approval: { behavior: "deny", message: "No." },
  };
  installHost({ answers });
  assert.deepEqual([ask.form("order", "", ORDER), ask.form("no", "", ORDER)], [answers.order.content, undefined]);
  assert.deepEqual([ask.visit("order", "", ""), ask.visit("no", "", "")], [true, false]);
  assert.deepEqual([ask.model("model", "", 1), ask.roots("roots")], ["a", ["file:///a"]]);
  assert.deepEqual(ask.approval("approval", "tool", {}), answers.approval);
});

test("a query and JSON are encoded", () => {
  installHost({ http: (request) => ({ status: 200, body: JSON.stringify(request) }) });
  assert.deepEqual(
    http.post("https://a.example/?x=1", { query: { q: "a&b", none: undefined }, json: { é: 1 } }).json(),
    {
      method: "POST",
      url: "https://a.example/?x=1&q=a%26b",
      headers: { "content-type": "application/json" },
      body: '{"é":1}',
    },
  );
});

test("a repeated header keeps every value", () => {
  installHost({ http: () => ({ status: 200, headers: { Link: "<a>", link: "<b>" }, body: "" }) });
  assert.deepEqual(http.get("https://a.example").headers, { link: "<a>, <b>" });
});

test("text is stored as UTF-8", () => {
  installHost();
  kv.set("a/1", "é");
  kv.set("a/2", "");
  kv.delete("a/2");
  assert.deepEqual([kv.get("a/1"), kv.getBytes("a/1")?.length, kv.keys("a/")], ["é", 2, ["a/1"]]);
});

test("storage takes a value of several parts, and the result budget is a number", () => {
  installHost({ resultBudget: 32_000 });
  const value = Uint8Array.from({ length: 600_000 }, (_, index) => index % 251);
  storage.set("index", value);
  assert.deepEqual([storage.get("index"), storage.get("other"), context.resultBudget()], [value, undefined, 32_000]);
  installHost();
  assert.equal(context.resultBudget(), undefined);
});

test("a caller may name a user", () => {
  const user = { id: "ada", issuer: null, subject: "ada", name: "ada", groups: ["sales"] };
  installHost({ user });
  assert.deepEqual(context.user(), user);
  installHost();
  assert.equal(context.user(), undefined);
});

test("bytes and big integers are bound unchanged", () => {
  installHost({ sql: (_, parameters) => ({ columns: ["a", "b", "c"], rows: [parameters] }) });
  const found = sql.run("select $1, $2, $3", [Uint8Array.of(0, 255), 2n ** 63n, [Number.NaN, null]]);
  const b = { decimal: "9223372036854775808" };
  assert.deepEqual(sql.records(found), [{ a: { base64: "AP8=" }, b, c: ["NaN", null] }]);
});

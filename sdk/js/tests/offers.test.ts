import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import { readOffers } from "../build/offers.ts";

function offersOf(source: string) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "mortise-"));
  try {
    const compilerOptions = { target: "es2023", lib: ["es2023"], strict: true, skipLibCheck: true };
    fs.writeFileSync(path.join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    fs.writeFileSync(path.join(folder, "app.ts"), source);
    return JSON.parse(JSON.stringify(readOffers(path.join(folder, "app.ts"))));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

test("each kind of type has its schema", () => {
  const { lists } = offersOf(`
    interface Tree { children: Tree[] }
    export function f(
      choice: "a" | "b",
      nullable: number | null,
      pair: [string, boolean],
      byName: Record<string, number>,
      derived: Partial<Pick<{ kept: string; dropped: string }, "kept">>,
      tree: Tree,
      maybe?: boolean,
    ) {}`);
  const { properties, required } = lists.tools[0].inputSchema;
  assert.deepEqual(properties, {
    choice: { type: "string", enum: ["a", "b"] },
    nullable: { anyOf: [{ type: "null" }, { type: "number" }] },
    pair: { type: "array", prefixItems: [{ type: "string" }, { type: "boolean" }], minItems: 2, maxItems: 2 },
    byName: { type: "object", properties: {}, additionalProperties: { type: "number" } },
    derived: { type: "object", properties: { kept: { type: "string" } } },
    tree: { type: "object", properties: { children: { type: "array", items: {} } }, required: ["children"] },
    maybe: { type: "boolean" },
  });
  assert.deepEqual(required, ["choice", "nullable", "pair", "byName", "derived", "tree"]);
});

test("one object of arguments, its doc comments and an inferred result describe a tool", () => {
  const { lists, routes } = offersOf(`
    interface Search {
      /** How many. @integer @minimum 1 */
      limit?: number;
    }
    /** Finds things.\r\n * @title Finder\r\n * @destructive false */
    export const findAll = async ({ limit }: Search) => ({ found: limit ?? 0 });
    export const notATool = 1;`);
  const limit = { type: "integer", description: "How many.", minimum: 1 };
  assert.deepEqual(lists.tools, [
    {
      name: "find_all",
      title: "Finder",
      description: "Finds things.",
      inputSchema: { type: "object", properties: { limit }, additionalProperties: false },
      outputSchema: { type: "object", properties: { found: { type: "number" } }, required: ["found"] },
      annotations: { destructiveHint: false },
    },
  ]);
  assert.deepEqual(routes, [{ kind: "tool", name: "find_all", exported: "findAll" }]);
});

test("@integer reaches the numbers in an array or a union", () => {
  const { lists } = offersOf("export function f(/** @integer */ a: number[], /** @integer */ b: number | null) {}");
  assert.deepEqual(lists.tools[0].inputSchema.properties, {
    a: { type: "array", items: { type: "integer" } },
    b: { anyOf: [{ type: "null" }, { type: "integer" }] },
  });
});

test("prompts and resources take only what they can be given", () => {
  const { routes } = offersOf(`
    /** @prompt */ export function a(tone: "dry" | "warm" | null) {}
    /** @resource notes://{id}/{+path} */ export function b(id: string, path: string, more?: string) {}`);
  assert.equal(routes.length, 2);
  assert.throws(() => offersOf("/** @prompt */ export function f(n: number) {}"), /Make `n` a string/);
  assert.throws(() => offersOf("/** @resource a://{n} */ export function f(n: number) {}"), /Make `n` a string/);
  assert.throws(() => offersOf("/** @resource a://{key} */ export function f(id: string) {}"), /no such variable/);
});

test("what cannot be a tool says why", () => {
  assert.throws(() => offersOf("export function f(when: Date) {}"), /In `f`: `Date` has no JSON form/);
  assert.throws(() => offersOf("export function f(...all: string[]) {}"), /plain name/);
  assert.throws(() => offersOf("export function f(n: string): number { return n; }"), /app\.ts\(1,\d+\): error TS2322/);
});

test("a tool can have a view, or be only for one", () => {
  const { lists } = offersOf(`
    /** @view ui://a/b */ export function a() {}
    /** @viewOnly */ export function b() {}`);
  const [shown, hidden] = lists.tools;
  assert.deepEqual([shown._meta.ui, hidden._meta.ui], [{ resourceUri: "ui://a/b" }, { visibility: ["app"] }]);
  assert.throws(() => offersOf("/** @resource ui://a/b\n@ui csp */ export function f() {}"), /JSON object after/);
});

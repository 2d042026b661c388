/** Bundles small projects, and runs each as the engine does. */

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import { readProject } from "../build/project.ts";
import { load } from "../src/engine/load.ts";
import { followingRedirects } from "../src/fetch.ts";
import { installHost } from "../src/testing.ts";

const SDK = path.join(import.meta.dirname, "..");

async function built(source: string, others: Record<string, string> = {}) {
  const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "mortise-")));
  const files = {
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": fs.readFileSync(path.join(SDK, "template/common/tsconfig.json"), "utf8"),
    "app.ts": source,
    ...others,
  };
  try {
    fs.mkdirSync(path.join(folder, "node_modules"));
    for (const name of ["zod", "unenv"]) {
      fs.symlinkSync(path.join(SDK, "node_modules", name), path.join(folder, "node_modules", name));
    }
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
      fs.writeFileSync(path.join(folder, name), text);
    }
    const { manifest, tools } = await load((await readProject(folder)).script, {});
    const call = async (name: string, given: object) => {
      try {
        return JSON.parse(((await tools.call(name, JSON.stringify(given))) as { val: string }).val);
      } catch (failure) {
        return failure.message;
      }
    };
    return { tools: JSON.parse(manifest.describe() as string).tools, call };
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

test("a zod schema is listed, checked and applied wherever its type is named", async () => {
  const { tools, call } = await built(
    `import { z } from "zod";
    import type { Tag } from "./tag.ts";
    const Size = z.number().min(1).default(2);
    const All = z.object({ size: Size, inner: z.object({ dry: z.boolean().optional() }).optional() });
    interface All extends z.infer<typeof All> {}
    export const whole = ({ size }: All) => size;
    export const parts = (size: z.output<typeof Size>, within: { tags: Tag[]; one?: Tag | null }) => [size, within];
    const Cents = z.number().transform((dollars) => dollars * 100);
    export const others = (dollars: z.input<typeof Cents>, all?: All) => [Cents.parse(dollars), all ?? "none"];`,
    {
      "tag.ts": `import { z } from "zod";
        const Tag = z.string().max(3).transform((text) => text.length);
        export type Tag = z.infer<typeof Tag>;`,
    },
  );
  const [whole, parts] = tools.map((tool) => tool.inputSchema);
  assert.deepEqual([whole.properties.size, whole.required], [{ type: "number", minimum: 1, default: 2 }, undefined]);
  assert.deepEqual(parts.properties.within.properties.tags.items, { type: "string", maxLength: 3 });
  assert.deepEqual(parts.required, ["within"]);
  assert.equal(await call("whole", {}), 2);
  assert.deepEqual(await call("others", { dollars: 2 }), [200, "none"]);
  assert.match(await call("whole", { size: 0 }), /^`size`: Too small/);
  assert.match(await call("whole", { inner: { Dry: true } }), /^`inner`: there is no field `Dry`/);
  assert.deepEqual(await call("parts", { within: { tags: ["ab"], one: "a" } }), [2, { tags: [2], one: 1 }]);
  assert.match(await call("parts", { within: { tags: ["a", "long"] } }), /^`within.tags.1`: Too big/);
});

test("literal types and defaults hold, and no key or digit is lost", async () => {
  const { tools, call } = await built(`
    interface Tree { /** @default 1 */ size: number; children?: Tree[] }
    type Shape = { kind: "dot" } | { kind: "line"; /** @default 5 */ label?: string };
    export const f = (sure: true, either: boolean | null, id: \`a.\${number}\`) => [sure, either, id];
    export const g = (tree?: Tree, shape?: Shape, /** @integer */ id?: number, rest?: Record<string, 1>) => ({ tree, shape, id, rest });`);
  const { sure, either, id } = tools[0].inputSchema.properties;
  assert.deepEqual([sure.enum, either.anyOf[1]], [[true], { type: "boolean" }]);
  assert.deepEqual(
    ["a.1", "ab1", "a.x"].map((text) => new RegExp(id.pattern).test(text)),
    [true, false, false],
  );
  for (const [given, expected] of [
    [{ tree: { children: [{}] } }, { tree: { size: 1, children: [{ size: 1 }] } }],
    [
      { shape: { kind: "line" }, rest: { a: 1 } },
      { shape: { kind: "line", label: "5" }, rest: { a: 1 } },
    ],
    [
      { tree: { children: [{ Size: 2 }] } },
      "`tree.children.0`: there is no field `Size`. The fields are `size`, `children`",
    ],
    [{ shape: { kind: "dot", label: "" } }, "`shape`: there is no field `label`. The fields are `kind`"],
    [{ id: 1e29 }, "`id`: 1e+29 is too large to arrive exactly. The tool must take such a number as a string"],
  ]) {
    assert.deepEqual(await call("g", given as object), expected);
  }
});

test("what cannot work fails the build, with its line and the way out", async () => {
  const reader = { "node_modules/reader/index.js": 'import "inner";', "node_modules/inner/index.js": 'require("fs");' };
  const native = { "node_modules/fast/index.js": 'require("./fast.node");' };
  const zod = 'import { z } from "zod"; const A = z.object({ a: z.number() });\n';
  for (const [source, fault, others] of [
    [
      '\nimport fs from "node:fs"; export const f = () => fs.readFileSync("a", "utf8");',
      /^app\.ts:2: .*`node:fs`.* SDK's `files`/,
    ],
    ['\n\nimport "reader";', /^app\.ts:3: the package `reader` needs Node's `fs`/, reader],
    ['import "fast";', /^app\.ts:1: the package `fast` needs native code/, native],
    [
      `${zod}export function f({ a }: Partial<z.infer<typeof A>>) {}`,
      /app\.ts:2: the bounds and defaults of `A` would be lost/,
    ],
    [
      "\nexport function f(/** @default soon */ days?: number) {}",
      /app\.ts:2: the `@default` of `days` is not of its type/,
    ],
  ] as [string, RegExp, Record<string, string>?][]) {
    await assert.rejects(built(source, others), (error: Error) => (assert.match(error.message, fault), true));
  }
});

test("fetch follows redirects by the standard's rules", async () => {
  installHost();
  const fetch = followingRedirects(async (url, init) => {
    const { origin, searchParams } = new URL(url as string);
    const [status, location] = [Number(searchParams.get("status")), searchParams.get("to") ?? (url as string)];
    if (status) return new Response(null, { status, headers: { location } });
    const body = await new Response(init.body).text();
    return new Response([init.method, origin, body, new Headers(init.headers).get("authorization")].join());
  });
  const post = (query: string, redirect?: RequestRedirect) =>
    fetch(`https://a.example/?${query}`, { method: "POST", body: "sent", headers: { authorization: "key" }, redirect });
  assert.equal(await (await post("status=307&to=/b")).text(), "POST,https://a.example,sent,key");
  assert.equal(await (await post("status=301&to=https://b.example")).text(), "GET,https://b.example,,");
  assert.equal((await post("status=301&to=/b", "manual")).status, 301);
  await assert.rejects(post("status=301&to=/b", "error"), /answered with a redirect/);
  await assert.rejects(post("status=308"), /redirected over 20 times/);
});

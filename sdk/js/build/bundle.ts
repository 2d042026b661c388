/** Joins a plugin, its packages and the SDK into the one module that jco takes. */

import { SourceMap, type SourceMapPayload } from "node:module";
import path from "node:path";
import { rolldown } from "rolldown";
import type { Route } from "../src/component.ts";

const ENTRY = "\0entry";
const SDK = path.join(import.meta.dirname, "../src");

export async function bundle(app: string, manifest: object, routes: Route[]): Promise<string> {
  const entry = `
    import * as context from "mortise:plugin/context@0.1.1";
    import * as kv from "mortise:plugin/kv@0.1.1";
    import * as http from "mortise:plugin/http@0.1.1";
    import * as sql from "mortise:plugin/sql@0.1.1";
    import * as storage from "mortise:plugin/storage@0.1.1";
    import * as app from ${JSON.stringify(app)};
    import { component } from ${JSON.stringify(path.join(SDK, "component.ts"))};
    export const { manifest, tools, prompts, resources, completions, adapter } =
      component(app, ${JSON.stringify(manifest)}, ${JSON.stringify(routes)}, { ...context, ...kv, ...http, sql, storage });`;
  const build = await rolldown({
    input: ENTRY,
    external: /^mortise:/,
    platform: "browser",
    plugins: [
      { name: "entry", resolveId: (id) => (id === ENTRY ? id : null), load: (id) => (id === ENTRY ? entry : null) },
    ],
  });
  const [chunk] = (await build.generate({ dir: ".", format: "esm", codeSplitting: false, sourcemap: "hidden" })).output;
  const map = new SourceMap(JSON.parse(String(chunk.map)) as SourceMapPayload);
  const lines = chunk.code.split("\n").map((text, line) => {
    const origin = map.findEntry(line, text.length);
    return "originalSource" in origin ? `${origin.originalSource}:${origin.originalLine + 1}` : "";
  });
  // The engine reads no source maps, so a stack trace is translated with this.
  return `${chunk.code}\nconst MORTISE_LINES = ${JSON.stringify(lines)};\n`;
}

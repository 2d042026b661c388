/** Joins modules into one: a plugin with its packages and the SDK, or the engine's own part with its polyfills. */

import { SourceMap, type SourceMapPayload } from "node:module";
import path from "node:path";
import { type InputOptions, type OutputChunk, type Plugin, rolldown } from "rolldown";
import { parseSync, Visitor } from "rolldown/utils";
import type { Script } from "../src/engine/load.ts";
import { nodeModules } from "./node-modules.ts";
import type { Offers } from "./offers.ts";
import { SourceError } from "./validators.ts";

const SDK = path.join(import.meta.dirname, "../src");

export async function bundleApp(
  project: string,
  manifest: object,
  { routes, inputs, validators }: Offers,
): Promise<Script> {
  const quoted = JSON.stringify;
  const names = validators.map((_, index) => `mortiseValidator${index}`);
  const entry = `
    import ${quoted(path.join(SDK, "globals.ts"))};
    import * as app from ${quoted(path.join(project, "app.ts"))};
    import { component, warmUp } from ${quoted(path.join(SDK, "component.ts"))};
    ${validators.map(({ file }, index) => `import { ${names[index]} } from ${quoted(file)};`).join("\n")}
    const offers = { ...JSON.parse(${quoted(quoted({ manifest, routes, inputs }))}), validators: [${names.join()}] };
    await warmUp(MORTISE_IMPORTS);
    MORTISE_LOADED(component(app, offers, MORTISE_IMPORTS));`;
  // A validator need not be exported, so its file gets an export for it.
  const exporting: Plugin = {
    name: "validators",
    transform(code, id) {
      const own = validators.flatMap(({ file, name }, index) => (file === id ? [`${name} as ${names[index]}`] : []));
      return own.length > 0 ? { code: `${code}\nexport { ${own.join()} };`, map: null } : null;
    },
  };
  const transform: InputOptions["transform"] = {
    inject: { Buffer: ["node:buffer", "Buffer"] },
    define: { "import.meta": "{}", global: "globalThis" },
  };
  const chunk = await bundle(project, entry, "esm", { plugins: [exporting], transform });
  const map = new SourceMap(JSON.parse(String(chunk.map)) as SourceMapPayload);
  const lines = chunk.code.split("\n").map((text, line) => {
    const origin = map.findEntry(line, text.length);
    return "originalSource" in origin ? `${origin.originalSource}:${origin.originalLine + 1}` : "";
  });
  return { code: withoutPropertyLiterals(chunk.code.replace(/^export \{\s*\};?$/m, "")), lines };
}

/** Bundles the module `entry` into a script. What it exports is in the variable `engine`. */
export async function bundleEngine(project: string, entry: string): Promise<string> {
  const source = `${entry}\nexport * from ${JSON.stringify(path.join(SDK, "engine/load.ts"))};`;
  return (await bundle(project, source, "iife", { treeshake: false })).code;
}

async function bundle(
  project: string,
  entry: string,
  format: "esm" | "iife",
  options: InputOptions & { plugins?: Plugin[] },
): Promise<OutputChunk> {
  const [input, faults] = [path.join(project, "mortise/entry.js"), [] as string[]];
  const own: Plugin = {
    name: "entry",
    resolveId: (id) => (id === input ? id : null),
    load: (id) => (id === input ? entry : null),
  };
  const build = await rolldown({
    ...options,
    input,
    cwd: project,
    platform: "browser",
    plugins: [own, nodeModules(project, faults), ...(options.plugins ?? [])],
    // The bundler would only warn of an import that it cannot find, and the plugin would fail when it got there.
    onLog: (_, log) => void (log.code === "UNRESOLVED_IMPORT" && faults.push(log.message)),
  });
  try {
    const output = {
      dir: project,
      format,
      name: "engine",
      codeSplitting: false,
      comments: false,
      sourcemap: "hidden",
    } as const;
    const [chunk] = (await build.generate(output)).output;
    if (faults.length === 0) return chunk;
  } catch (error) {
    faults.push((error as Error).message);
  } finally {
    await build.close();
  }
  throw new SourceError(faults.slice(0, 5).join("\n"));
}

/** The engine cannot even parse `/\p{L}/u`. As a call of `RegExp`, it reaches the polyfill. No line moves. */
function withoutPropertyLiterals(code: string): string {
  if (!/\\p\{/i.test(code)) return code;
  let [result, done] = ["", 0];
  const visitor = new Visitor({
    Literal(node) {
      if (!("regex" in node) || !/[uv]/.test(node.regex.flags) || !/\\p\{/i.test(node.regex.pattern)) return;
      const made = `new globalThis.RegExp(${JSON.stringify(node.regex.pattern)}, "${node.regex.flags}")`;
      result += `${code.slice(done, node.start)} ${made}`;
      done = node.end;
    },
  });
  visitor.visit(parseSync("script.mjs", code).program);
  return result + code.slice(done);
}

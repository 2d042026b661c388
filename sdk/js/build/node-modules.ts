/** Decides what becomes of an import of Node's own modules, or of native code. */

import fs from "node:fs";
import { isBuiltin } from "node:module";
import path from "node:path";
import type { Plugin, PluginContext } from "rolldown";

/** These only compute, so unenv's versions of them work anywhere. */
const PORTABLE = ["assert", "buffer", "events", "path", "querystring", "string_decoder", "url", "util"];
const WAYS_OUT: [RegExp, string][] = [
  [/^fs/, "Read granted folders with the SDK's `files`"],
  [/^(https?|http2|net|tls|dns)/, "Send requests with `fetch`"],
  [/^child_process/, "Run granted commands with the SDK's `process`"],
  [/^crypto/, "Use the global `crypto`"],
  [/^(stream|zlib)/, "Use the web's streams, such as `CompressionStream`"],
];

/** A plugin of the bundler's. It adds a sentence to `faults` for each import that cannot work. */
export function nodeModules(project: string, faults: string[]): Plugin {
  const refused: { id: string; importer: string }[] = [];
  return {
    name: "node-modules",
    async resolveId(id, importer = project) {
      if (!isBuiltin(id) && !id.endsWith(".node")) return null;
      const name = id.replace(/^node:/, "");
      // A package's `browser` field may leave the module out, or another package may stand in for it.
      const instead = isBuiltin(id) && id === name && (await this.resolve(id, importer, { skipSelf: true }));
      if (instead && !instead.external) return instead;
      const portable =
        PORTABLE.includes(name) && (await this.resolve(`unenv/node/${name}`, path.join(project, "app.ts")));
      if (portable) return portable;
      refused.push({ id, importer });
      return { id, external: true };
    },
    buildEnd() {
      faults.push(...new Set(refused.map(({ id, importer }) => explain(this, project, id, importer))));
    },
  };
}

function explain(context: PluginContext, project: string, id: string, importer: string): string {
  const need = isBuiltin(id) ? `Node's \`${id}\`` : "native code";
  const way = WAYS_OUT.find(([modules]) => modules.test(id.replace(/^node:/, "")))?.[1];
  // The importers of the importer, nearest first, up to a file of the author's.
  const chain = new Map([[importer, id]]);
  for (const [file, imported] of chain) {
    const name = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1];
    if (!name) {
      const place = `${path.relative(project, file)}:${lineOf(file, imported)}`;
      if (file === importer) return `${place}: a plugin cannot use ${need}. ${way ?? "Use the web's APIs"}.`;
      const advice = `Use a package that runs in a browser${way ? `. ${way}` : ""}`;
      return `${place}: the package \`${imported}\` needs ${need}, which a plugin cannot use. ${advice}.`;
    }
    const { importers = [], dynamicImporters = [] } = context.getModuleInfo(file) ?? {};
    for (const parent of [...importers, ...dynamicImporters]) if (!chain.has(parent)) chain.set(parent, name);
  }
  return `${path.relative(project, importer)} needs ${need}, which a plugin cannot use.`;
}

function lineOf(file: string, specifier: string): number {
  const lines = fs.existsSync(file) ? fs.readFileSync(file, "utf8").split("\n") : [];
  return Math.max(1, 1 + lines.findIndex((line) => ['"', "'"].some((quote) => line.includes(quote + specifier))));
}

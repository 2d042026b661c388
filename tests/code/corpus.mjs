// The TypeScript sources that npm packages ship, set up as projects.
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const CORPORA = {
  rxjs: { name: "rxjs", folders: ["src"], paths: {} },
  xterm: {
    name: "@xterm/xterm",
    folders: ["src", "typings"],
    paths: { "browser/*": ["./src/browser/*"], "common/*": ["./src/common/*"], "vs/*": ["./src/vs/*"] },
  },
};

/** Copies a corpus into `folder`, with a tsconfig.json. */
export function copyCorpus(corpus, folder) {
  const { name, folders, paths } = CORPORA[corpus];
  const installed = fileURLToPath(new URL(`node_modules/${name}`, import.meta.url));
  const filter = (path) => !path.endsWith(".js") && !path.endsWith(".json");
  mkdirSync(folder, { recursive: true });
  for (const part of folders) cpSync(join(installed, part), join(folder, part), { recursive: true, filter });
  const compilerOptions = { strict: true, target: "esnext", module: "preserve", experimentalDecorators: true, paths };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
}

// The TypeScript sources that npm packages ship, set up as projects.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Copies an installed package's `src` into `folder`, with a tsconfig.json. */
export function copyCorpus(name, folder) {
  const filter = (path) => !path.endsWith(".js") && !path.endsWith(".json");
  cpSync(join(import.meta.dirname, "node_modules", name, "src"), join(folder, "src"), { recursive: true, filter });
  const compilerOptions = { strict: true, target: "esnext", module: "preserve" };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
}

// The TypeScript sources that npm packages ship, set up as projects.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** What some packages need beyond the defaults: a part of `src` to leave out, or their own compiler options. */
const ADJUSTMENTS = {
  "@xterm/xterm": { options: { paths: { "*": ["./src/*"] }, experimentalDecorators: true } },
  zod: { without: /\/src\/(v4|v4-mini|index\.ts)|\/(tests|benchmarks)$/ },
};

/** Copies the `src` of a package that is installed in `installedIn` into `folder`, with a tsconfig.json. */
export function copyCorpus(name, folder, installedIn = import.meta.dirname) {
  const { options, without } = ADJUSTMENTS[name] ?? {};
  const source = join(installedIn, "node_modules", name, "src");
  const filter = (path) => path === source || !(path.endsWith(".js") || path.endsWith(".json") || without?.test(path));
  cpSync(source, join(folder, "src"), { recursive: true, filter });
  const compilerOptions = { strict: true, target: "esnext", module: "preserve", ...options };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
}

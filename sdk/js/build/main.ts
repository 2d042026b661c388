/** Builds the `app.ts` of the current folder into the component that the first argument names. */

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { bundle } from "./bundle.ts";
import { readOffers } from "./offers.ts";
import { SourceError } from "./schema.ts";

const output = path.resolve(process.argv[2] ?? "plugin.wasm");
const app = path.resolve("app.ts");
const script = `${output}.js`;

try {
  const { name, version, description = "" } = JSON.parse(fs.readFileSync("package.json", "utf8"));
  const { lists, routes } = readOffers(app);
  fs.writeFileSync(script, await bundle(app, { name, version, description, ...lists }, routes));
  const wit = path.join(import.meta.dirname, "../wit");
  const options = ["--wit", wit, "--world-name", "plugin", "--disable", "fetch-event", "--out", output];
  const jco = spawnSync(process.execPath, ["node_modules/.bin/jco", "componentize", script, ...options], {
    stdio: "inherit",
  });
  process.exitCode = jco.status ?? 1;
} catch (error) {
  if (!(error instanceof SourceError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
} finally {
  fs.rmSync(script, { force: true });
}

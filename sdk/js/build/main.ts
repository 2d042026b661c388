/** Builds the `app.ts` of the current folder into the component that the first argument names. */

import path from "node:path";
import { componentize, componentSource, readProject } from "./project.ts";
import { SourceError } from "./validators.ts";

const project = process.cwd();

try {
  const { script, needs } = await readProject(project);
  componentize(project, await componentSource(project, needs, script), path.resolve(process.argv[2] ?? "plugin.wasm"));
} catch (error) {
  if (!(error instanceof SourceError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}

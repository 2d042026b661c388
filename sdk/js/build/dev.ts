/**
 * Builds for `mortise plugin dev`. It keeps running, since most of a type check's time goes into reading the libraries.
 *
 * Each line of stdin is a request, `{"step": ..., "output": FILE}`, and gets a line of JSON on stdout. The step `script`
 * bundles the project and gives its `needs`. The step `engine` builds a component for those. Either may give an `error`.
 */

import fs from "node:fs";
import readline from "node:readline";
import type { Needs } from "./polyfills.ts";
import { componentize, componentSource, readProject } from "./project.ts";
import { SourceError } from "./validators.ts";

const project = process.cwd();
let needs: Needs | undefined;

for await (const line of readline.createInterface({ input: process.stdin })) {
  const { step, output } = JSON.parse(line);
  try {
    if (step === "script") {
      const read = await readProject(project);
      fs.writeFileSync(output, JSON.stringify(read.script));
      needs = read.needs;
    } else {
      componentize(project, await componentSource(project, needs!), output);
    }
    console.log(JSON.stringify({ needs }));
  } catch (error) {
    console.log(JSON.stringify({ error: error instanceof SourceError ? error.message : (error as Error).stack }));
  }
}

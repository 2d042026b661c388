/**
 * Runs a plugin's script in the JavaScript engine. This folder is the part of a component that an edit seldom changes.
 *
 * A build loads the script once, and the component is a snapshot of the result. Under `mortise plugin dev`, each call
 * loads the latest script, which the host hands over.
 */

import { traceOf } from "./trace.ts";

/** A plugin, its packages and the SDK, bundled. */
export interface Script {
  code: string;
  /** The `file:line` of each line of the code, since the engine reads no source maps. */
  lines: string[];
}

type Exports = Record<string, Record<string, (...values: unknown[]) => unknown>>;

/** The key in the host's storage under which `mortise plugin dev` has the script. */
const DEV_SCRIPT = "mortise:dev/script.json";

const FUNCTIONS = {
  manifest: "describe",
  tools: "call",
  prompts: "get",
  resources: "read",
  completions: "complete",
  adapter: "fetch",
};

/** A script's code as a function. */
type Run = (imports: object, lines: string[], loaded: (exports: Exports) => void) => Promise<void>;

/** The source of a {@link Run}. Each line of the code keeps its number. */
export function asFunction(code: string): string {
  return `(async function (MORTISE_IMPORTS, MORTISE_LINES, MORTISE_LOADED) { "use strict"; ${code}\n})`;
}

/** Gives the exports of the WIT world. `code` is the script's own, or the function that it was made into. */
export async function load(
  { code, lines }: { code: string | Run; lines: string[] },
  imports: object,
): Promise<Exports> {
  let exports: Exports = {};
  try {
    // oxlint-disable-next-line no-eval -- Running the plugin's own code is this function's job.
    const run: Run = typeof code === "string" ? (0, eval)(asFunction(code)) : code;
    await run(imports, lines, (loaded) => (exports = loaded));
  } catch (error) {
    console.error(traceOf(error, lines));
    // oxlint-disable-next-line preserve-caught-error -- It is printed above, with the author's own lines.
    throw new Error("code at the top of a module failed");
  }
  return exports;
}

/** Gives exports that load the latest script when they are first called. */
export function loadInEachCall(imports: { storage: { get(key: string): Uint8Array } }): Exports {
  let loaded: Promise<Exports> | undefined;
  const latest = () =>
    (loaded ??= load(JSON.parse(new TextDecoder().decode(imports.storage.get(DEV_SCRIPT))), imports));
  const exports = Object.entries(FUNCTIONS).map(([part, name]) => [
    part,
    { [name]: async (...values: unknown[]) => (await latest())[part]![name]!(...values) },
  ]);
  return Object.fromEntries(exports);
}

/** The steps from a project's source to a component. */

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { asFunction, type Script } from "../src/engine/load.ts";
import { bundleApp, bundleEngine } from "./bundle.ts";
import { readOffers } from "./offers.ts";
import { type Needs, needsOf, polyfills } from "./polyfills.ts";
import { SourceError } from "./validators.ts";

/** The version of WASI whose WIT comes with jco. */
const WASI = "0.2.12";
const WORLD = `package mortise:javascript;
world plugin {
  include mortise:plugin/plugin@0.1.1;
  import wasi:filesystem/types@${WASI};
  import wasi:filesystem/preopens@${WASI};
}`;
const INTERFACES = ["context", "kv", "http", "sql", "storage", "platform", "process"];
const EXPORTS = ["manifest", "tools", "prompts", "resources", "completions", "adapter"];

/** Checks the types of a project, and bundles it. */
export async function readProject(project: string): Promise<{ script: Script; needs: Needs }> {
  const { name, version, description = "", mortise } = readPackage(project);
  let offers;
  try {
    offers = readOffers(path.join(project, "app.ts"));
  } catch (error) {
    // The bundler says more about an import of Node's than the type checker does.
    if (/Cannot find (module|name)/.test(String(error))) {
      await bundleApp(project, {}, { lists: {}, routes: [], inputs: [], validators: [] });
    }
    throw error;
  }
  const script = await bundleApp(project, { name, version, description, ...offers.lists }, offers);
  return { script, needs: needsOf(script, project, mortise?.locales ?? []) };
}

/**
 * The module that jco takes. With no script, the component loads the latest one in each call.
 *
 * The script is part of it because the engine compiles a module whole, during the build. Of what `eval` is given, it
 * compiles each function when that is first called, which would be in every call. The script goes first, so that its
 * lines keep their numbers. It can see the module's own names, so those all start with `MORTISE_`.
 */
export async function componentSource(project: string, needs: Needs, script?: Script): Promise<string> {
  const loading = script
    ? `engine.load({ code: MORTISE_CODE, lines: ${JSON.stringify(script.lines)} }, imports)`
    : "engine.loadInEachCall(imports)";
  return `const MORTISE_CODE = ${asFunction(script?.code ?? "")};
    ${INTERFACES.map((name) => `import * as MORTISE_${name} from "mortise:plugin/${name}@0.1.1";`).join("\n")}
    import { getDirectories as MORTISE_getDirectories } from "wasi:filesystem/preopens@${WASI}";
    const { ${EXPORTS.map((name) => `${name}: MORTISE_${name}`).join()} } = await (() => {
      const imports = { ...MORTISE_context, ...MORTISE_kv, ...MORTISE_http, getDirectories: MORTISE_getDirectories,
        sql: MORTISE_sql, storage: MORTISE_storage, platform: MORTISE_platform, process: MORTISE_process };
      ${await bundleEngine(project, polyfills(needs, project))}
      return ${loading};
    })();
    export { ${EXPORTS.map((name) => `MORTISE_${name} as ${name}`).join()} };`;
}

export function componentize(project: string, source: string, output: string): void {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "mortise-"));
  try {
    const [jco, wit] = [path.join(project, "node_modules/@bytecodealliance/jco"), path.join(folder, "wit")];
    const copy = (from: string, name: string) => fs.cpSync(from, path.join(wit, "deps", name), { recursive: true });
    copy(path.join(import.meta.dirname, "../wit"), "mortise");
    for (const name of ["wasi-io", "wasi-clocks", "wasi-filesystem"])
      copy(path.join(jco, "lib/wit/builtin", WASI, name), name);
    fs.writeFileSync(path.join(wit, "world.wit"), WORLD);
    fs.writeFileSync(path.join(folder, "plugin.js"), source);
    const options = ["--wit", wit, "--world-name", "plugin", "--disable", "fetch-event", "--out", output];
    const command = [
      path.join(project, "node_modules/.bin/jco"),
      "componentize",
      path.join(folder, "plugin.js"),
      ...options,
    ];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: "utf8" });
    // If top-level code threw, its own stack is all that the author needs of jco's message.
    const thrown = /\(wizer .*\n([^]*?)\nException while evaluating top-level script/.exec(stderr)?.[1];
    if (status !== 0) throw new SourceError(thrown ?? stdout + stderr);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

function readPackage(project: string) {
  try {
    const read = JSON.parse(fs.readFileSync(path.join(project, "package.json"), "utf8").replace(/^\uFEFF/, ""));
    if (read.mortise?.locales) read.mortise.locales = Intl.getCanonicalLocales(read.mortise.locales);
    return read;
  } catch (error) {
    throw new SourceError(`package.json is not valid: ${(error as Error).message}`);
  }
}

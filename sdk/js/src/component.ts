/** The exports of the WIT world, over the functions of `app.ts`. The build writes the entry that calls this. */

import { described, type Input, prepared, type Validator } from "./arguments.ts";
import { traceOf } from "./engine/trace.ts";
import { call, type Imports, type WitFailure } from "./host.ts";
import { type Completion, Content, Failure } from "./results.ts";
import { wasiFiles } from "./wasi-files.ts";

export type Kind = "tool" | "prompt" | "resource" | "dataset" | "completions";

/** How to call one exported function. */
export interface Route {
  kind: Kind;
  name: string;
  exported: string;
  /** The arguments in order, unless the function takes them as one object. */
  parameters?: string[];
}

/** What the build found in the source. */
interface Offers {
  manifest: object;
  routes: Route[];
  /** The schema of each route's arguments. */
  inputs: Input[];
  validators: Validator[];
}

type WitImports = Omit<Imports, "files"> & { getDirectories: Parameters<typeof wasiFiles>[0] };

type Reply =
  | { tag: "value" | "content"; val: string }
  | { tag: "needs-input"; val: { questions: string; state: string | undefined } };

/** The `file:line` of each line of the bundle, which the engine passes to it. */
declare const MORTISE_LINES: string[];

export function component(app: Record<string, unknown>, offers: Offers, imports: WitImports) {
  const { manifest, routes, inputs, validators } = offers;
  call.imports = { ...imports, files: wasiFiles(imports.getDirectories) };
  call.endsAtQuestion = true;

  function find(kind: Kind, name: string): [Route, (...values: unknown[]) => unknown] {
    const route = routes.find((candidate) => candidate.kind === kind && candidate.name === name);
    if (route) return [route, app[route.exported] as () => unknown];
    throw new Failure(kind === "dataset" ? "unsupported" : "not_found", `This plugin has no ${kind} \`${name}\`.`);
  }

  async function reply(kind: Kind, name: string, json: string): Promise<Reply> {
    try {
      const [route, run] = find(kind, name);
      const given = (await prepared(inputs[routes.indexOf(route)]!, JSON.parse(json), validators)) as object;
      const named = new Map(Object.entries(given));
      const result = await run(
        ...(route.parameters?.map((parameter) => named.get(parameter)) ?? [Object.setPrototypeOf(given, null)]),
      );
      if (!call.unanswered) {
        if (result instanceof Content) return { tag: "content", val: JSON.stringify(result.mcpResult) };
        return { tag: "value", val: JSON.stringify(result ?? null) };
      }
    } catch (error) {
      if (!call.unanswered) throw leaving(error);
    }
    // The question goes out whatever the function did after it, since a `catch` may have taken it for a failure.
    const state = call.remembered ?? imports.state();
    return { tag: "needs-input", val: { questions: JSON.stringify(call.unanswered!.questions), state } };
  }

  async function complete(json: string): Promise<unknown> {
    if (!routes.some((route) => route.kind === "completions")) return [];
    const { ref, argument, context } = JSON.parse(json);
    const others = context?.arguments ?? {};
    const completion: Completion = { of: ref.name ?? ref.uri, argument: argument.name, typed: argument.value, others };
    try {
      return await find("completions", "")[1](completion);
    } catch (error) {
      throw leaving(error);
    }
  }

  async function page(dataset: string, query: string, cursor?: string): Promise<string> {
    try {
      return JSON.stringify(await find("dataset", dataset)[1](JSON.parse(query), cursor));
    } catch (error) {
      throw leaving(error);
    }
  }

  return {
    manifest: {
      describe: () => JSON.stringify({ ...(described(manifest, validators) as object), ...(app.manifest as object) }),
    },
    tools: { call: (name: string, json: string) => reply("tool", name, json) },
    prompts: { get: (name: string, json: string) => reply("prompt", name, json) },
    resources: { read: (name: string, _uri: string, json: string) => reply("resource", name, json) },
    completions: { complete },
    adapter: { fetch: page },
  };
}

/**
 * Runs the SDK's part of a call, so that a build's snapshot holds the built-in functions that it uses, compiled.
 * Otherwise the engine would compile them again in each call.
 */
export async function warmUp(imports: WitImports): Promise<void> {
  const route: Route = { kind: "tool", name: "sample", exported: "sample", parameters: ["text", "count"] };
  const properties = { text: { type: "string" }, count: { type: "integer", $default: 1 } };
  const offers = { manifest: {}, routes: [route], inputs: [{ type: "object", properties }], validators: [] };
  const { tools } = component({ sample: (text: string) => ({ text }) }, offers, imports);
  for (let run = 0; run < 30; run++) await tools.call("sample", '{"text":"a"}');
}

/** What to throw to the bindings, which return a plain object as the WIT failure. Anything else must make them trap. */
function leaving(error: unknown): WitFailure | Error {
  if (error instanceof Failure) {
    return { code: error.code, message: error.message, details: JSON.stringify(error.details) };
  }
  console.error(traceOf(error, MORTISE_LINES));
  const crash = new Error("the exception above was not caught");
  // The bindings have another `Error` than ours, and would take this for a WIT failure. They read `payload` first.
  return Object.defineProperty(crash, "payload", {
    get() {
      throw crash;
    },
  });
}

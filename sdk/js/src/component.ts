/** The exports of the WIT world, over the functions of `app.ts`. The build writes the entry that calls this. */

import { NeedsInput } from "./ask.ts";
import { call, host, type Imports, type WitFailure } from "./host.ts";
import { Content, Failure } from "./results.ts";

export type Kind = "tool" | "prompt" | "resource" | "dataset";

/** How to call one exported function. */
export interface Route {
  kind: Kind;
  name: string;
  exported: string;
  /** The arguments in order, unless the function takes them as one object. */
  parameters?: string[];
}

type Reply =
  | { tag: "value" | "content"; val: string }
  | { tag: "needs-input"; val: { questions: string; state: string | undefined } };

/** The `file:line` of each line of the bundle, which the build appends to it. */
declare const MORTISE_LINES: string[];

export function component(app: Record<string, unknown>, manifest: object, routes: Route[], imports: Imports): object {
  call.imports = imports;

  function find(kind: Kind, name: string): [Route, (...values: unknown[]) => unknown] {
    const route = routes.find((candidate) => candidate.kind === kind && candidate.name === name);
    if (route) return [route, app[route.exported] as () => unknown];
    throw new Failure(kind === "dataset" ? "unsupported" : "not_found", `This plugin has no ${kind} \`${name}\`.`);
  }

  async function reply(kind: Kind, name: string, json: string): Promise<Reply> {
    try {
      const [{ parameters }, run] = find(kind, name);
      const given = Object.setPrototypeOf(JSON.parse(json), null);
      const result = await run(...(parameters?.map((parameter) => given[parameter]) ?? [given]));
      if (result instanceof Content) return { tag: "content", val: JSON.stringify(result.mcpResult) };
      return { tag: "value", val: JSON.stringify(result ?? null) };
    } catch (error) {
      if (!(error instanceof NeedsInput)) throw leaving(error);
      const state = call.remembered ?? host((from) => from.state());
      return { tag: "needs-input", val: { questions: JSON.stringify(error.questions), state } };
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
    manifest: { describe: () => JSON.stringify({ ...manifest, ...(app.manifest as object) }) },
    tools: { call: (name: string, json: string) => reply("tool", name, json) },
    prompts: { get: (name: string, json: string) => reply("prompt", name, json) },
    resources: { read: (name: string, _uri: string, json: string) => reply("resource", name, json) },
    completions: { complete: () => [] },
    adapter: { fetch: page },
  };
}

/** What to throw to the bindings, which return a plain object as the WIT failure and trap on an `Error`. */
function leaving(error: unknown): WitFailure | Error {
  if (error instanceof Failure) {
    return { code: error.code, message: error.message, details: JSON.stringify(error.details) };
  }
  const frames = String((error as Error | undefined)?.stack ?? "").matchAll(/^(.*)@.*?:(\d+):\d+$/gm);
  const trace = [...frames].flatMap(([, name, line]) => {
    const place = MORTISE_LINES[Number(line) - 1];
    return place ? [`    at ${name || "<anonymous>"} (${place})`] : [];
  });
  console.error([String(error), ...trace].join("\n"));
  return new Error("the exception above was not caught");
}

/** `\p{...}` in regular expressions, which the engine lacks. Each becomes the ranges that it stands for. */

import { define } from "./define.ts";

/** For each property, the first code point of each range, and the one after its last. */
export type Properties = Record<string, number[]>;

const END = 0x110000;

export function installUnicodeProperties(properties: Properties): void {
  function make(Native: RegExpConstructor, [pattern, flags]: unknown[], target: Function = Native): RegExp {
    const source = pattern instanceof Native ? pattern.source : pattern;
    const given = String(flags ?? (pattern instanceof Native ? pattern.flags : ""));
    if (typeof source !== "string" || !/[uv]/.test(given) || !/\\p\{/i.test(source)) {
      return Reflect.construct(Native, [pattern, flags], target);
    }
    const made = Reflect.construct(Native, [expand(source, given, properties), given], target);
    // Code that builds one expression from another's source must find what it wrote there.
    return Object.defineProperty(made, "source", { value: source });
  }
  const apply = (Native: RegExpConstructor, _: unknown, values: unknown[]) => make(Native, values);
  define(globalThis, { RegExp: new Proxy(RegExp, { construct: make, apply }) });
  define(RegExp.prototype, { constructor: RegExp });
}

function expand(source: string, flags: string, properties: Properties): string {
  let depth = 0;
  return source.replaceAll(/\\([pP])\{([^}]*)\}|\\.|[[\]]/gs, (token: string, letter?: string, name = "") => {
    // Only with the flag `v` can a class hold another.
    const nests = flags.includes("v");
    if (token === "[") depth = nests ? depth + 1 : 1;
    if (token === "]") depth -= 1;
    if (!letter) return token;
    const edges = Object.hasOwn(properties, name) ? properties[name] : undefined;
    if (!edges)
      throw new SyntaxError(`The build found no \\p{${name}} in the source. Write it out whole, in any string.`);
    const ranges = rangesOf(letter === "p" ? edges : [0, ...edges, END]);
    return depth > 0 && !nests ? ranges : `[${ranges}]`;
  });
}

function rangesOf(edges: number[]): string {
  let ranges = "";
  for (let index = 0; index < edges.length; index += 2) {
    const [first, last] = [edges[index]!, edges[index + 1]! - 1];
    if (first <= last) ranges += `\\u{${first.toString(16)}}-\\u{${last.toString(16)}}`;
  }
  return ranges;
}

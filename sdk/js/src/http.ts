/**
 * Outbound HTTP, to granted origins. The host attaches the tenant's credentials.
 *
 * `fetch` works too, under the same policy. What this adds is the reason for a refusal, as a {@link Failure}.
 */

import { host } from "./host.ts";
import { Failure } from "./results.ts";

export interface Options {
  /** Added to the URL, but for those that are undefined. */
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  /** Sent as JSON, with its content type. */
  json?: unknown;
  body?: string | Uint8Array;
}

/** A whole reply. Header names are in lower case, and the values of a repeated one are joined by commas. */
export interface Response {
  status: number;
  headers: Record<string, string>;
  body: Uint8Array;
  text(): string;
  json<T>(): T;
}

/** Sends a request and waits. Any status is a reply, and redirects are not followed. */
export function send(method: string, address: string, options: Options = {}): Response {
  const [url, headers] = [new URL(address), new Headers(options.headers)];
  for (const [name, value] of Object.entries(options.query ?? {})) {
    if (value !== undefined) url.searchParams.append(name, String(value));
  }
  if (options.json !== undefined && !headers.has("content-type")) headers.set("content-type", "application/json");
  const content = JSON.stringify(options.json) ?? options.body ?? "";
  const body = typeof content === "string" ? new TextEncoder().encode(content) : content;
  const reply = host((imports) => imports.send({ method, url: url.href, headers: [...headers], body }));

  const text = (): string => decoded(reply.body, reply.headers.find(([name]) => name === "content-type")?.[1]);
  const json = <T>(): T => {
    try {
      // JSON is UTF-8, whatever the header says, unless it cannot be.
      return JSON.parse(strictUtf8(reply.body) ?? text());
    } catch (error) {
      throw new Failure("upstream", `The HTTP ${reply.status} reply is not JSON: ${(error as Error).message}`);
    }
  };
  const joined = new Map<string, string>();
  for (const [name, value] of reply.headers) {
    joined.set(name, joined.has(name) ? `${joined.get(name)}, ${value}` : value);
  }
  return { ...reply, headers: Object.fromEntries(joined), text, json };
}

/** A body as text, in the encoding that the reply names. If it names none, that is UTF-8 or else Windows-1252. */
function decoded(body: Uint8Array, contentType = ""): string {
  const named = /charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1];
  try {
    if (named) return new TextDecoder(named).decode(body);
  } catch {
    // A name that is no encoding counts as none.
  }
  const text = new TextDecoder().decode(body);
  // One letter beyond ASCII that is valid UTF-8 shows that the rest is too, even if the body was cut within another.
  return text.includes("\ufffd") && !/[\u0080-\ufffc]/.test(text) ? new TextDecoder("windows-1252").decode(body) : text;
}

function strictUtf8(body: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(body);
  } catch {
    return undefined;
  }
}

/** Sends a GET request. */
export function get(url: string, options?: Options): Response {
  return send("GET", url, options);
}

/** Sends a POST request. */
export function post(url: string, options?: Options): Response {
  return send("POST", url, options);
}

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

  const text = (): string => new TextDecoder().decode(reply.body);
  const json = <T>(): T => {
    try {
      return JSON.parse(text());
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

/** Sends a GET request. */
export function get(url: string, options?: Options): Response {
  return send("GET", url, options);
}

/** Sends a POST request. */
export function post(url: string, options?: Options): Response {
  return send("POST", url, options);
}

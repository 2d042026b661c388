/** Small values that outlast the call, apart for each tenant and plugin. */

import { host } from "./host.ts";

/** The text under `key`. */
export function get(key: string): string | undefined {
  const bytes = getBytes(key);
  return bytes && new TextDecoder().decode(bytes);
}

/** The bytes under `key`. */
export function getBytes(key: string): Uint8Array | undefined {
  return host((imports) => imports.get(key));
}

/** Stores a value. Fails with `kv_limit` past the quota. */
export function set(key: string, value: string | Uint8Array): void {
  host((imports) => imports.set(key, typeof value === "string" ? new TextEncoder().encode(value) : value));
}

/** Removes a value, if there is one. */
function remove(key: string): void {
  host((imports) => imports.delete(key));
}
// A reserved word can name an export, but not a function.
export { remove as delete };

/** The keys that start with `prefix`, in order. */
export function keys(prefix = ""): string[] {
  return host((imports) => imports.keys(prefix));
}

/**
 * Large values that save work in later calls, such as an index. Any may be gone by the next call. Ask for room with
 * `limits: { storage: "64 MiB" }`.
 */

import { host } from "./host.ts";

/** How much of a value is handed to the host at once. It must be less than the limit on output. */
const PART_BYTES = 256 << 10;

/** The value under `key`, if it is still there. */
export function get(key: string): Uint8Array | undefined {
  return host((imports) => imports.storage.get(key));
}

/** Stores a value. The oldest others make way for it. Fails with `storage_limit` if it is larger than the quota. */
export function set(key: string, value: Uint8Array): void {
  host(({ storage }) => {
    let start = 0;
    for (; value.length - start > PART_BYTES; start += PART_BYTES) storage.stage(value.slice(start, start + PART_BYTES));
    storage.set(key, value.slice(start));
  });
}

/**
 * The granted folders: the workspace, at `context.workspace()`, and each of the manifest's `folders` at `/mnt/NAME`.
 *
 * Paths are absolute. A fault is a `Failure` with the code `not_found`, `denied` or `file_error`.
 */

import { type Entry, host } from "./host.ts";

export type { Entry };

/** A file's bytes. */
export function read(path: string): Uint8Array {
  return host(({ files }) => files.read(path));
}

/** A file's text, which is UTF-8. */
export function readText(path: string): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(read(path));
}

/** Makes or replaces a file. Text is written as UTF-8. */
export function write(path: string, contents: string | Uint8Array): void {
  host(({ files }) => files.write(path, typeof contents === "string" ? new TextEncoder().encode(contents) : contents));
}

/** What a folder holds, in the order of the names. */
export function list(folder: string): Entry[] {
  return host(({ files }) => files.list(folder)).toSorted((one, two) => (one.name < two.name ? -1 : 1));
}

/** Makes a folder in one that exists. */
export function makeFolder(path: string): void {
  host(({ files }) => files.makeFolder(path));
}

/** Removes a file. */
export function remove(path: string): void {
  host(({ files }) => files.remove(path));
}

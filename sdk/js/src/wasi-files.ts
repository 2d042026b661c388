/** The SDK's files, over `wasi:filesystem`. */

import type { Entry, Imports } from "./host.ts";
import { Failure } from "./results.ts";

interface Descriptor {
  openAt(follow: object, path: string, open: object, access: object): Descriptor;
  read(length: bigint, offset: bigint): [Uint8Array, boolean];
  write(bytes: Uint8Array, offset: bigint): bigint;
  readDirectory(): { readDirectoryEntry(): { type: string; name: string } | undefined };
  createDirectoryAt(path: string): void;
  unlinkFileAt(path: string): void;
}

/** How much crosses at once. It must be less than the limit on output. */
const PART_BYTES = 256 << 10;
const KINDS: Record<string, Entry["kind"]> = { "regular-file": "file", directory: "folder", "symbolic-link": "link" };
const DENIALS = ["access", "not-permitted", "read-only"];

export function wasiFiles(getDirectories: () => [Descriptor, string][]): Imports["files"] {
  let mounts: [Descriptor, string][] | undefined;

  /** Runs `use` with the granted folder that holds the path, and the rest of the path. */
  function at<T>(path: string, use: (mount: Descriptor, rest: string) => T): T {
    mounts ??= getDirectories().toSorted(([, one], [, two]) => two.length - one.length);
    const [mount, name] = mounts.find(([, folder]) => `${path}/`.startsWith(`${folder}/`)) ?? [];
    if (!mount) throw new Failure("denied", `${path} is in no folder that the plugin was granted.`);
    try {
      return use(mount, path.slice(name!.length).replace(/^\/+/, "") || ".");
    } catch (error) {
      const code = (error as { payload?: unknown }).payload;
      if (typeof code !== "string") throw error;
      if (code === "no-entry") throw new Failure("not_found", `There is no ${path}.`);
      throw new Failure(DENIALS.includes(code) ? "denied" : "file_error", `${path}: ${code.replaceAll("-", " ")}.`);
    }
  }

  function opened<T>(path: string, open: object, access: object, use: (file: Descriptor) => T): T {
    return at(path, (mount, rest) => closing(mount.openAt({ symlinkFollow: true }, rest, open, access), use));
  }

  return {
    read: (path) => opened(path, {}, { read: true }, readAll),
    write: (path, bytes) =>
      opened(path, { create: true, truncate: true }, { write: true }, (file) => writeAll(file, bytes)),
    list: (path) => opened(path, { directory: true }, { read: true }, entriesOf),
    makeFolder: (path) => at(path, (mount, rest) => mount.createDirectoryAt(rest)),
    remove: (path) => at(path, (mount, rest) => mount.unlinkFileAt(rest)),
  };
}

function readAll(file: Descriptor): Uint8Array {
  let [whole, size] = [new Uint8Array(0), 0];
  for (;;) {
    const [part, hasEnded] = file.read(BigInt(PART_BYTES), BigInt(size));
    if (size + part.length > whole.length) {
      const larger = new Uint8Array(size * 2 + part.length);
      larger.set(whole);
      whole = larger;
    }
    whole.set(part, size);
    size += part.length;
    if (hasEnded) return whole.subarray(0, size);
  }
}

function writeAll(file: Descriptor, bytes: Uint8Array): void {
  let done = 0;
  while (done < bytes.length) done += Number(file.write(bytes.slice(done, done + PART_BYTES), BigInt(done)));
}

function entriesOf(folder: Descriptor): Entry[] {
  return closing(folder.readDirectory(), (stream) => {
    const entries: Entry[] = [];
    for (let entry; (entry = stream.readDirectoryEntry());) {
      entries.push({ name: entry.name, kind: KINDS[entry.type] ?? "other" });
    }
    return entries;
  });
}

/** Gives a handle back after its use, since a call may hold only so many. */
function closing<Handle extends object, T>(handle: Handle, use: (handle: Handle) => T): T {
  try {
    return use(handle);
  } finally {
    (handle as Record<symbol, () => void>)[Reflect.get(Symbol, "dispose") ?? Symbol.for("dispose")]!();
  }
}

/** A stand-in host for unit tests. */

import fs from "node:fs";
import type { User } from "./context.ts";
import { call, type Entry, type Imports, type Level, type Output } from "./host.ts";
import { Failure } from "./results.ts";
import type { Dialect, Rows } from "./sql.ts";

/** What the imports answer. Whatever is not given is denied, and `kv` and `storage` are in memory. */
export interface Answers {
  /** Answers the SDK's `http`. For `fetch`, mock the global. */
  http?(request: { method: string; url: string; headers: Record<string, string>; body: string }): {
    status: number;
    headers?: Record<string, string>;
    body: string;
  };
  /** Answers every statement. */
  sql?(statement: string, parameters: unknown[]): Partial<Rows>;
  dialect?: Dialect;
  user?: User;
  /** Answers every command. */
  commands?(command: string[]): Partial<Output>;
  /** The rows of each dataset, by its id. */
  datasets?: Record<string, unknown[]>;
  /** A real folder. `files` reads and writes the test's own disk. */
  workspace?: string;
  settings?: Record<string, string>;
  /** The caller's result budget, in bytes. */
  resultBudget?: number;
  /** The day in every zone, as `2026-12-25`. */
  today?: string;
  /** Answers to questions by id, as MCP has them. */
  answers?: Record<string, unknown>;
}

/** What the plugin did. */
export interface Seen {
  values: Map<string, Uint8Array>;
  logs: [Level, string][];
  steps: number[];
}

const DAY_MS = 86_400_000;

const REAL_FILES: Imports["files"] = {
  read: (path) => onDisk(path, () => fs.readFileSync(path)),
  write: (path, bytes) => onDisk(path, () => fs.writeFileSync(path, bytes)),
  list: (path) => onDisk(path, () => fs.readdirSync(path, { withFileTypes: true }).map(entryOf)),
  makeFolder: (path) => onDisk(path, () => fs.mkdirSync(path)),
  remove: (path) => onDisk(path, () => fs.unlinkSync(path)),
};

/** Replaces the host with a fresh stand-in. */
export function installHost(given: Answers = {}): Seen {
  const seen: Seen = { values: new Map(), logs: [], steps: [] };
  const date = given.today ?? new Date().toISOString().slice(0, 10);
  const answer = (id: string): string | undefined => JSON.stringify(given.answers?.[id]);
  const [stored, staged] = [new Map<string, Uint8Array>(), [] as Uint8Array[]];
  call.remembered = undefined;
  call.imports = {
    tenantId: () => "test-tenant",
    requestId: () => "test-request",
    clientCapabilities: () => "{}",
    resultBudget: () => (given.resultBudget === undefined ? undefined : BigInt(given.resultBudget)),
    user: () => JSON.stringify(given.user ?? null),
    settings: () => JSON.stringify(given.settings ?? missing("not_connected", "settings")),
    workspace: () => given.workspace ?? missing("denied", "workspace"),
    today: () => ({ date, endsAt: new Date(Date.parse(date) + DAY_MS).toISOString() }),
    log: (level, message) => seen.logs.push([level, message]),
    progress: (done) => seen.steps.push(done),
    answer,
    approval: answer,
    state: () => call.remembered,
    get: (key) => seen.values.get(key),
    set: (key, value) => seen.values.set(key, value),
    delete: (key) => seen.values.delete(key),
    keys: (prefix) => [...seen.values.keys()].filter((key) => key.startsWith(prefix)).toSorted(),
    sql: {
      run(statement, parameters) {
        const found = given.sql?.(statement, JSON.parse(parameters) as unknown[]) ?? missing("denied", "sql");
        return JSON.stringify({ columns: [], rows: [], truncated: false, ...found });
      },
      dialect: () => given.dialect ?? "postgresql",
    },
    platform: {
      name: () => given.datasets && "test-platform",
      supplies: (dataset) => dataset in (given.datasets ?? {}),
      fetch: (dataset) => JSON.stringify({ rows: given.datasets?.[dataset] ?? missing("unsupported", "datasets") }),
      accounts: noAccounts,
      runReport: noAccounts,
    },
    process: {
      start(command) {
        const output = given.commands?.(command) ?? missing("denied", "commands");
        return { wait: () => ({ exitCode: 0, stdout: "", stderr: "", truncated: false, ...output }) };
      },
    },
    files: REAL_FILES,
    storage: {
      get: (key) => stored.get(key),
      set: (key, value) => stored.set(key, Uint8Array.from([...staged.splice(0), value].flatMap((part) => [...part]))),
      stage: (part) => staged.push(part),
    },
    send({ method, url, headers, body }) {
      const request = { method, url, headers: Object.fromEntries(headers), body: new TextDecoder().decode(body) };
      const reply = given.http?.(request) ?? missing("denied", "http");
      const received = Object.entries(reply.headers ?? {});
      for (const header of received) header[0] = header[0].toLowerCase();
      return { status: reply.status, headers: received, body: new TextEncoder().encode(reply.body) };
    },
  };
  return seen;
}

function onDisk<T>(path: string, use: () => T): T {
  try {
    return use();
  } catch (error) {
    const { code, message } = error as { code: string; message: string };
    throw code === "ENOENT" ? new Failure("not_found", `There is no ${path}.`) : new Failure("file_error", message);
  }
}

function entryOf(entry: fs.Dirent): Entry {
  const other = entry.isSymbolicLink() ? "link" : "other";
  return { name: entry.name, kind: entry.isFile() ? "file" : entry.isDirectory() ? "folder" : other };
}

function noAccounts(): never {
  throw new Failure("denied", "A test's host has no accounts. Test the account report by itself.");
}

function missing(code: string, option: string): never {
  throw new Failure(code, `Pass \`${option}\` to \`installHost\`.`);
}

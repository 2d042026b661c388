/** The host's imports: the real ones in a component, and those of `testing.ts` in a test. */

import { Failure } from "./results.ts";

export type Level = "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";

/** A calendar day in some time zone, as `2026-12-25`, and the RFC 3339 time at which the next begins. */
export interface Day {
  date: string;
  endsAt: string;
}

/** How a command ended. */
export interface Output {
  /** Its exit code, or 128 plus the signal that ended it. */
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Whether the middle of either was cut to fit the limit. */
  truncated: boolean;
}

/** One name in a folder. A link is not followed. */
export interface Entry {
  name: string;
  kind: "file" | "folder" | "link" | "other";
}

interface Message {
  headers: [string, string][];
  body: Uint8Array;
}

export interface Imports {
  tenantId(): string;
  requestId(): string;
  clientCapabilities(): string;
  resultBudget(): bigint | undefined;
  user(): string;
  settings(): string;
  workspace(): string;
  today(zone: string): Day;
  log(level: Level, message: string): void;
  progress(done: number, total?: number, message?: string): void;
  answer(id: string): string | undefined;
  approval(id: string): string | undefined;
  state(): string | undefined;
  get(key: string): Uint8Array | undefined;
  set(key: string, value: Uint8Array): void;
  delete(key: string): void;
  keys(prefix: string): string[];
  send(request: Message & { method: string; url: string }): Message & { status: number };
  sql: {
    run(statement: string, parameters: string, options: string): string;
    dialect(): string;
  };
  platform: {
    name(): string | undefined;
    supplies(dataset: string): boolean;
    fetch(dataset: string, query: string, cursor: string | undefined): string;
    accounts(report: string): string;
    runReport(report: string, given: string, accounts: string, patienceSeconds: number): string;
  };
  process: {
    start(command: string[], directory: string | undefined): { wait(): Output };
  };
  files: {
    read(path: string): Uint8Array;
    write(path: string, bytes: Uint8Array): void;
    list(folder: string): Entry[];
    makeFolder(path: string): void;
    remove(path: string): void;
  };
  storage: {
    get(key: string): Uint8Array | undefined;
    set(key: string, value: Uint8Array): void;
    stage(part: Uint8Array): void;
  };
}

/** WIT's `failure`. */
export interface WitFailure {
  code: string;
  message: string;
  details: string | undefined;
}

/** What lasts for one call. */
export const call: {
  imports?: Imports;
  remembered?: string | undefined;
  /** True in a component. A unit test may catch a question and go on. */
  endsAtQuestion?: boolean;
  /** The first question that was thrown. */
  unanswered?: Error & { questions: object };
} = {};

/** Uses an import, whose failure becomes a {@link Failure}. */
export function host<T>(use: (imports: Imports) => T): T {
  if (!call.imports) {
    throw new Error(
      "There is a host only during a call, so move this into a function. In a test, call `installHost()` first.",
    );
  }
  // A function that caught a question must not go on to act without the answer.
  if (call.unanswered) throw call.unanswered;
  try {
    return use(call.imports);
  } catch (error) {
    const failure = (error as { payload?: WitFailure }).payload;
    throw failure ? new Failure(failure.code, failure.message, failure.details && JSON.parse(failure.details)) : error;
  }
}

/** The host's imports: the real ones in a component, and those of `testing.ts` in a test. */

import { Failure } from "./results.ts";

export type Level = "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert" | "emergency";

/** A calendar day in some time zone, as `2026-12-25`, and the RFC 3339 time at which the next begins. */
export interface Day {
  date: string;
  endsAt: string;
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
export const call: { imports?: Imports; remembered?: string | undefined } = {};

/** Uses an import, whose failure becomes a {@link Failure}. */
export function host<T>(use: (imports: Imports) => T): T {
  if (!call.imports) throw new Error("There is a host only during a call. In a test, call `installHost()` first.");
  try {
    return use(call.imports);
  } catch (error) {
    const failure = (error as { payload?: WitFailure }).payload;
    throw failure ? new Failure(failure.code, failure.message, failure.details && JSON.parse(failure.details)) : error;
  }
}

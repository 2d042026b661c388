/** The call in progress. */

import { type Day, host, type Level } from "./host.ts";

/** The calling tenant's id, which is never given to another tenant. */
export function tenantId(): string {
  return host((imports) => imports.tenantId());
}

/** This call's id, as in the audit log. */
export function requestId(): string {
  return host((imports) => imports.requestId());
}

/** The capabilities that the MCP client declared. */
export function clientCapabilities(): Record<string, unknown> {
  return JSON.parse(host((imports) => imports.clientCapabilities()));
}

/** How many bytes of text the caller takes in one result, if it is known to cut or refuse more. Page to fit it. */
export function resultBudget(): number | undefined {
  const bytes = host((imports) => imports.resultBudget());
  return bytes === undefined ? undefined : Number(bytes);
}

/** The person behind a call. Only `id` is unique and never changes. */
export interface User {
  id: string;
  issuer: string | null;
  subject: string;
  name: string;
  groups: string[];
}

/** The person who calls, if the caller names one. It needs the permission `user`. */
export function user(): User | undefined {
  return JSON.parse(host((imports) => imports.user())) ?? undefined;
}

/** The fields of the tenant's connection to this plugin, less the secret ones. */
export function settings(): Record<string, string> {
  return JSON.parse(host((imports) => imports.settings()));
}

/** The absolute path at which the tenant's workspace is mounted, for `files`. */
export function workspace(): string {
  return host((imports) => imports.workspace());
}

/** Today in an IANA time zone, such as `Europe/Berlin`. */
export function today(zone: string): Day {
  return host((imports) => imports.today(zone));
}

/** Writes to the operator's log, and to the client if it asked for this level. */
export function log(level: Level, message: string): void {
  host((imports) => imports.log(level, message));
}

/** Tells the client how far the call is. `done` must rise each time. */
export function progress(done: number, total?: number, message?: string): void {
  host((imports) => imports.progress(done, total, message));
}

/**
 * SQL on the tenant's database. The host holds the URL and the password. Ask for it with
 * `permissions: { sql: "read" }`, or `"write"`.
 */

import { host } from "./host.ts";

/** MariaDB counts as `mysql`. */
export type Dialect = "postgresql" | "mysql" | "sqlite";

/** Give JSON as a string, and a decimal as `{ decimal: "12.50" }`. */
export type Parameter = Scalar | { decimal: string } | readonly Parameter[];
type Scalar = null | boolean | number | bigint | string | Date | Uint8Array;

export interface Options {
  /** Lets the statement change data. Without it, the statement must be a query. */
  write?: boolean;
  /** Cuts the result after this many rows. The default is 1,000. */
  maxRows?: number;
  /** Cuts the result so that its JSON has no more bytes than this. */
  maxBytes?: number | undefined;
  /** Has the database check the statement, without running it. */
  prepareOnly?: boolean;
}

/** A statement's result. Decimals, times, bytes as base64, and integers past 2^53 are strings. */
export interface Rows {
  columns: string[];
  rows: unknown[][];
  /** Whether rows were left out. */
  truncated: boolean;
  /** How many rows a write matched. */
  rowsAffected?: number;
  /** The id that MySQL gave a new row. */
  lastInsertId?: number | string;
}

/** Runs one statement, as a transaction of its own. Write `$1`, `$2` and so on for its parameters. */
export function run(statement: string, parameters: readonly Parameter[] = [], options: Options = {}): Rows {
  const bound = JSON.stringify(parameters.map(toJson));
  return JSON.parse(host(({ sql }) => sql.run(statement, bound, JSON.stringify(options)))) as Rows;
}

/** The dialect of the tenant's database. */
export function dialect(): Dialect {
  return host(({ sql }) => sql.dialect()) as Dialect;
}

/** Each row by its columns' names. Of two columns with one name, the last is kept. */
export function records({ columns, rows }: Rows): Record<string, unknown>[] {
  return rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
}

/** What JSON would lose or refuse is bound by its text. */
function toJson(value: Parameter): unknown {
  if (value instanceof Uint8Array) {
    return { base64: btoa(Array.from(value, (byte) => String.fromCodePoint(byte)).join("")) };
  }
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value === "bigint") return { decimal: String(value) };
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

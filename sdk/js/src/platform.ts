/** A report's way to the adapter that the call names, and a tool's way to all of its caller's accounts. */

import { host } from "./host.ts";
import { Failure, type Page } from "./results.ts";

/** A dataset, and those of its fields that a report reads. A report names it after `@requires` or `@optional`. */
export interface Dataset<Row> {
  readonly id: string;
  /** Never set. The build reads the rows' schema from its type. */
  readonly row?: Row;
}

/** One of the caller's accounts: an adapter's name, and a connection's if it takes one. */
export interface Account {
  platform: string;
  account: string | null;
}

/** Names a dataset, as in `const days = platform.dataset<Day>("ads/campaign-days@1")`. */
export function dataset<Row>(id: string): Dataset<Row> {
  return { id };
}

/** The adapter's name, for messages. Undefined outside a report. */
export function name(): string | undefined {
  return host(({ platform }) => platform.name());
}

/** Whether the adapter lists this dataset. */
export function supplies({ id }: Dataset<unknown>): boolean {
  return host(({ platform }) => platform.supplies(id));
}

/** Every page, fetched as it is needed. */
export function* pages<Row>({ id }: Dataset<Row>, query: unknown): Generator<Page<Row>> {
  let cursor: string | undefined;
  do {
    const page: Page<Row> = JSON.parse(host(({ platform }) => platform.fetch(id, JSON.stringify(query), cursor)));
    yield page;
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
}

/** The rows of every page. */
export function rows<Row>(source: Dataset<Row>, query: unknown): Row[] {
  return [...pages(source, query)].flatMap((page) => page.rows);
}

/** The caller's accounts that can serve one of the plugin's `@accountReport`s. It needs the permission `accounts`. */
export function accounts(report: string): Account[] {
  return JSON.parse(host(({ platform }) => platform.accounts(report)));
}

/** Runs an account report on up to 1,000 accounts at once. Gives each one's result, or its failure, in order. */
export function runReport<Data>(
  report: string,
  given: object,
  on: Account[],
  patienceSeconds: number,
): (Data | Failure)[] {
  const json = host(({ platform }) =>
    platform.runReport(report, JSON.stringify(given), JSON.stringify(on), patienceSeconds),
  );
  const results: { data: Data; error?: string; message: string }[] = JSON.parse(json);
  return results.map(({ data, error, message }) => (error ? new Failure(error, message) : data));
}

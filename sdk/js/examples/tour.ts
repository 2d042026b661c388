import { ask, context, Failure, http, kv, type Manifest } from "#mortise";
import { type Completion, files, platform, process } from "#mortise";
import { sql, storage } from "#mortise";

export const manifest: Manifest = { permissions: { http: ["https://api.example.com"] } };

manifest.optionalPermissions = { sql: "read", workspace: "read", commands: ["wc -l <name>"], datasets: ["ads/*"] };

/**
 * Greets someone by name.
 *
 * @param name Who to greet.
 * @param excited Whether to end on an exclamation mark.
 * @readOnly
 * @view ui://tour/card.html
 */
export function greet(name: string, excited = false): { text: string } {
  if (!name) throw new Failure("invalid_arguments", "Give a name to greet.");
  return { text: `Hello, ${name}${excited ? "!" : "."}` };
}

/** Gives a page's status and text. @readOnly */
export function download(url: string): string {
  const response = http.get(url);
  return `${response.status} ${response.text()}`;
}

/** Does the same with the standard `fetch`. @readOnly */
export async function fetchPage(url: string): Promise<string> {
  const response = await fetch(url).catch((error: Error) => {
    throw new Failure("network", error.message);
  });
  return `${response.status} ${await response.text()}`;
}

/** Gets numbered pages, one after another. @readOnly */
export async function fetchPages(url: string, /** @integer */ count: number): Promise<string[]> {
  const pages = [];
  for (let page = 1; page <= count; page++) pages.push(await (await fetch(`${url}?page=${page}`)).text());
  return pages;
}

/** Posts several texts at once, and gives the replies. */
export function postAll(url: string, texts: string[]): Promise<string[]> {
  return Promise.all(texts.map(async (body) => (await fetch(url, { method: "POST", body })).text()));
}

/** Counts how often this tenant has called. */
export function countVisit(): number {
  const visits = Number(kv.get("visits") ?? 0) + 1;
  kv.set("visits", String(visits));
  return visits;
}

/** Gives the names of the customers in a city. @readOnly */
export function customersIn(city: string): string[] {
  return sql.run("select name from customers where city = $1", [city]).rows.map(([name]) => String(name));
}

/** Keeps a note in storage, and gives as much of the one before as the caller takes. */
export function swapNote(note: string): string {
  const before = storage.get("note") ?? new Uint8Array();
  storage.set("note", new TextEncoder().encode(note));
  return new TextDecoder().decode(before.slice(0, context.resultBudget()));
}

/** Gives the first line of each text file in the workspace. @readOnly */
export function firstLines(): Record<string, string> {
  const folder = context.workspace();
  const names = files.list(folder).flatMap(({ name }) => (name.endsWith(".txt") ? [name] : []));
  return Object.fromEntries(names.map((name) => [name, files.readText(`${folder}/${name}`).split("\n")[0]!]));
}

/** Counts a file's lines with `wc`. @readOnly */
export function countLines(file: string): string {
  return process.run(["wc", "-l", file]).stdout.trim();
}

const days = platform.dataset<{ date: string; campaignName: string }>("ads/campaign-days@1");

/**
 * Lists the campaigns that ran in the last 30 days.
 *
 * @report campaign_names 300
 * @requires days
 * @readOnly
 */
export function campaignNames(): { names: string[] } {
  return { names: [...new Set(platform.rows(days, { days: 30 }).map((day) => day.campaignName))].toSorted() };
}

/** Removes all that is kept for this tenant, and gives its keys. */
export function forget(): string[] {
  const keys = kv.keys();
  for (const key of keys) kv.delete(key);
  context.log("warning", `forgot ${context.tenantId()}`);
  return keys;
}

/** Takes some steps, and reports each. @readOnly */
export function work(/** @integer */ steps: number): string {
  for (let step = 1; step <= steps; step++) context.progress(step, steps);
  return "done";
}

/** Asks the user's name. @readOnly */
export function interview(): string {
  const person = ask.form("person", "What is your name?", { name: "string" });
  return `Welcome, ${person?.name ?? "stranger"}.`;
}

/** Shows what a bug looks like. */
export function crash(): string {
  return lightTheFuse();
}

function lightTheFuse(): string {
  throw new Error("the fuse was lit");
}

/** Asks for a review. @prompt */
export function review(topic: string): string {
  return `Review ${topic}.`;
}

/** A note, by its id. @resource notes://{id} */
export function note(id: string): string {
  return `Note ${id}`;
}

/** @completions */
export function suggest(completion: Completion): string[] {
  return ["WASI", "WIT", "MCP"].filter((topic) => topic.startsWith(completion.typed));
}

/**
 * The view of `greet`.
 * @resource ui://tour/card.html
 * @ui {"csp": {"resourceDomains": ["https://fonts.example.com"]}}
 */
export function card(): string {
  return "<p>A greeting.</p>";
}

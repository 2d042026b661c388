/** Ordinary TypeScript, as tools. The tests add it to the adapter's template, so that it costs no build of its own. */

import axios from "axios";
import { snakeCase } from "change-case";
import ky from "ky";
import { z } from "zod";
import { ask, context, files, http, kv, platform } from "#mortise";
import { PACKAGES } from "./popular.ts";

const Line = z.object({
  count: z.number().int().min(1).default(1),
  note: z
    .string()
    .refine((note) => note !== "rude", "be polite")
    .optional(),
  dry_run: z.boolean().default(false),
});
const Order = z.object({ line: Line, days: z.number().max(30).default(7), size: z.number().min(1).default(2) });

export function order({ line, days, size }: z.infer<typeof Order>) {
  return { ...line, note: line.note ?? null, count: line.count * days * size };
}

export function deploy(options: { /** @default false */ dry_run: boolean }, /** @integer */ build = 0) {
  return [options.dry_run, String(build)];
}

export function erase(confirm: true, /** @default true */ keepCopy?: boolean) {
  return [confirm, keepCopy];
}

export function draw() {
  return [Math.random(), crypto.randomUUID()];
}

export function careless(): string {
  try {
    ask.visit("page", "Open this.", "https://example.com");
  } catch {
    // It takes the question for a failure.
  }
  kv.set("went on", "yes");
  return "went on";
}

export function stored(): string[] {
  return kv.keys();
}

export function rewrite(name: string): string[] {
  const [folder, text] = [`${context.workspace()}/out`, files.readText(`${context.workspace()}/${name}`)];
  files.makeFolder(folder);
  // More files than a call may hold open at once.
  for (let count = 0; count < 300; count++) {
    files.write(`${folder}/scrap`, "");
    files.remove(`${folder}/scrap`);
  }
  files.write(`${folder}/${name}`, text + text);
  return files.list(folder).map((entry) => entry.name);
}

export function answers(): Record<string, unknown> {
  const moment = new Date("2026-01-02T20:00:00Z");
  return {
    date: moment.toLocaleString("en-GB", { timeZone: "Asia/Tokyo" }),
    month: new Intl.DateTimeFormat("de", { month: "long" }).format(moment),
    money: new Intl.NumberFormat("de-DE", { style: "currency", currency: "EUR" }).format(1234.5),
    number: (1234567.891).toLocaleString(),
    normalize: ["é".normalize("NFD"), "e\u0301ﬁ".normalize("NFKC")],
    sorted: ["Zoë", "éa", "eb", "a"].toSorted((one, two) => one.localeCompare(two)),
    letters: [snakeCase("ÉtéChaud2"), "a1é 日".match(/\p{L}/gu), new RegExp("^[^\\P{Lu}]$", "u").test("É")],
  };
}

export function inLocale(locale: string): string {
  try {
    return (1234.5).toLocaleString(locale);
  } catch (error) {
    return String(error);
  }
}

export function packages(): Record<string, unknown> {
  return Object.fromEntries(Object.entries(PACKAGES).map(([name, use]) => [name, use()]));
}

const latin = (bytes: ArrayBuffer) => new TextDecoder("latin1").decode(bytes);
const CLIENTS = {
  sdk: (url: string, body: string) => http.post(url, { body }).text(),
  fetch: async (url: string, body: string) => latin(await (await fetch(url, { method: "POST", body })).arrayBuffer()),
  axios: async (url: string, body: string) =>
    latin((await axios.post(url, body, { responseType: "arraybuffer" })).data),
  ky: async (url: string, body: string) => latin(await ky.post(url, { body }).arrayBuffer()),
};

export function post(client: keyof typeof CLIENTS, url: string): string | Promise<string> {
  return CLIENTS[client](url, "sent");
}

const days = platform.dataset<{ date: string }>("ads/campaign-days@1");

/**
 * @accountReport day_count 60
 * @requires days
 */
export function dayCount({ days: count }: { days: number }) {
  return { days: platform.rows(days, { days: count }).length };
}

/** @readOnly */
export function allAccounts(): unknown[] {
  const accounts = platform.accounts("day_count");
  return [accounts.map((account) => account.platform), platform.runReport("day_count", { days: 30 }, accounts, 25)];
}

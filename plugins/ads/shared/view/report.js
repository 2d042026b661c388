// What every report's view has, from the top: its account, warnings, verdict, totals, chart, tables and other notes.
import { client, connect, dataOf, request } from "./client.js";
import { button, element, present, section, statusLine, withAttributes } from "./elements.js";
import { show } from "./format.js";
import { save } from "./saving.js";

/** @typedef {import("./client.js").Json} Json */
/** @typedef {import("./elements.js").Child} Child */
/** @typedef {[label: string, figure: string, detail?: string | false]} Tile */
/**
 * @typedef {object} View
 * @property {string} tool Its tool's name, for a client that does not say what it is listed as.
 * @property {string} title
 * @property {(data: Json) => string | false} noFindings What to say if the report found nothing to act on.
 * @property {(data: Json, money: (amount: Json) => string) => Tile[]} totals
 * @property {(report: Report) => Child[]} body
 */

/** One click loads no more pages than this, each of which may ask the platform again. */
const MAX_PAGES = 100;
const WARNING =
  /^(This account's status|Incomplete|Totals are too low|These accounts|The figures changed)|Check conversion tracking/;

/** A result, and the ways to more of it. */
export class Report {
  /** @param {View} view @param {Json} data @param {object} changed The arguments that differ from the call shown. */
  constructor(view, data, changed = {}) {
    this.arguments = { ...client.input, cursor: undefined, ...changed };
    this.view = view;
    this.data = data;
    this.canCall = Boolean(client.can.serverTools);
    /** @type {(() => void)[]} */
    this.onLoad = [];
  }

  /** @param {Json} amount */
  money = (amount) => show("money", amount, this.data.currency);

  /** The same report with some other arguments. @param {object} changed */
  async call(changed) {
    const name = client.context.toolInfo?.tool?.name ?? this.view.tool;
    // An argument that is undefined must be left out, which JSON does and `postMessage` does not.
    const given = JSON.parse(JSON.stringify({ ...this.arguments, ...changed }));
    return dataOf(await request("tools/call", { name, arguments: given }));
  }

  /** Adds later pages, until `list` is whole. @param {string} list */
  async load(list, pages = MAX_PAGES) {
    const { data } = this;
    while (pages-- > 0 && this.canCall && data[`${list}LeftOut`]) {
      const cursor = data.nextCursor;
      const next = await this.call({ cursor, limit: 1000 });
      // Another table's button may have loaded this page meanwhile.
      if (cursor !== data.nextCursor) continue;
      for (const [name, entries] of Object.entries(next)) {
        if (name === "notes") data.notes = [...new Set([...data.notes, ...entries])];
        else if (Array.isArray(entries) && name !== "totals") data[name] = [...(data[name] ?? []), ...entries];
        data[`${name}LeftOut`] &&= next[`${name}LeftOut`];
      }
      data.nextCursor = next.nextCursor;
      this.onLoad.forEach((draw) => draw());
    }
  }

  /** @param {string} title */
  fileName(title) {
    const parts = [title, this.data.accountName, this.data.dates?.end].filter(Boolean).join(" ");
    return `${parts.toLowerCase().replaceAll(/[^a-z0-9]+/g, "-").slice(0, 100)}.csv`;
  }

  /** A button that saves the report's advice as a file for Google Ads Editor. @param {string} title */
  editorFile(title) {
    const [isShown, status] = [this.data.csv !== undefined, statusLine()];
    const saveWhole = button("Save for Google Ads Editor", status, async () => {
      let page = isShown && (!this.canCall || !client.input.cursor) ? this.data : await this.call({ format: "csv" });
      let { csv } = page;
      for (let pages = 1; page.nextCursor && this.canCall && pages < MAX_PAGES; pages++) {
        page = await this.call({ format: "csv", cursor: page.nextCursor });
        csv += page.csv.slice(page.csv.indexOf("\n") + 1);
      }
      /** @type {string[]} */
      const notes = page.notes.filter((/** @type {string} */ note) => !this.data.notes.includes(note));
      if (page.nextCursor) notes.push(`The file lacks its last ${page.csvLeftOut} lines.`);
      return [...(await save(this.fileName(title), csv)), ...notes.map((note) => element("p.note", note))];
    });
    const preview = isShown && withAttributes(element("pre.scroll", this.data.csv), { tabindex: 0 });
    const isOffered = isShown || (this.canCall && ["google", "sample"].includes(client.input.platform));
    return isOffered && section(title, preview, element("div.actions", saveWhole), status);
  }
}

/** @param {Report} report */
function layOut(report) {
  const { view, data } = report;
  const dates = data.dates ?? data.rows[0]?.dates;
  const period = dates && `${show("fullDate", dates.start)} to ${show("fullDate", dates.end)}`;
  const about = [data.accountName, client.input.platform && show("words", client.input.platform), period];
  const [warnings, notes] = [withAttributes(element("div.notes"), { role: "status" }), element("div.notes")];
  const drawNotes = () => {
    /** @type {string[]} */
    const all = data.notes;
    const incomplete = !data.complete && element("p.note.bad", element("b", "This report is incomplete."));
    const urgent = all.filter((note) => WARNING.test(note)).map((note) => element("p.note.warning", note));
    warnings.replaceChildren(...present([incomplete, ...urgent]));
    notes.replaceChildren(...all.filter((note) => !WARNING.test(note)).map((note) => element("p.note", note)));
  };
  report.onLoad.push(drawNotes);
  drawNotes();

  // Only a whole report, from its first row, can show that there is nothing to find.
  const isWhole = data.complete && !client.input.cursor && data.csv === undefined;
  const verdict = isWhole && view.noFindings(data);
  const tile = (/** @type {Tile} */ [label, figure, detail]) =>
    element("div", element("dt", label), element("dd", figure), detail && element("dd.muted", detail));
  return [
    element("header", element("h1", view.title), element("p.muted", about.filter(Boolean).join(" · "))),
    warnings,
    notes,
    data.matchedCampaigns && element("p.note", `Only these campaigns: ${show("text", data.matchedCampaigns)}`),
    verdict && element("p.note.good", element("b", "No findings. "), verdict),
    element("dl.tiles", ...view.totals(data, report.money).map(tile)),
    ...view.body(report),
  ];
}

/** Shows each result that the client sends. @param {View} view */
export function showReport(view) {
  const draw = (/** @type {() => Json} */ outcome) => {
    let parts;
    try {
      parts = layOut(new Report(view, outcome()));
    } catch (error) {
      const cause = error instanceof Error ? error.message : "";
      const alert = element("p.note.bad", element("b", "There is no report. "), cause);
      parts = [element("header", element("h1", view.title)), withAttributes(alert, { role: "alert" })];
    }
    document.querySelector("main")?.replaceChildren(...present(parts));
  };
  connect(draw).catch((error) => draw(() => dataOf({ isError: true, content: [{ text: error.message }] })));
}

/** Such as "+12% on the period before". @param {number | null} change */
export const againstBefore = (change) => change !== null && `${show("change", change)} on the period before`;

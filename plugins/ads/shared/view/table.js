// One of a report's lists, as a table that sorts, loads its later pages and saves as CSV.
import { button, element, present, section, statusLine, withAttributes } from "./elements.js";
import { show } from "./format.js";
import { save, toCsv } from "./saving.js";

/** @typedef {import("./client.js").Json} Json */
/** @typedef {[heading: string, kind: import("./format.js").Kind, field: string | ((row: Json) => Json)]} Column */
/** @typedef {import("./report.js").Report} Report */

/** More rows than this make a page slow. A file still gets them all. */
const MAX_SHOWN_ROWS = 2000;
const TEXT_KINDS = ["text", "words", "date", "fullDate"];

/** The columns that most tables end in. @type {Column[]} */
export const FIGURES = [
  ["Cost", "money", "cost"],
  ["Conversions", "number", "conversions"],
  ["Cost per conversion", "money", "cpa"],
  ["Return on spend", "times", "roas"],
  ["Clicks", "number", "clicks"],
];

/** @param {Column} column @param {Json} row */
const valueOf = ([, , field], row) => (typeof field === "string" ? row[field] : field(row)) ?? null;

/** A share as a number, also where it is "<10%" or ">90%". @param {Json} share @returns {number} */
export const fractionOf = (share) => (share === "<10%" ? 0.0999 : share === ">90%" ? 0.9001 : share);

/** Empty cells come last in either direction. @param {Json[]} rows @param {Column} column @param {number} direction */
function sorted(rows, column, direction) {
  const keyOf = (/** @type {Json} */ row) => fractionOf(valueOf(column, row)) ?? "";
  const compare = (/** @type {Json} */ one, /** @type {Json} */ other) => {
    if (`${one}` === "" || `${other}` === "") return Number(`${one}` === "") - Number(`${other}` === "");
    return direction * (typeof one === "number" ? one - other : `${one}`.localeCompare(`${other}`));
  };
  return rows.toSorted((one, other) => compare(keyOf(one), keyOf(other)));
}

/**
 * In a file, figures are plain numbers, and the heading has their unit.
 * @param {Column[]} columns @param {Json[]} rows @param {string} [currency]
 */
function asFile(columns, rows, currency) {
  const isShare = (/** @type {string} */ kind) => kind === "share" || kind === "change";
  const headings = columns.map(([heading, kind]) => {
    const unit = isShare(kind) ? "%" : kind.startsWith("money") && currency;
    return unit ? `${heading} (${unit})` : heading;
  });
  const cell = (/** @type {Column} */ column, /** @type {Json} */ row) => {
    const [kind, value] = [column[1], valueOf(column, row) ?? ""];
    if (typeof value === "number") return isShare(kind) ? Number((100 * value).toFixed(2)) : value;
    return value.length && (kind === "text" || kind === "words") ? show(kind, value) : `${value}`;
  };
  return toCsv([headings, ...rows.map((row) => columns.map((column) => cell(column, row)))]);
}

/** @param {Report} report @param {string} title @param {string} list The list's field. @param {Column[]} columns */
export function table(report, title, list, columns) {
  const { data } = report;
  if (!data[list]?.length && !data[`${list}LeftOut`]) return null;
  const [body, count, status] = [element("tbody"), element("span.muted"), statusLine()];
  const classOf = (/** @type {Column} */ [, kind]) => (TEXT_KINDS.includes(kind) ? kind : "number");
  let inOrder = (/** @type {Json[]} */ rows) => rows;

  const draw = () => {
    const [rows, leftOut] = [inOrder(data[list]).slice(0, MAX_SHOWN_ROWS), data[`${list}LeftOut`] ?? 0];
    const cell = (/** @type {Column} */ column, /** @type {Json} */ row) =>
      element(`td.${classOf(column)}`, show(column[1], valueOf(column, row), row.currency ?? data.currency));
    body.replaceChildren(...rows.map((row) => element("tr", ...columns.map((column) => cell(column, row)))));
    const all = data[list].length + leftOut;
    count.textContent = rows.length < all ? `${show("number", rows.length)} of ${show("number", all)} rows` : "";
    if (!leftOut && document.activeElement === more) scroller.focus();
    more.hidden = !leftOut || !report.canCall;
  };
  const headings = columns.map((column) => {
    const sort = element("button", column[0]);
    const heading = withAttributes(element(`th.${classOf(column)}`, sort), { scope: "col" });
    sort.onclick = () => {
      const ascends = heading.ariaSort ? heading.ariaSort === "descending" : classOf(column) !== "number";
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = ascends ? "ascending" : "descending";
      inOrder = (rows) => sorted(rows, column, ascends ? 1 : -1);
      draw();
    };
    return heading;
  });
  const more = button("Load more", status, () => report.load(list, 1));
  const saveAll = button("Save as CSV", status, async () => {
    await report.load(list);
    const leftOut = data[`${list}LeftOut`];
    const name = report.fileName(title);
    const saved = await save(name, asFile(columns, inOrder(data[list]), data.currency));
    const cut = leftOut > 0 && element("p.note.warning", `The file lacks the last ${show("number", leftOut)} rows.`);
    return [cut, ...saved];
  });
  const scroller = element("div.scroll", element("table", element("thead", element("tr", ...headings)), body));
  withAttributes(scroller, { tabindex: 0, role: "group", "aria-label": `${title}: the table` });
  report.onLoad.push(draw);
  draw();
  return section(title, scroller, element("div.actions", ...present([saveAll, more, count])), status);
}

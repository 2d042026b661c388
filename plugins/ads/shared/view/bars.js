// The chart that compares a few things. It is a list, so that long names and figures stay text that wraps and is read aloud.
import { element, section } from "./elements.js";

/** @typedef {"main" | "faint" | "second" | "good" | "bad"} Tone */
/** @typedef {{ label: string, text: string, bars: [value: number, tone: Tone][][] }} BarRow Each bar is its parts. */

/** More rows than this are for the table. */
const MAX_BAR_ROWS = 10;

/** @param {[string, string][]} keys */
export function legend(keys) {
  return element("p.legend", ...keys.map(([label, tone]) => element("span", element(`i.${tone}`), label)));
}

/**
 * Rows of horizontal bars on one scale. Each row also says its figures in words.
 * @param {string} title
 * @param {[string, Tone][]} keys
 * @param {BarRow[]} all
 * @param {number} [whole] The value that fills a row. Without it, the longest bar does.
 */
export function barChart(title, keys, all, whole) {
  const rows = all.slice(0, MAX_BAR_ROWS);
  const lengths = rows.flatMap((row) => row.bars.map((parts) => parts.reduce((sum, [value]) => sum + value, 0)));
  const longest = whole ?? Math.max(...lengths);
  const part = (/** @type {[number, Tone]} */ [value, tone]) => {
    const made = element(`i.${tone}`);
    made.style.width = `${(100 * Math.max(value, 0)) / (longest || 1)}%`;
    return made;
  };
  const items = rows.map(({ label, text, bars }) => {
    const drawn = element("div.bars", ...bars.map((parts) => element("div", ...parts.map(part))));
    return element("li", element("span.label", label), element("span.figure", text), drawn);
  });
  const more = all.length > rows.length && element("p.muted", `The first ${rows.length} are drawn.`);
  return rows.length > 0 && section(title, legend(keys), element("ul.bar-chart", ...items), more);
}

// The two charts that the reports need. Both size themselves by CSS and take their colours from it, so neither is drawn
// again for another width or theme.
import { element, section, shape, withAttributes } from "./elements.js";
import { show } from "./format.js";

/** @typedef {"main" | "faint" | "second" | "good" | "bad"} Tone */
/** @typedef {{ label: string, text: string, bars: [value: number, tone: Tone][][] }} BarRow Each bar is its parts. */
/** @typedef {{ date: string, value: number, expected: number | null, isMarked: boolean, text: string }} DayPoint */

/** More rows than this are for the table. */
const MAX_BAR_ROWS = 10;

/** @param {[string, string][]} keys */
function legend(keys) {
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

/** The least round number at or above `value`, whose half is round too. @param {number} value */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * A column for each day, under a line for what was expected. The arrow keys and the pointer choose a day.
 * @param {DayPoint[]} days
 * @param {{ currency: string, chosen: number, onPick: (day: DayPoint) => void }} options
 */
export function dayChart(days, { currency, chosen, onPick }) {
  const top = roundedUp(Math.max(1, ...days.flatMap((day) => [day.value, day.expected ?? 0])));
  const level = (/** @type {number} */ value) => 100 - (100 * Math.max(value, 0)) / top;
  const columns = days.map(({ value, isMarked }, index) => {
    const [y, tone] = [level(value), isMarked ? "bad" : "main"];
    return shape("rect", { class: tone, x: index + 0.12, width: 0.76, y, height: 100 - y });
  });
  const steps = days.map(({ expected }, index) => (expected === null ? "" : `M${index} ${level(expected)}h1`));
  const cursor = shape("rect", { class: "cursor", width: 1, height: 100 });
  const box = { viewBox: `0 0 ${days.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const drawing = shape("svg", box, cursor, ...columns, shape("path", { d: steps.join("") }));
  // A mark shows a day that has no column too, and does not rest on colour.
  const marks = days.flatMap(({ value, isMarked }, index) => {
    const mark = element("b.mark", "▼");
    Object.assign(mark.style, { left: `${(100 * (index + 0.5)) / days.length}%`, top: `${level(value)}%` });
    return isMarked ? [mark] : [];
  });
  const slider = { role: "slider", tabindex: 0, "aria-label": "Day", "aria-valuemax": days.length - 1 };
  const [plot, readout] = [withAttributes(element("div.plot", drawing, ...marks), slider), element("p.readout")];

  const choose = (/** @type {number} */ index) => {
    chosen = Math.min(Math.max(index, 0), days.length - 1);
    const text = days[chosen]?.text ?? "";
    cursor.setAttribute("x", String(chosen));
    withAttributes(plot, { "aria-valuenow": chosen, "aria-valuetext": text });
    readout.textContent = text;
  };
  const pick = () => onPick(/** @type {DayPoint} */ (days[chosen]));
  const point = (/** @type {MouseEvent} */ { clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.floor((days.length * (clientX - left)) / width));
  };
  plot.onpointermove = point;
  plot.onclick = (event) => {
    point(event);
    pick();
  };
  plot.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -days.length, End: days.length }[event.key];
    if (move) choose(chosen + move);
    else if (event.key === "Enter" || event.key === " ") pick();
    else return;
    event.preventDefault();
  };
  choose(chosen);

  const amounts = [top, top / 2, 0].map((amount) => element("span", show("shortMoney", amount, currency)));
  const dates = [days[0], days.at(-1)].map((day) => element("span", show("date", day?.date)));
  const keys = legend([["Spend", "main"], ["Stands out ▼", "bad"], ["Usual for the weekday", "line"]]);
  const axes = [element("div.amounts", ...amounts), plot, element("div.dates", ...dates)];
  return [keys, element("div.day-chart", ...axes), readout];
}

// The chart of spend by day. uPlot draws it on a canvas, so its words and its keyboard are in the elements around that.
import uPlot from "uplot";

import { legend } from "../shared/view/bars.js";
import { element, withAttributes } from "../shared/view/elements.js";
import { show } from "../shared/view/format.js";

/** @typedef {{ date: string, value: number, expected: number | null, isMarked: boolean, text: string }} DayPoint */

const PLOT_HEIGHT = 220;
/** The days between two dates on the axis. From a week on, they all name one weekday. */
const DATE_STEPS = [1, 2, 7, 14, 28, 56, 91, 182, 364, 728];

/**
 * @param {DayPoint[]} days
 * @param {string} currency
 * @param {(name: string) => () => string} colour Gives a way to read a colour of the style sheet, in the present theme.
 * @returns {[uPlot.Options, uPlot.AlignedData]}
 */
function plotOf(days, currency, colour) {
  const columns = { paths: uPlot.paths.bars?.({ size: [0.76] }), width: 0 };
  const line = { stroke: colour("line"), width: 1 };
  const axis = { stroke: colour("muted"), font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: line };
  const amount = (/** @type {number} */ value) => show("shortMoney", value, currency);
  /** @type {uPlot.Options} */
  const options = {
    width: document.body.clientWidth,
    height: PLOT_HEIGHT,
    // The last day's date is centred under it, so half of that needs room on the right.
    padding: [10, 48, 0, 0],
    cursor: { show: false },
    legend: { show: false },
    scales: {
      x: { time: false, range: [-0.5, days.length - 0.5] },
      y: { range: (_, __, highest) => [0, Math.max(highest, 5) * 1.08] },
    },
    axes: [
      {
        ...axis,
        size: 32,
        space: 100,
        incrs: DATE_STEPS,
        grid: { show: false },
        values: (_, indexes) => indexes.map((index) => show("date", days[index]?.date)),
      },
      {
        ...axis,
        grid: line,
        values: (_, values) => values.map(amount),
        size: (_, labels) => 20 + 8 * Math.max(0, ...(labels ?? []).map((label) => label.length)),
      },
    ],
    series: [
      {},
      { ...columns, fill: colour("main"), points: { show: false } },
      // A dot marks a day that has no column too, and does not rest on colour.
      { ...columns, fill: colour("bad"), points: { show: true, size: 9, fill: colour("bad"), stroke: colour("text") } },
      // uPlot adds the points where there is room for them, so a single day has one in place of a line.
      { stroke: colour("text"), width: 1.5, points: { size: 4, space: 16, fill: colour("text") } },
    ],
  };
  // A refund can make a day's spend negative. It is drawn as none, which keeps its mark on the chart.
  const spend = (/** @type {boolean} */ marked) =>
    days.map((day) => (day.isMarked === marked ? Math.max(day.value, 0) : null));
  return [options, [[...days.keys()], spend(false), spend(true), days.map((day) => day.expected)]];
}

/**
 * A column for each day, under a line for what was expected. The arrow keys and the pointer choose a day.
 * @param {DayPoint[]} days
 * @param {{ currency: string, chosen: number, onPick: (day: DayPoint) => void }} options
 */
export function dayChart(days, { currency, chosen, onPick }) {
  const slider = { role: "slider", tabindex: 0, "aria-label": "Day", "aria-valuemax": days.length - 1 };
  const [plot, readout] = [withAttributes(element("div.plot"), slider), element("p.readout")];
  // A canvas takes no variables, so each colour is read from an element that has it.
  const colour = (/** @type {string} */ name) => {
    const sample = plot.appendChild(element("i"));
    sample.style.color = `var(--${name})`;
    return () => getComputedStyle(sample).color;
  };
  const chart = new uPlot(...plotOf(days, currency, colour), plot);
  const band = chart.over.appendChild(element("div.chosen"));
  band.style.width = `${100 / days.length}%`;
  new ResizeObserver(() => chart.setSize({ width: plot.clientWidth, height: PLOT_HEIGHT })).observe(plot);
  // The theme is the client's, which sets it on the root, or else the system's.
  const repaint = () => chart.redraw();
  new MutationObserver(repaint).observe(document.documentElement, { attributeFilter: ["style"] });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

  const choose = (/** @type {number} */ index) => {
    chosen = Math.min(Math.max(index, 0), days.length - 1);
    const text = days[chosen]?.text ?? "";
    band.style.left = `${(100 * chosen) / days.length}%`;
    withAttributes(plot, { "aria-valuenow": chosen, "aria-valuetext": text });
    readout.textContent = text;
  };
  const pick = () => onPick(/** @type {DayPoint} */ (days[chosen]));
  const point = (/** @type {MouseEvent} */ { clientX }) =>
    choose(chart.posToIdx(clientX - chart.over.getBoundingClientRect().left));
  chart.over.onpointermove = point;
  chart.over.onclick = (event) => {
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
  return [legend([["Spend", "main"], ["Stands out ●", "bad"], ["Usual for the weekday", "line"]]), plot, readout];
}

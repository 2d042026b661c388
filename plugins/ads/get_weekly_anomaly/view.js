// Spend by day with the anomalies marked, and for a chosen day the campaigns that moved it.
import { element, present, section, showProgress, statusLine } from "../shared/view/elements.js";
import { counted, show } from "../shared/view/format.js";
import { Report, showReport } from "../shared/view/report.js";
import { table } from "../shared/view/table.js";
import { dayChart } from "./day-chart.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

/** Such as "Budget from $90.00 to $900.00 on Sat, Dec 26". @param {Report} report @param {Json} change */
function changeInWords(report, { date, kind, part, from, to }) {
  const setting = (/** @type {Json} */ value) => (typeof value === "number" ? report.money(value) : value);
  const words = [show("words", kind), part && `of ${part}`, from !== null && `from ${setting(from)}`];
  const outcome = to === null ? "changed" : `to ${setting(to)}`;
  return [...words, outcome, `on ${show("date", date)}`].filter(Boolean).join(" ");
}

/** @param {Report} report */
function moversTable(report) {
  const { day, movers } = report.data;
  const moved = table(report, `What moved spend on ${show("date", day)}`, "movers", [
    ["Campaign", "text", "campaign"],
    ["Against usual", "moneyChange", "difference"],
    ["Cost", "money", "cost"],
    ["Usual cost", "money", "expectedCost"],
    ["Changes", "text", (row) => row.changes.map((/** @type {Json} */ it) => changeInWords(report, it)).join("; ")],
  ]);
  return moved ?? (movers && element("p.note", `Every campaign spent as usual on ${show("date", day)}.`));
}

/** @param {Report} report */
function spendByDay(report) {
  const { data, money } = report;
  const [holder, movers, status] = [element("div.notes"), element("div.notes", moversTable(report)), statusLine()];
  const onPick = (/** @type {Json} */ { date }) => {
    if (!report.canCall) return;
    showProgress(status, async () => {
      // The period is named outright, since the call may have had only a `day`.
      const day = { day: date, dateRange: undefined, from: data.dates.start, to: data.dates.end };
      const explained = new Report(report.view, await report.call(day), day);
      movers.replaceChildren(...present([moversTable(explained)]));
      const isNew = (/** @type {string} */ note) => !data.notes.includes(note);
      return explained.data.notes.filter(isNew).map((/** @type {string} */ note) => element("p.note", note));
    });
  };
  const draw = () => {
    const flagged = new Map(data.rows.map((/** @type {Json} */ row) => [row.date, row]));
    const days = data.days.map((/** @type {Json} */ { date, cost, expectedCost, movedBy }) => {
      const row = flagged.get(date);
      const parts = [
        `${show("date", date)}: ${money(cost)}${expectedCost === null ? "" : `, usually ${money(expectedCost)}`}.`,
        row && `It stands out in ${row.metric}.`,
        movedBy && `Moved most by ${movedBy}.`,
      ];
      const text = parts.filter(Boolean).join(" ");
      return { date, value: cost, expected: expectedCost, isMarked: Boolean(row), text };
    });
    const first = data.day ?? data.rows[0]?.date ?? days.at(-1)?.date;
    const chosen = days.findIndex((/** @type {Json} */ day) => day.date === first);
    const hint =
      report.canCall && element("p.muted", "Click a day, or press Enter on it, for the campaigns that moved it.");
    const cut =
      data.daysLeftOut > 0 && element("p.note.warning", `The last ${counted(data.daysLeftOut, "day")} are not loaded.`);
    const chart = days.length ? dayChart(days, { currency: data.currency, chosen, onPick }) : [];
    holder.replaceChildren(...present([cut, ...chart, hint]));
  };
  report.onLoad.push(draw);
  draw();
  if (data.daysLeftOut) showProgress(status, () => report.load("days"));
  return [section("Spend by day", holder, status), movers];
}

/** A cost is money, and the other metrics are counts. @param {Report} report @param {Json} row */
function againstUsual(report, { metric, value, expected }) {
  const inOwnUnit = (/** @type {number} */ amount) =>
    metric === "cost" ? report.money(amount) : show("number", amount);
  return `${inOwnUnit(value)}, usually ${inOwnUnit(expected)}`;
}

showReport({
  tool: "get_weekly_anomaly",
  title: "Daily spend and anomalies",
  noFindings: ({ totals }) =>
    totals.daysFlagged === 0 &&
    (totals.daysScored ? "No day stands out from its weekday." : "No day has enough history to be judged."),
  totals: ({ totals }, money) => [
    ["Days that stand out", show("number", totals.daysFlagged), `Of ${counted(totals.daysScored, "day")} judged`],
    ["Cost", money(totals.cost)],
    ["Conversions", show("number", totals.conversions)],
    ["Cost per conversion", money(totals.cpa)],
  ],
  body: (report) => [
    ...spendByDay(report),
    table(report, "Days that stand out", "rows", [
      ["Day", "date", "date"],
      ["In", "words", "metric"],
      ["Change", "change", "change"],
      ["At stake", "money", "atStake"],
      ["Likely cause", "text", "likelyCause"],
      ["Evidence", "words", "evidence"],
      ["Figures", "text", (row) => againstUsual(report, row)],
    ]),
    table(report, "Every day", "days", [
      ["Day", "date", "date"],
      ["Cost", "money", "cost"],
      ["Usual cost", "money", "expectedCost"],
      ["Clicks", "number", "clicks"],
      ["Conversions", "number", "conversions"],
      ["Moved most by", "text", "movedBy"],
    ]),
  ],
});

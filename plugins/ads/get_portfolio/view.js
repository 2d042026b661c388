// Each client's spend against the period before. Every currency has its own total and its own chart.
import { barChart } from "../shared/view/bars.js";
import { counted, show } from "../shared/view/format.js";
import { againstBefore, showReport } from "../shared/view/report.js";
import { FIGURES, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */
/** @typedef {import("../shared/view/bars.js").BarRow} BarRow */

const SEPARATE = "On campaigns such as GMV Max";

/** @param {Json[]} rows @param {string} currency */
function spendIn(rows, currency) {
  const bars = rows
    .filter((row) => row.currency === currency)
    .toSorted((one, other) => other.cost - one.cost)
    .map(/** @returns {BarRow} */ ({ client, platform, cost, previousCost, change }) => ({
      label: `${client} · ${show("words", platform)}`,
      text: show("money", cost, currency) + (change.cost === null ? "" : ` · ${show("change", change.cost)}`),
      bars: [[[cost, "main"]], [[previousCost, "faint"]]],
    }));
  return barChart(`Spend in ${currency}`, [["This period", "main"], ["The period before", "faint"]], bars);
}

showReport({
  tool: "get_portfolio",
  title: "Portfolio",
  noFindings: ({ totals }) =>
    totals.every((/** @type {Json} */ it) => it.cost === 0 && !it.separateCost) && "No account spent on these dates.",
  totals: ({ totals }) =>
    totals.flatMap((/** @type {Json} */ { currency, accounts, cost, separateCost, change }) => {
      /** @type {import("../shared/view/report.js").Tile[]} */
      const tiles = [
        [`${counted(accounts, "account")} in ${currency}`, show("money", cost, currency), againstBefore(change.cost)],
      ];
      if (separateCost) tiles.push([`Also spent in ${currency}`, show("money", separateCost, currency), SEPARATE]);
      return tiles;
    }),
  body: (report) => [
    table(report, "Accounts that failed", "failed", [
      ["Client", "text", "client"],
      ["Platform", "words", "platform"],
      ["Cause", "text", "message"],
    ]),
    ...report.data.totals.map((/** @type {Json} */ { currency }) => spendIn(report.data.rows, currency)),
    table(report, "Accounts", "rows", [
      ["Client", "text", "client"],
      ["Platform", "words", "platform"],
      ["Currency", "words", "currency"],
      ...FIGURES,
      ["Also spent", "money", "separateCost"],
      ["Change in cost", "change", (row) => row.change.cost],
      ["Change in conversions", "change", (row) => row.change.conversions],
      ["Change in cost per conv.", "change", (row) => row.change.cpa],
      ["Notes", "text", (row) => row.notes.join(" ")],
    ]),
  ],
});

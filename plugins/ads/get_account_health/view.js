// Each campaign's spend against the period before, with those that have a problem marked.
import { barChart } from "../shared/view/bars.js";
import { show } from "../shared/view/format.js";
import { againstBefore, showReport } from "../shared/view/report.js";
import { FIGURES, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

showReport({
  tool: "get_account_health",
  title: "Account health",
  noFindings: ({ rows }) =>
    rows.every((/** @type {Json} */ row) => !row.findings.length && !row.watch.length) &&
    (rows.length ? "No campaign shows a problem." : "No campaign ran on these dates."),
  totals: ({ totals, change }, money) => [
    ["Cost", money(totals.cost), againstBefore(change.cost)],
    ["Conversions", show("number", totals.conversions), againstBefore(change.conversions)],
    ["Cost per conversion", money(totals.cpa), againstBefore(change.cpa)],
    ["Return on spend", show("times", totals.roas)],
  ],
  body: (report) => [
    barChart(
      "Spend by campaign",
      [["Has a problem", "bad"], ["To watch", "second"], ["No finding", "main"], ["The period before", "faint"]],
      report.data.rows.map((/** @type {Json} */ { campaign, cost, previousCost, findings, watch }) => ({
        label: campaign,
        text: [report.money(cost), ...[...findings, ...watch].map((code) => show("words", code))].join(" · "),
        bars: [[[cost, findings.length ? "bad" : watch.length ? "second" : "main"]], [[previousCost, "faint"]]],
      })),
    ),
    table(report, "Campaigns", "rows", [
      ["Campaign", "text", "campaign"],
      ["Problems", "words", "findings"],
      ["To watch", "words", "watch"],
      ["At stake", "money", "atStake"],
      ...FIGURES,
      ["Change in cost", "change", (row) => row.change.cost],
      ["Change in cost per conversion", "change", (row) => row.change.cpa],
    ]),
    table(report, "Campaigns outside the totals", "separateCampaigns", [
      ["Campaign", "text", "campaign"],
      ["Kind", "text", "kind"],
      ["Cost", "money", "cost"],
      ["Cost before", "money", "previousCost"],
      ["Orders", "number", "orders"],
      ["Revenue", "money", "revenue"],
    ]),
  ],
});

// The budgets before and after the plan.
import { barChart } from "../shared/view/bars.js";
import { show } from "../shared/view/format.js";
import { showReport } from "../shared/view/report.js";
import { FIGURES, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

showReport({
  tool: "get_budget_optimizer",
  title: "Budget plan",
  noFindings: ({ totals }) => totals.movedPerDay === 0 && "Every budget stays as it is.",
  totals: ({ totals }, money) => [
    ["Moved a day", money(totals.movedPerDay)],
    ["All budgets a day", money(totals.dailyBudget), "The same before and after"],
    ["More conversions", show("number", totals.expectedConversionsChange), "An estimate, for as many days"],
    ["Cost per conversion", money(totals.cpa)],
  ],
  body: (report) => [
    barChart(
      "Daily budgets before and after",
      [["Now", "faint"], ["Raised", "good"], ["Cut", "second"], ["Unchanged", "main"]],
      report.data.rows
        .filter((/** @type {Json} */ row) => row.dailyBudget !== null)
        .map((/** @type {Json} */ { name, change, dailyBudget, proposedDailyBudget: proposed }) => ({
          label: name,
          text: change ? `${report.money(dailyBudget)} → ${report.money(proposed)}` : report.money(dailyBudget),
          bars: [[[dailyBudget, "faint"]], [[proposed, change > 0 ? "good" : change < 0 ? "second" : "main"]]],
        })),
    ),
    table(report, "Budgets", "rows", [
      ["Budget", "text", "name"],
      ["Now", "money", "dailyBudget"],
      ["Proposed", "money", "proposedDailyBudget"],
      ["Change", "moneyChange", "change"],
      ["Reason", "words", "reason"],
      ...FIGURES,
    ]),
    report.data.totals.movedPerDay > 0 && report.editorFile("Budget changes"),
  ],
});

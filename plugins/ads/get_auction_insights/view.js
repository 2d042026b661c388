// The auctions that each campaign wins, and why it loses the rest.
import { barChart } from "../shared/view/bars.js";
import { show } from "../shared/view/format.js";
import { showReport } from "../shared/view/report.js";
import { FIGURES, fractionOf, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

showReport({
  tool: "get_auction_insights",
  title: "Auction insights",
  noFindings: ({ rows, rowsLeftOut }) =>
    !rowsLeftOut && !rows.some((/** @type {Json} */ row) => row.advice) &&
    "No campaign loses enough auctions to act on.",
  totals: ({ totals }, money) => [
    ["Impressions won", show("share", totals.impressionShare), totals.approximate && "Approximate"],
    ["Lost to budget", show("share", totals.lostToBudget)],
    ["Lost to rank", show("share", totals.lostToRank)],
    ["Cost", money(totals.cost)],
  ],
  body: (report) => [
    barChart(
      "Share of the impressions that each campaign could have had",
      [["Won", "main"], ["Lost to budget", "second"], ["Lost to rank", "faint"]],
      report.data.rows.map((/** @type {Json} */ { campaign, advice, impressionShare, lostToBudget, lostToRank }) => ({
        label: campaign,
        text: `${show("share", impressionShare)} won${advice ? ` · ${show("words", advice)}` : ""}`,
        bars: [
          [
            [fractionOf(impressionShare), "main"],
            [fractionOf(lostToBudget), "second"],
            [fractionOf(lostToRank), "faint"],
          ],
        ],
      })),
      1,
    ),
    table(report, "Campaigns", "rows", [
      ["Campaign", "text", "campaign"],
      ["Advice", "words", "advice"],
      ["Won", "share", "impressionShare"],
      ["Lost to budget", "share", "lostToBudget"],
      ["Lost to rank", "share", "lostToRank"],
      ["Missed spend", "money", "missedSpend"],
      ...FIGURES,
    ]),
    table(report, "Competitors", "competitors", [
      ["Domain", "text", "domain"],
      ["Their share", "share", "impressionShare"],
      ["Shown with you", "share", "overlapRate"],
      ["Above you", "share", "positionAboveRate"],
      ["You outrank them", "share", "outrankingShare"],
    ]),
  ],
});

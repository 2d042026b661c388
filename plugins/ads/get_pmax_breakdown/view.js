// Each channel's share of the cost, beside its share of the conversions.
import { barChart } from "../shared/view/bars.js";
import { show } from "../shared/view/format.js";
import { showReport } from "../shared/view/report.js";
import { FIGURES, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

/** @type {import("../shared/view/table.js").Column[]} */
const SLICE = [
  ["Problems", "words", "findings"],
  ["To watch", "words", "watch"],
  ["Share of cost", "share", "costShare"],
];

showReport({
  tool: "get_pmax_breakdown",
  title: "Performance Max",
  noFindings: ({ rows, channels, assetGroups }) =>
    [...rows, ...channels, ...assetGroups].every((slice) => !slice.findings.length && !slice.watch.length) &&
    "No channel or asset group shows a problem.",
  totals: ({ totals }, money) => [
    ["Cost", money(totals.cost)],
    ["Conversions", show("number", totals.conversions)],
    ["Cost per conversion", money(totals.cpa)],
    ["Return on spend", show("times", totals.roas)],
  ],
  body: (report) => [
    barChart(
      "Where the money went, and where the conversions came from",
      [["Share of cost", "main"], ["Cost with a problem", "bad"], ["Share of conversions", "faint"]],
      report.data.channels
        .toSorted((/** @type {Json} */ one, /** @type {Json} */ other) => other.cost - one.cost)
        .map((/** @type {Json} */ { channel, costShare, conversions, findings }) => {
          const converted = conversions / report.data.totals.conversions || 0;
          const brought = conversions === null ? "conversions unknown" : `${show("share", converted)} of conversions`;
          return {
            label: show("words", channel),
            text: `${show("share", costShare)} of cost · ${brought}`,
            bars: [[[costShare, findings.length ? "bad" : "main"]], [[converted, "faint"]]],
          };
        }),
    ),
    table(report, "Channels by campaign", "rows", [
      ["Campaign", "text", "campaign"],
      ["Channel", "words", "channel"],
      ...SLICE,
      ...FIGURES,
    ]),
    table(report, "Asset groups", "assetGroups", [
      ["Asset group", "text", "assetGroup"],
      ["Campaign", "text", "campaign"],
      ["Ad strength", "words", "adStrength"],
      ...SLICE,
      ...FIGURES,
    ]),
  ],
});

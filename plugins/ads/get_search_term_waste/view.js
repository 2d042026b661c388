// The search terms that waste most, by what to do about each.
import { barChart } from "../shared/view/bars.js";
import { counted, show } from "../shared/view/format.js";
import { showReport } from "../shared/view/report.js";
import { table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

/** @type {Record<string, import("../shared/view/bars.js").Tone>} */
const ACTION_TONES = { exclude: "bad", pause_keyword: "second", review: "faint" };

showReport({
  tool: "get_search_term_waste",
  title: "Search term waste",
  noFindings: ({ totals }) => totals.wastedTerms === 0 && "No search term has cost enough to be called waste.",
  totals: ({ totals }, money) => [
    ["Wasted", money(totals.wastedCost), `Of ${money(totals.cost)}`],
    ["Share of the terms' cost", show("share", totals.wastedShare)],
    ["Wasteful terms", show("number", totals.wastedTerms), `Of ${counted(totals.terms, "term")}`],
  ],
  body: (report) => [
    barChart(
      "The terms that waste most",
      [["Exclude", "bad"], ["Pause keyword", "second"], ["Review", "faint"]],
      report.data.rows.map((/** @type {Json} */ { term, cost, action }) => ({
        label: term,
        text: `${report.money(cost)} · ${show("words", action)}`,
        bars: [[[cost, ACTION_TONES[action]]]],
      })),
    ),
    table(report, "Search terms", "rows", [
      ["Search term", "text", "term"],
      ["Action", "words", "action"],
      ["Cost", "money", "cost"],
      ["Clicks", "number", "clicks"],
      ["Conversions", "number", "conversions"],
      ["Expected conversions", "number", "expectedConversions"],
      ["Match type", "words", "matchType"],
      ["Pause in", "text", "keywordIn"],
      ["Campaigns", "text", (row) => row.campaigns.concat(row.campaignsLeftOut ? `${row.campaignsLeftOut} more` : [])],
    ]),
    report.data.totals.wastedTerms > 0 && report.editorFile("Negative keywords"),
  ],
});

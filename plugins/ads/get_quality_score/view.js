// How much is spent on keywords or ads of each quality.
import { barChart } from "../shared/view/bars.js";
import { counted, show } from "../shared/view/format.js";
import { showReport } from "../shared/view/report.js";
import { FIGURES, table } from "../shared/view/table.js";

/** @typedef {import("../shared/view/client.js").Json} Json */

/** @type {Record<string, import("../shared/view/bars.js").Tone>} */
const BAND_TONES = { low: "bad", middle: "second", high: "good", unrated: "faint" };
const nounOf = (/** @type {Json} */ { basis }) => (basis === "ad_rankings" ? "ad" : "keyword");

showReport({
  tool: "get_quality_score",
  title: "Quality score",
  noFindings: (data) => data.totals.low === 0 && `No ${nounOf(data)} is rated low.`,
  totals: (data, money) => {
    const { totals, bands } = data;
    const low = bands.find((/** @type {Json} */ { band }) => band === "low");
    return [
      ["Spent on low quality", money(low?.cost), `${show("share", low?.costShare)} of ${money(totals.cost)}`],
      ["Rated low", show("number", totals.low), `Of ${counted(totals.rated, `rated ${nounOf(data)}`)}`],
      ["Average score", show("number", totals.weightedScore), totals.weightedScore !== null && "Of 10, by impressions"],
    ];
  },
  body: (report) => [
    barChart(
      "Spend by quality",
      [],
      report.data.bands.map((/** @type {Json} */ { band, count, cost, costShare }) => ({
        label: `${show("words", band)}: ${counted(count, nounOf(report.data))}`,
        text: `${report.money(cost)} · ${show("share", costShare)}`,
        bars: [[[cost, BAND_TONES[band]]]],
      })),
    ),
    table(report, show("words", `${nounOf(report.data)}s`), "rows", [
      [show("words", nounOf(report.data)), "text", "name"],
      ["Score", "number", "score"],
      ["Quality", "words", "band"],
      ["What to fix", "words", "belowAverage"],
      ["Campaign", "text", "campaign"],
      ...FIGURES,
    ]),
  ],
});

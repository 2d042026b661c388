// Times `ts_get_references` beside ts-morph, on the sources of rxjs. Linux only.
//
//     node bench.mjs PATH_TO_MORTISE
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { connect } from "./client.mjs";
import { copyCorpus } from "./corpus.mjs";

const STARTS = 5;
const WARM_CALLS = 9;
/** How many copies of rxjs make 10,000 files. */
const LARGE_COPIES = 40;
/** A file is not kept in the index until it has been unchanged for this long. */
const SETTLING_MS = 2100;
/** One name that most files use, and one method. */
const QUESTIONS = [
  ["src/internal/Observable.ts", "Observable"],
  ["src/internal/Subscription.ts", "Subscription.add"],
];

const mortise = resolve(process.argv[2]);
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "mortise-bench-")));
process.env.MORTISE_HOME = join(scratch, "home");
process.env.MORTISE_CACHE_DIR ??= join(scratch, "compiled");
process.env.MORTISE_LOG_LEVEL = "warn";
// A host compiles its other plugins in the background, once. That must not run under the measurements.
process.env.MORTISE_SANDBOX_PRECOMPILE = "false";

/** @typedef {{ cold: number, warm: number, mebibytes: number, references: number }} Figures */

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** @param {string} folder */
const startTsMorph = (folder) => connect(process.execPath, [join(import.meta.dirname, "ts-morph-server.mjs"), folder]);

/**
 * Starts without an index, so that the first answer has to make one.
 * @param {string} folder
 */
function startMortise(folder) {
  rmSync(join(process.env.MORTISE_HOME, "storage"), { recursive: true, force: true });
  return connect(mortise, ["stdio", "--workspace", folder]);
}

/**
 * One process: the time from its start to its first answer, the time of the same call again, and its peak memory.
 * @param {() => ReturnType<typeof connect>} start
 * @param {string} file_path
 * @param {string} symbol_name
 * @returns {Promise<Figures>}
 */
async function once(start, file_path, symbol_name, warmCalls = WARM_CALLS) {
  let since = performance.now();
  const [server, times] = [await start(), []];
  let found;
  while (times.length <= warmCalls) {
    found = await server.call("ts_get_references", { file_path, symbol_name, recursive: false });
    times.push(performance.now() - since);
    since = performance.now();
  }
  const mebibytes = Number(readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)[1]) / 1024;
  await server.close();
  return { cold: times[0], warm: median(times.slice(1)), mebibytes, references: found.references.length };
}

/**
 * Prints a row for each case, with the medians of its starts. The cases take turns, since the machine's speed drifts.
 * @param {number} starts
 * @param {Record<string, Parameters<typeof once>>} cases
 * @returns {Promise<Figures[]>}
 */
async function measure(starts, cases) {
  const rows = Object.entries(cases).map(([label, run]) => ({ label, run, runs: [] }));
  for (let start = 0; start < starts; start++) for (const row of rows) row.runs.push(await once(...row.run));
  return rows.map(({ label, run, runs }) => {
    const figures = ["references", "cold", "warm", "mebibytes"].map((key) => median(runs.map((it) => it[key])));
    console.log(`| \`${run[2]}\` | ${label} | ${figures.map((figure) => figure.toFixed(0)).join(" | ")} |`);
    const [references, cold, warm, mebibytes] = figures;
    return { cold, warm, mebibytes, references };
  });
}

try {
  const [one, ten, large] = ["one", "ten", "large"].map((name) => join(scratch, name));
  copyCorpus("rxjs", one);
  for (let copy = 0; copy < 10; copy++) copyCorpus("rxjs", join(ten, `${copy}`));
  for (let copy = 0; copy < LARGE_COPIES; copy++) copyCorpus("rxjs", join(large, `${copy}`));
  // ts-morph loads the files that this includes, which is all of them.
  writeFileSync(join(large, "tsconfig.json"), readFileSync(join(one, "tsconfig.json")));
  await setTimeout(SETTLING_MS);

  execFileSync(mortise, ["init"], { stdio: "ignore" });
  const first = await once(() => startMortise(one), QUESTIONS[0][0], QUESTIONS[0][1]);
  const notes = [`The very first answer, which compiles the plugin: ${first.cold.toFixed(0)} ms.`];

  console.log("| symbol | server | references | start to first answer, ms | warm call, ms | peak MiB |");
  console.log("|---|---|---:|---:|---:|---:|");
  for (const [file, symbol] of QUESTIONS) {
    const [theirs, ours, tenfold] = await measure(STARTS, {
      "ts-morph": [() => startTsMorph(one), join(one, file), symbol],
      Mortise: [() => startMortise(one), join(one, file), symbol],
      "Mortise, ten copies": [() => startMortise(ten), join(ten, "0", file), symbol],
    });
    assert.deepEqual([ours.references, tenfold.references], [theirs.references, theirs.references]);
    notes.push(
      `${symbol}: a warm call takes ${(ours.warm / theirs.warm).toFixed(2)} times as long as ts-morph's, ` +
        `and ${(tenfold.warm / ours.warm).toFixed(1)} times as long on ten copies as on one.`,
    );
  }
  const [file, symbol] = [join(large, "0", QUESTIONS[0][0]), QUESTIONS[0][1]];
  const [theirs] = await measure(1, { "ts-morph, 10,000 files": [() => startTsMorph(large), file, symbol, 3] });
  const [ours] = await measure(STARTS, { "Mortise, 10,000 files": [() => startMortise(large), file, symbol, 3] });
  assert.equal(ours.references, theirs.references);
  notes.push(`On 10,000 files the first answer comes ${(theirs.cold / ours.cold).toFixed(1)} times sooner.`);
  console.log(`\n${notes.join("\n")}`);
} finally {
  rmSync(scratch, { recursive: true });
}

// Times `ts_get_references` beside ts-morph, on the sources of rxjs. Linux only.
//
//     node bench.mjs PATH_TO_MORTISE
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { connect } from "./client.mjs";
import { copyCorpus } from "./corpus.mjs";

const STARTS = 3;
const WARM_CALLS = 9;
/** One name that most files use, and one method. */
const QUESTIONS = [
  ["src/internal/Observable.ts", "Observable"],
  ["src/internal/Subscription.ts", "Subscription.add"],
];

const mortise = resolve(process.argv[2]);
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "mortise-bench-")));
process.env.MORTISE_HOME = join(scratch, "home");
process.env.MORTISE_CACHE_DIR = join(scratch, "compiled");
process.env.MORTISE_LOG_LEVEL = "warn";

/** @typedef {{ cold: number, warm: number, mebibytes: number, laterMebibytes: number, references: number }} Figures */

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** @param {string} folder */
const startMortise = (folder) => connect(mortise, ["stdio", "--workspace", folder]);
/** @param {string} folder */
const startTsMorph = (folder) => connect(process.execPath, [join(import.meta.dirname, "ts-morph-server.mjs"), folder]);

/**
 * One process: the time from its start to its first answer, the time of the same call again, and its peak memory.
 * @param {() => ReturnType<typeof connect>} start
 * @param {string} file_path
 * @param {string} symbol_name
 * @returns {Promise<Figures>}
 */
async function once(start, file_path, symbol_name) {
  let since = performance.now();
  const [server, times, peaks] = [await start(), [], []];
  let found;
  while (times.length <= WARM_CALLS) {
    found = await server.call("ts_get_references", { file_path, symbol_name, recursive: false });
    times.push(performance.now() - since);
    peaks.push(Number(readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)[1]) / 1024);
    since = performance.now();
  }
  const [mebibytes, laterMebibytes] = [peaks[0], peaks[WARM_CALLS]];
  await server.close();
  return { cold: times[0], warm: median(times.slice(1)), mebibytes, laterMebibytes, references: found.references.length };
}

/**
 * Prints the medians of several starts as a row.
 * @param {string} label
 * @param {Parameters<typeof once>} run
 * @returns {Promise<Figures>}
 */
async function measure(label, ...run) {
  const runs = [];
  while (runs.length < STARTS) runs.push(await once(...run));
  const keys = ["references", "cold", "mebibytes", "warm", "laterMebibytes"];
  const [references, cold, mebibytes, warm, laterMebibytes] = keys.map((key) => median(runs.map((it) => it[key])));
  const cells = [references, ...[cold, mebibytes, warm, laterMebibytes].map((figure) => figure.toFixed(0))];
  console.log(`| \`${run[2]}\` | ${label} | ${cells.join(" | ")} |`);
  return { cold, warm, mebibytes, laterMebibytes, references };
}

try {
  const [one, ten] = [join(scratch, "one"), join(scratch, "ten")];
  copyCorpus("rxjs", one);
  for (let copy = 0; copy < 10; copy++) copyCorpus("rxjs", join(ten, `${copy}`));

  execFileSync(mortise, ["init"], { stdio: "ignore" });
  const first = await once(() => startMortise(one), QUESTIONS[0][0], QUESTIONS[0][1]);
  const notes = [`The very first answer, which compiles the plugin: ${first.cold.toFixed(0)} ms.`];
  // A host compiles its other plugins in the background, once. That must not run under the measurements.
  for (const file of readdirSync(join(process.env.MORTISE_HOME, "plugins")).filter((name) => name.endsWith(".wasm"))) {
    execFileSync(mortise, ["plugin", "inspect", basename(file, ".wasm"), "--describe"]);
  }

  console.log("| symbol | server | references | start to first answer, ms | peak MiB by then | warm call, ms | peak MiB after those |");
  console.log("|---|---|---:|---:|---:|---:|---:|");
  for (const [file, symbol] of QUESTIONS) {
    const theirs = await measure("ts-morph", () => startTsMorph(one), join(one, file), symbol);
    const ours = await measure("Mortise", () => startMortise(one), join(one, file), symbol);
    const tenfold = await measure("Mortise, ten copies", () => startMortise(ten), join(ten, "0", file), symbol);
    assert.deepEqual([ours.references, tenfold.references], [theirs.references, theirs.references]);
    notes.push(
      `${symbol}: the first answer comes ${(theirs.cold / ours.cold).toFixed(1)} times sooner, ` +
        `in ${((100 * ours.mebibytes) / theirs.mebibytes).toFixed(0)}% of the memory. ` +
        `On ten copies a warm call takes ${(tenfold.warm / ours.warm).toFixed(1)} times as long.`,
    );
  }
  console.log(`\n${notes.join("\n")}`);
} finally {
  rmSync(scratch, { recursive: true });
}

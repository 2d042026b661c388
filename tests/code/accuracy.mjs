// Scores the code tools on packages that are too many for `make test`: references against the compiler, and unused code
// against knip. The packages are installed by name into INSTALL_FOLDER.
//
//     node accuracy.mjs PATH_TO_MORTISE INSTALL_FOLDER [tuned] [held-out] [knip]
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { connect } from "./client.mjs";
import { compare } from "./compare.mjs";
import { copyCorpus } from "./corpus.mjs";
import { compilerFacts } from "./oracle.mjs";

/** The analysis was mended until it agreed on these. */
const TUNED = {
  mobx: "7.1.8",
  "prosemirror-view": "1.44.4",
  parchment: "3.0.0",
  "@lumino/widgets": "2.11.0",
  chevrotain: "13.2.0",
  "@trpc/server": "11.37.2",
  "@xterm/xterm": "5.5.0",
  zod: "3.25.76",
  msw: "2.15.0",
  "@tiptap/core": "2.27.3",
  "@grpc/grpc-js": "1.14.7",
  bson: "8.0.0",
  "livekit-client": "2.25.0",
};
/** Nothing was mended for these. Once something is, move the package above and hold out another. */
const HELD_OUT = { "@apollo/server": "4.13.0", "hls.js": "1.7.5", mediabunny: "1.66.7" };
/** The packages that are compared with knip, and their entry points. */
const ENTRY_POINTS = {
  mobx: ["src/mobx.ts"],
  chevrotain: ["src/api.ts"],
  "@grpc/grpc-js": ["src/index.ts"],
};
const KNIP = { knip: "6.56.0" };

const [mortise, installed] = process.argv.slice(2, 4).map((path) => resolve(path));
const parts = process.argv.length > 4 ? process.argv.slice(4) : ["tuned", "held-out", "knip"];
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "mortise-accuracy-")));
process.env.MORTISE_HOME = join(scratch, "home");
process.env.MORTISE_LOG_LEVEL = "warn";
process.env.MORTISE_SANDBOX_PRECOMPILE = "false";

function install() {
  mkdirSync(installed, { recursive: true });
  writeFileSync(join(installed, "package.json"), JSON.stringify({ dependencies: { ...TUNED, ...HELD_OUT, ...KNIP } }));
  const options = ["--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund", "--no-update-notifier"];
  execFileSync("npm", ["install", ...options], { cwd: installed, stdio: ["ignore", "ignore", "inherit"] });
}

/** Gives `use` a fresh copy of a package's sources, and a function that calls tools on it. */
async function withCorpus(name, use) {
  const folder = mkdtempSync(join(scratch, "corpus-"));
  copyCorpus(name, folder, installed);
  const client = await connect(mortise, ["stdio", "--workspace", folder]);
  try {
    return await use(folder, client.call);
  } finally {
    await client.close();
  }
}

async function scoreReferences(packages) {
  const percent = (share) => `${(100 * share).toFixed(2)}%`;
  const differences = [];
  console.log("| package | top-level references | precision | recall | method references | precision | recall | with possible |");
  console.log("|---|---:|---:|---:|---:|---:|---:|---:|");
  for (const name of Object.keys(packages)) {
    await withCorpus(name, async (folder, call) => {
      const scores = await compare(compilerFacts(folder), call);
      const [names, methods] = [scores.exported.toJSON(), scores.methods.toJSON()];
      const cells = [names, methods].flatMap((it) => [it.expected, percent(it.precision), percent(it.recall)]);
      console.log(`| ${name} | ${cells.join(" | ")} | ${percent(methods.recallWithPossible)} |`);
      for (const kind of ["extra", "missed", "hedged"]) {
        differences.push(...[...names[kind], ...methods[kind]].map((it) => `${kind}: ${it.replace(folder, name)}`));
      }
    });
  }
  console.log(`\n${differences.join("\n")}\n`);
}

/** The files and the exports that knip calls unused, as `path` and `path name`. */
function askKnip(folder, entry) {
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name: "corpus", knip: { entry, project: ["src/**/*.ts"] } }));
  const knip = join(installed, "node_modules/knip/bin/knip.js");
  const options = ["--reporter", "json", "--include", "files,exports,types", "--no-exit-code"];
  const { issues } = JSON.parse(execFileSync(process.execPath, [knip, ...options], { cwd: folder, encoding: "utf8" }));
  return issues.flatMap(({ file, files = [], exports = [], types = [] }) => [
    ...files.map(() => file),
    ...[...exports, ...types].map(({ name }) => `${file} ${name}`),
  ]);
}

async function compareWithKnip(name, entry_points) {
  await withCorpus(name, async (folder, call) => {
    const theirs = new Set(askKnip(folder, entry_points));
    const found = await call("ts_find_unused", { entry_points });
    const files = found.unused_files.map((path) => relative(folder, path));
    const ours = new Map(files.map((path) => [path, "unused_files"]));
    for (const list of ["unused", "only_tests", "unused_exports", "possibly_used"]) {
      for (const it of found[list].filter(({ file_path }) => !files.includes(relative(folder, file_path)))) {
        ours.set(`${relative(folder, it.file_path)} ${it.name}`, it.exported ? list : `${list}, not exported`);
      }
    }
    const isReExport = (finding) => {
      const [path, exported] = finding.split(" ");
      return exported && new RegExp(`export (type )?{[^}]*\\b${exported}\\b`).test(readFileSync(join(folder, path), "utf8"));
    };
    console.log(`${name}: knip has ${theirs.size} findings, and ${[...theirs].filter((it) => ours.has(it)).length} are here too.`);
    for (const it of theirs) if (!ours.has(it)) console.log(`  only knip: ${it}${isReExport(it) ? " (in an export list)" : ""}`);
    for (const [it, list] of ours) if (!theirs.has(it)) console.log(`  only here: ${it} (${list})`);
  });
}

try {
  install();
  execFileSync(mortise, ["init"], { stdio: "ignore" });
  if (parts.includes("tuned")) await scoreReferences(TUNED);
  if (parts.includes("held-out")) await scoreReferences(HELD_OUT);
  if (parts.includes("knip")) for (const [name, entry] of Object.entries(ENTRY_POINTS)) await compareWithKnip(name, entry);
} finally {
  rmSync(scratch, { recursive: true });
}

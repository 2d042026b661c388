// Scores the code tools against the compiler on one project, and prints the scores as JSON.
//
//     node differential.mjs PATH_TO_MORTISE FOLDER [PACKAGE]
//
// FOLDER holds a tsconfig.json. With PACKAGE, the sources of that installed package are copied into it first.
import { realpathSync } from "node:fs";
import { connect } from "./client.mjs";
import { compare } from "./compare.mjs";
import { copyCorpus } from "./corpus.mjs";
import { compilerFacts } from "./oracle.mjs";

const [mortise, folder, corpus] = process.argv.slice(2);
if (corpus) copyCorpus(corpus, folder);
const client = await connect(mortise, ["stdio", "--workspace", folder]);
try {
  console.log(JSON.stringify(await compare(compilerFacts(realpathSync(folder)), client.call), null, 2));
} finally {
  await client.close();
}

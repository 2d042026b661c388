// What the benchmark measures against: `ts_get_references` from ts-morph, over stdio. It keeps its project between calls.
//
//     node ts-morph-server.mjs FOLDER
import { createInterface } from "node:readline";
import { openProject, referencesTo } from "./oracle.mjs";

let project;

/** @param {{ file_path: string, symbol_name: string }} question */
function answer({ file_path, symbol_name }) {
  project ??= openProject(process.argv[2]);
  const [name, method] = symbol_name.split(".");
  const declarations = project.getSourceFileOrThrow(file_path).getExportedDeclarations().get(name);
  const references = referencesTo(method ? [declarations[0].getMethodOrThrow(method)] : declarations);
  return { content: [{ type: "text", text: JSON.stringify({ references }) }] };
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: method === "tools/call" ? answer(params.arguments) : {} }));
}

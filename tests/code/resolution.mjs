// Checks that imports lead where the compiler's own resolver says, for each option and field that can change that.
//
//     node resolution.mjs PATH_TO_MORTISE EMPTY_FOLDER
//
// Each case is a project in which `main.ts` imports `Marker`, and every other source file declares one.
import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ts from "typescript";
import { connect } from "./client.mjs";

const BUNDLER = { module: "esnext", moduleResolution: "bundler" };
const NODE10 = { module: "commonjs", moduleResolution: "node10" };
const NODE16 = { module: "node16" };
const config = (options, rest = {}) => ({ "tsconfig.json": { compilerOptions: { ...BUNDLER, ...options }, ...rest } });
const node16 = (options) => ({ "tsconfig.json": { compilerOptions: { ...NODE16, ...options } } });
const installed = (manifest) => ({ "node_modules/p/package.json": { name: "p", ...manifest } });
const P = "node_modules/p";
const A_AND_B = `${P}/a.d.ts ${P}/b.d.ts ${P}/index.d.ts`;
const BY_CONDITION = { exports: { import: "./a.js", require: "./b.js" } };

/** What is tested, the specifier, the other source files, the JSON files, and the importer if it is not `main.ts`. */
const CASES = [
  ["extensions", "./a", "a.tsx a.d.ts a.js a/index.ts", config()],
  ["a written extension", "./a.js", "a.ts a.js", config()],
  [".mjs", "./a.mjs", "a.ts a.d.mts a.mjs", config()],
  [".jsx", "./a.jsx", "a.ts a.tsx", config()],
  ["a trailing slash", "./a/", "a.ts a/index.ts", config()],
  ["allowJs", "./a", "a.js a/index.ts", config({ allowJs: true })],
  ["allowJs, node10", "./a", "a.js a/index.ts", config({ ...NODE10, allowJs: true })],
  ["allowImportingTsExtensions", "./a.ts", "a.ts a.d.ts", config({ allowImportingTsExtensions: true })],
  ["allowArbitraryExtensions", "./a.css", "a.d.css.ts a.css.d.ts", config({ allowArbitraryExtensions: true })],
  ["resolveJsonModule", "./a.json", "a.d.json.ts", { ...config({ resolveJsonModule: true }), "a.json": {} }],
  ["baseUrl", "p", `src/p.ts ${P}/index.d.ts`, config({ baseUrl: "src" })],
  ["paths", "@/x/a", "one/x/a.ts two/a.ts", config({ paths: { "@/*": ["./one/*"], "@/x/*": ["./no/*", "./two/*"] } })],
  ["paths with baseUrl", "@/a", "x/a.ts src/x/a.ts", config({ baseUrl: "src", paths: { "@/*": ["x/*"] } })],
  ["paths with an ending", "a.view", "a.ts v/a.ts", config({ paths: { "*.view": ["./v/*"] } })],
  ["paths that lead nowhere", "p", `p.ts ${P}/index.d.ts`, config({ baseUrl: ".", paths: { p: ["no"] } })],
  ["rootDirs", "./a", "generated/a.ts a.ts", config({ rootDirs: ["src", "generated"] }), "src/main.ts"],
  ["moduleSuffixes", "./a", "a.ts a.ios.ts a.native.ts", config({ moduleSuffixes: [".native", ".ios", ""] })],
  ["moduleSuffixes on an index", "./a", "a/index.ts a/index.ios.ts", config({ moduleSuffixes: [".ios", ""] })],
  ["classic", "p", `p.ts ${P}/index.d.ts`, config({ moduleResolution: "classic" }), "src/main.ts"],
  ["node10 ignores exports", "p", A_AND_B, { ...config(NODE10), ...installed({ exports: "./a.js", types: "b.d.ts" }) }],
  ["bundler", "p", A_AND_B, { ...config(), ...installed({ exports: { node: "./b.js", import: "./a.js" } }) }],
  ["module", "p", A_AND_B, { ...node16(), ...installed({ exports: { node: "./b.js", default: "./a.js" } }) }],
  ["type: commonjs", "p", A_AND_B, { ...node16(), ...installed(BY_CONDITION), "package.json": {} }],
  ["type: module", "p", A_AND_B, { ...node16(), ...installed(BY_CONDITION), "package.json": { type: "module" } }],
  ["an .mts importer", "p", A_AND_B, { ...node16(), ...installed(BY_CONDITION) }, "main.mts"],
  ["a .cts importer", "p", A_AND_B, { ...config({ module: "preserve" }), ...installed(BY_CONDITION) }, "main.cts"],
  ["customConditions", "p", A_AND_B, { ...config({ customConditions: ["x"] }), ...installed({ exports: { x: "./b.js", default: "./a.js" } }) }],
  ["resolvePackageJsonExports", "p", A_AND_B, { ...config({ resolvePackageJsonExports: false }), ...installed({ exports: "./a.js" }) }],
  ["resolvePackageJsonImports", "#a", "a.ts", { ...config({ resolvePackageJsonImports: true }), "package.json": { imports: { "#a": "./a.js" } } }],
  ["imports with a pattern", "#x/a", "a.ts x/a.ts", { ...config(), "package.json": { imports: { "#*": "./*.js", "#x/*": { types: "./*.ts" } } } }],
  ["imports of a package", "#p", A_AND_B, { ...config(), ...installed({}), "package.json": { imports: { "#p": "p/b" } } }],
  ["outDir and rootDir", "#a", "code/a.ts x/a.d.ts", { ...config({ outDir: "x", rootDir: "code" }), "package.json": { imports: { "#a": "./x/a.js" } } }, "code/main.ts"],
  ["declarationDir", "me/a", "code/a.ts t/a.d.ts", { ...config({ declarationDir: "t", rootDir: "code" }), "package.json": { name: "me", exports: { "./a": "./t/a.d.ts" } } }, "code/main.ts"],
  ["name", "own", "own.ts node_modules/own/index.d.ts", { ...config(), "package.json": { name: "own", exports: "./own.js" } }],
  ["typeRoots", "p", "typings/p/index.d.ts", config({ typeRoots: ["typings"] })],
  ["@types", "@s/p", "node_modules/@s/p/index.js node_modules/@types/s__p/index.d.ts", config({ allowJs: true })],
  ["types above JavaScript", "p", `src/${P}/index.js ${P}/index.d.ts`, config({ allowJs: true }), "src/main.ts"],
  ["preserveSymlinks", "p", "node_modules/.store/p/index.d.ts", { ...config({ preserveSymlinks: true }), [P]: ".store/p" }],
  ["a link", "p", "node_modules/.store/p/index.d.ts", { ...config(), [P]: ".store/p" }],
  ["main", "p", A_AND_B, { ...config(), ...installed({ main: "a.js", module: "b.js", browser: "b.js" }) }],
  ["main is a folder", "p", `${P}/lib/index.d.ts ${P}/index.d.ts`, { ...config(), ...installed({ main: "lib" }) }],
  ["types", "p", A_AND_B, { ...config(), ...installed({ main: "a.js", types: "b.d.ts" }) }],
  ["typings", "p", A_AND_B, { ...config(), ...installed({ types: "b.d.ts", typings: "a.d.ts" }) }],
  ["a folder's package.json", "./x", "x/a.ts x/index.ts", { ...config(), "x/package.json": { main: "a.js" } }],
  ["typesVersions", "p", `${P}/new/index.d.ts ${P}/old/index.d.ts ${P}/index.d.ts`, { ...config(), ...installed({ typesVersions: { "<4": { "*": ["old/*"] }, ">=4": { "*": ["new/*"] } } }) }],
  ["typesVersions of a subpath", "p/a", A_AND_B, { ...config(), ...installed({ typesVersions: { "*": { a: ["b.d.ts"] } } }) }],
  ["exports with a pattern", "p/x/a", `${A_AND_B} ${P}/x/a.d.ts`, { ...config(), ...installed({ exports: { "./*": "./*.js", "./x/*": "./*.js" } }) }],
  ["exports with a list", "p", A_AND_B, { ...config(), ...installed({ exports: { ".": ["./no.js", { types: "./b.d.ts" }] } }) }],
  ["exports by version", "p", A_AND_B, { ...config(), ...installed({ exports: { "types@<4": "./a.d.ts", "types@>=4": "./b.d.ts" } }) }],
  ["extends", "@/a", "base/x/a.ts x/a.ts", { ...config({}, { extends: "./base/c" }), "base/c.json": { compilerOptions: { paths: { "@/*": ["./x/*"] } } } }],
  ["extends a list", "a", "x/a.ts y/a.ts", { ...config({}, { extends: ["./1.json", "./2.json"] }), "1.json": { compilerOptions: { baseUrl: "x" } }, "2.json": { compilerOptions: { baseUrl: "y" } } }],
  ["extends a package", "@/a", "x/a.ts", { ...config({}, { extends: "p" }), ...installed({ tsconfig: "c.json" }), [`${P}/c.json`]: { compilerOptions: { paths: { "@/*": ["${configDir}/x/*"] } } } }],
  ["extends an export", "./a", "a.ts a.x.ts", { ...config({}, { extends: "p/x" }), ...installed({ exports: { "./x": "./c.json" } }), [`${P}/c.json`]: { compilerOptions: { moduleSuffixes: [".x"] } } }],
  ["null undoes an option", "p", `p.ts ${P}/index.d.ts`, { ...config({ baseUrl: null }, { extends: "./1.json" }), "1.json": { compilerOptions: { baseUrl: "." } } }],
  [
    "references, include and exclude",
    "a",
    "x/a.ts y/a.ts",
    {
      ...config({}, { files: [], references: [{ path: "1.json" }, { path: "2.json" }] }),
      "1.json": { compilerOptions: { ...BUNDLER, baseUrl: "x" }, include: ["**/*.ts"], exclude: ["src"] },
      "2.json": { compilerOptions: { ...BUNDLER, baseUrl: "y" }, include: ["src/*.ts"] },
    },
    "src/main.ts",
  ],
];

function write(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
}

/** The options of the project that has `importer` among its files. */
function optionsFor(importer, configFile) {
  const parsed = ts.getParsedCommandLineOfConfigFile(configFile, {}, { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} });
  if (parsed.fileNames.includes(importer)) return parsed.options;
  return parsed.projectReferences?.map((reference) => optionsFor(importer, reference.path)).find(Boolean);
}

function compilersAnswer(importer, specifier, folder) {
  const options = optionsFor(importer, join(folder, "tsconfig.json"));
  const mode = options.moduleResolution === ts.ModuleResolutionKind.Node10 ? undefined : ts.getImpliedNodeFormatForFile(importer, undefined, ts.sys, options);
  return ts.resolveModuleName(specifier, importer, options, ts.sys, undefined, undefined, mode).resolvedModule?.resolvedFileName;
}

const [mortise, given] = process.argv.slice(2);
const root = realpathSync(given);
const client = await connect(mortise, ["stdio", "--workspace", root]);
const differences = [];
try {
  for (const [index, [topic, specifier, sources, others, main = "main.ts"]] of CASES.entries()) {
    const folder = join(root, `${index}`);
    const importer = join(folder, main);
    write(importer, `import { Marker } from "${specifier}";`);
    for (const source of sources.split(" ")) write(join(folder, source), "export class Marker {}");
    for (const [path, value] of Object.entries(others)) {
      if (typeof value === "string") symlinkSync(value, join(folder, path));
      else write(join(folder, path), JSON.stringify(value));
    }
    const found = await client.call("ts_get_types", { file_path: importer, symbol_name: "Marker" }).catch(() => ({}));
    const [expected, actual] = [compilersAnswer(importer, specifier, folder), found.file_path].map((it) => it && relative(folder, it));
    if (!expected || expected !== actual) differences.push({ topic, expected, actual });
  }
} finally {
  await client.close();
}
console.log(JSON.stringify({ cases: CASES.length, differences }, null, 2));

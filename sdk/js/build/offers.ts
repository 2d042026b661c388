/** Reads what a plugin offers from the types and doc comments of its exported functions. */

import path from "node:path";
import ts from "typescript";
import type { Kind, Route } from "../src/component.ts";
import { listed, type Schema, Schemas } from "./schema.ts";
import { SourceError, type ValidatorSource } from "./validators.ts";

export interface Offers {
  /** The manifest's lists, such as `tools`. */
  lists: Record<string, object[]>;
  routes: Route[];
  /** The schema of each route's arguments, with its notes. */
  inputs: Schema[];
  validators: ValidatorSource[];
}

const HINTS = ["readOnly", "destructive", "idempotent", "openWorld"];
/** The files that earlier checks have parsed. Most are libraries, which `mortise plugin dev` need not parse again. */
const parsed = new Map<string, ts.SourceFile>();

export function readOffers(file: string): Offers {
  const program = compile(file);
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(file)!);
  const offers: Offers = { lists: {}, routes: [], inputs: [], validators: [] };
  for (const exported of module ? checker.getExportsOfModule(module) : []) {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    const [signature] = checker.getTypeOfSymbol(symbol).getCallSignatures();
    if (!signature) continue;
    try {
      add(offers, checker, exported.name, symbol, signature);
    } catch (error) {
      throw error instanceof SourceError ? new SourceError(`In \`${exported.name}\`: ${error.message}`) : error;
    }
  }
  return offers;
}

/** Schemas come from the types, so a type error fails the build. */
function compile(file: string): ts.Program {
  const configFile = ts.findConfigFile(path.dirname(file), ts.sys.fileExists);
  if (!configFile) throw new SourceError(`There is no tsconfig.json beside ${file}.`);
  const { config } = ts.readConfigFile(configFile, ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, path.dirname(configFile));
  // A component has none of Node's globals, and without strict null checks an optional would look required.
  const ownOptions = { ...options, types: [], strictNullChecks: true };
  const host = ts.createCompilerHost(ownOptions);
  host.getSourceFile = (name, version) => {
    const text = host.readFile(name);
    if (text === undefined) return undefined;
    if (parsed.get(name)?.text !== text) parsed.set(name, ts.createSourceFile(name, text, version));
    return parsed.get(name);
  };
  const program = ts.createProgram([file], ownOptions, host);
  const errors = ts.getPreEmitDiagnostics(program);
  if (errors.length > 0) throw new SourceError(ts.formatDiagnostics(errors, host));
  return program;
}

function add(
  offers: Offers,
  checker: ts.TypeChecker,
  exported: string,
  symbol: ts.Symbol,
  signature: ts.Signature,
): void {
  const tags = new Map(symbol.getJsDocTags(checker).map((tag) => [tag.name, ts.displayPartsToString(tag.text)]));
  const list = (name: string, entry: object): number => (offers.lists[name] ??= []).push(entry);
  const route = (entry: Route, input: Schema = {}) => (offers.routes.push(entry), offers.inputs.push(input));
  const dataset = tags.get("dataset");
  if (dataset) {
    list("datasets", { id: dataset });
    route({ kind: "dataset", name: dataset, exported });
    return;
  }
  if (tags.has("completions")) {
    if (offers.routes.some(({ kind }) => kind === "completions"))
      throw new SourceError("Only one function can have `@completions`.");
    route({ kind: "completions", name: "", exported });
    return;
  }

  const name = tags.get("name") ?? exported.replaceAll(/(?<=[a-z\d])(?=[A-Z])/g, "_").toLowerCase();
  const description = ts.displayPartsToString(symbol.getDocumentationComment(checker));
  const entry = { name, title: tags.get("title"), description };
  const { noted, parameters } = argumentsOf(checker, new Schemas(checker, offers.validators), signature);
  const input = listed(noted);
  const uri = tags.get("resource");
  const kind: Kind = uri ? "resource" : tags.has("prompt") ? "prompt" : "tool";
  // A URI may have variables that the function does not take.
  route(
    { kind, name, exported, ...(parameters && { parameters }) },
    kind === "tool" ? noted : { ...noted, additionalProperties: true },
  );

  if (kind !== "tool") requireText(input);
  if (uri) {
    const unset = requiredOf(input).find((key) => !uri.includes(`{${key}}`) && !uri.includes(`{+${key}}`));
    if (unset) throw new SourceError(`It takes \`${unset}\`, but ${uri} has no such variable.`);
    const [section, key] = uri.includes("{") ? ["resourceTemplates", "uriTemplate"] : ["resources", "uri"];
    list(section, { ...entry, [key]: uri, mimeType: tags.get("mimeType"), _meta: viewNeeds(tags.get("ui")) });
  } else if (kind === "prompt") {
    list("prompts", { ...entry, arguments: promptArguments(input) });
  } else {
    const hints = HINTS.filter((hint) => tags.has(hint)).map((hint) => [`${hint}Hint`, tags.get(hint) !== "false"]);
    const ui = { resourceUri: tags.get("view"), visibility: tags.has("viewOnly") ? ["app"] : undefined };
    list(tags.has("accountReport") ? "accountReports" : "tools", {
      ...entry,
      inputSchema: { ...input, additionalProperties: false },
      outputSchema: outputSchema(checker, signature),
      report: reportOf(checker, symbol),
      annotations: hints.length > 0 ? Object.fromEntries(hints) : undefined,
      _meta: ui.resourceUri || ui.visibility ? { ui } : undefined,
    });
  }
}

/** From `@report TYPE SECONDS` or `@accountReport TYPE SECONDS`, and the datasets after `@requires` and `@optional`. */
function reportOf(checker: ts.TypeChecker, symbol: ts.Symbol): object | undefined {
  const tags = symbol.getJsDocTags(checker);
  const texts = (name: string) =>
    tags.filter((tag) => tag.name === name).map((tag) => ts.displayPartsToString(tag.text));
  const [text] = [...texts("report"), ...texts("accountReport")];
  if (text === undefined) return undefined;
  const [, type, seconds] = /^(\S+)\s+(\d+)$/.exec(text.trim()) ?? [];
  if (!type)
    throw new SourceError(
      "After `@report`, write its type and how many seconds its result is kept, such as `spend 300`.",
    );

  function need(name: string): object {
    const found = checker.resolveName(
      name.trim(),
      symbol.valueDeclaration,
      ts.SymbolFlags.Value | ts.SymbolFlags.Alias,
      false,
    );
    const constant = found && found.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(found) : found;
    const made = (constant?.valueDeclaration as ts.VariableDeclaration | undefined)?.initializer;
    const [id] = made && ts.isCallExpression(made) ? made.arguments.map((one) => checker.getTypeAtLocation(one)) : [];
    const row = constant && checker.getTypeOfSymbol(constant).getProperty("row");
    if (!row || !id?.isStringLiteral()) {
      throw new SourceError(
        `Define \`${name.trim()}\` as a dataset: const ${name.trim()} = platform.dataset<Row>("ID");`,
      );
    }
    return { dataset: id.value, rowSchema: listed(new Schemas(checker).of(checker.getTypeOfSymbol(row))) };
  }
  const requires = texts("requires").map((group) => group.split("|").map(need));
  return { type, ttlSeconds: Number(seconds), requires, optional: texts("optional").map(need) };
}

/** A view's `_meta`, from the JSON after its `@ui`. */
function viewNeeds(json: string | undefined): object | undefined {
  try {
    return json === undefined ? undefined : { ui: JSON.parse(json) };
  } catch {
    throw new SourceError('Write a JSON object after `@ui`, such as {"csp": {"connectDomains": []}}.');
  }
}

/** A function's parameters, or the properties of its only one if it is written as `{ a, b }`. */
function argumentsOf(
  checker: ts.TypeChecker,
  schemas: Schemas,
  signature: ts.Signature,
): { noted: Schema; parameters?: string[] } {
  const members = signature.getParameters();
  const declarations = members.map((member) => member.valueDeclaration as ts.ParameterDeclaration);
  if (members.length === 1 && ts.isObjectBindingPattern(declarations[0]!.name)) {
    const noted = schemas.written(checker.getTypeOfSymbol(members[0]!).getNonNullableType(), declarations[0]!.type);
    if (noted.type === "object") return { noted };
    return { noted: schemas.object(checker.getTypeOfSymbol(members[0]!).getNonNullableType().getProperties()) };
  }
  if (declarations.some((declaration) => declaration.dotDotDotToken || !ts.isIdentifier(declaration.name))) {
    throw new SourceError("Give each parameter a plain name, or take one object as `{ a, b }`.");
  }
  return { noted: schemas.object(members), parameters: members.map((member) => member.name) };
}

/** Before MCP 2026-07-28, an output schema had to describe an object. */
function outputSchema(checker: ts.TypeChecker, signature: ts.Signature): Schema | undefined {
  const type = checker.getAwaitedType(signature.getReturnType())!;
  const options = type.isUnion() ? type.types : [type];
  if (options.some((option) => option.flags & ts.TypeFlags.Never || option.getProperty("mcpResult"))) return undefined;
  const schema = listed(new Schemas(checker).of(type));
  return schema.type === "object" && !type.isUnion() ? schema : undefined;
}

function promptArguments(input: Schema): object[] {
  return Object.entries(input.properties as Record<string, Schema>).map(([name, { description }]) => ({
    name,
    description,
    required: requiredOf(input).includes(name),
  }));
}

function requireText(input: Schema): void {
  for (const [name, schema] of Object.entries(input.properties as Record<string, Schema>)) {
    if (((schema.anyOf ?? [schema]) as Schema[]).every(({ type = "string" }) => type !== "string")) {
      throw new SourceError(`Make \`${name}\` a string: prompts and resources are given only text.`);
    }
  }
}

function requiredOf(input: Schema): string[] {
  return (input.required ?? []) as string[];
}

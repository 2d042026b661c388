/** Reads what a plugin offers from the types and doc comments of its exported functions. */

import path from "node:path";
import ts from "typescript";
import type { Kind, Route } from "../src/component.ts";
import { type Schema, Schemas, SourceError } from "./schema.ts";

export interface Offers {
  /** The manifest's lists, such as `tools`. */
  lists: Record<string, object[]>;
  routes: Route[];
}

const HINTS = ["readOnly", "destructive", "idempotent", "openWorld"];

export function readOffers(file: string): Offers {
  const program = compile(file);
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(file)!);
  const offers: Offers = { lists: {}, routes: [] };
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
  const program = ts.createProgram([file], { ...options, types: [], strictNullChecks: true });
  const errors = ts.getPreEmitDiagnostics(program);
  if (errors.length > 0) throw new SourceError(ts.formatDiagnostics(errors, ts.createCompilerHost(options)));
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
  const dataset = tags.get("dataset");
  if (dataset) {
    list("datasets", { id: dataset });
    offers.routes.push({ kind: "dataset", name: dataset, exported });
    return;
  }

  const name = tags.get("name") ?? exported.replaceAll(/(?<=[a-z\d])(?=[A-Z])/g, "_").toLowerCase();
  const description = ts.displayPartsToString(symbol.getDocumentationComment(checker));
  const entry = { name, title: tags.get("title"), description };
  const schemas = new Schemas(checker);
  const { members, parameters } = argumentsOf(checker, signature);
  const input = schemas.object(members);
  const uri = tags.get("resource");
  const kind: Kind = uri ? "resource" : tags.has("prompt") ? "prompt" : "tool";
  offers.routes.push({ kind, name, exported, ...(parameters && { parameters }) });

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
    list("tools", {
      ...entry,
      inputSchema: { ...input, additionalProperties: false },
      outputSchema: outputSchema(checker, schemas, signature),
      annotations: hints.length > 0 ? Object.fromEntries(hints) : undefined,
      _meta: ui.resourceUri || ui.visibility ? { ui } : undefined,
    });
  }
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
  signature: ts.Signature,
): { members: ts.Symbol[]; parameters?: string[] } {
  const members = signature.getParameters();
  const declarations = members.map((member) => member.valueDeclaration as ts.ParameterDeclaration);
  if (members.length === 1 && ts.isObjectBindingPattern(declarations[0]!.name)) {
    return { members: checker.getTypeOfSymbol(members[0]!).getNonNullableType().getProperties() };
  }
  if (declarations.some((declaration) => declaration.dotDotDotToken || !ts.isIdentifier(declaration.name))) {
    throw new SourceError("Give each parameter a plain name, or take one object as `{ a, b }`.");
  }
  return { members, parameters: members.map((member) => member.name) };
}

/** Before MCP 2026-07-28, an output schema had to describe an object. */
function outputSchema(checker: ts.TypeChecker, schemas: Schemas, signature: ts.Signature): Schema | undefined {
  const type = checker.getAwaitedType(signature.getReturnType())!;
  const options = type.isUnion() ? type.types : [type];
  if (options.some((option) => option.flags & ts.TypeFlags.Never || option.getProperty("mcpResult"))) return undefined;
  const schema = schemas.of(type);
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

/** TypeScript types as JSON Schemas, with nothing behind a `$ref`. */

import ts from "typescript";

export type Schema = Record<string, unknown>;

/** A mistake in the plugin's source. */
export class SourceError extends Error {}

/** Doc tags that become schema keywords. Their values are JSON, or else text. */
const KEYWORDS = new Set(
  "default minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems".split(" "),
);
const TEXT_KEYWORDS = new Set(["pattern", "format"]);

export class Schemas {
  readonly #checker: ts.TypeChecker;
  /** The types being described, where a recursive one ends. */
  readonly #within = new Set<ts.Type>();

  constructor(checker: ts.TypeChecker) {
    this.#checker = checker;
  }

  of(type: ts.Type): Schema {
    const { flags } = type;
    if (flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown) || this.#within.has(type)) return {};
    if (flags & (ts.TypeFlags.Null | ts.TypeFlags.VoidLike)) return { type: "null" };
    if (flags & (ts.TypeFlags.Boolean | ts.TypeFlags.BooleanLiteral)) return { type: "boolean" };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { type: typeof type.value, enum: [type.value] };
    if (flags & ts.TypeFlags.StringLike) return { type: "string" };
    if (flags & ts.TypeFlags.Number) return { type: "number" };
    // A branded string or number.
    const base = type.isIntersection() && type.types.find((part) => !(part.flags & ts.TypeFlags.Object));
    if (base) return this.of(base);

    this.#within.add(type);
    try {
      return type.isUnion() ? this.#union(type) : this.#structure(type);
    } finally {
      this.#within.delete(type);
    }
  }

  /** The schema of an object with these parameters or properties. */
  object(members: readonly ts.Symbol[]): Schema {
    const properties = Object.fromEntries(members.map((member) => [member.name, this.#member(member)]));
    const required = members.filter((member) => !this.#isOptional(member)).map((member) => member.name);
    return { type: "object", properties, ...(required.length > 0 && { required }) };
  }

  #union(type: ts.UnionType): Schema {
    const options = type.types.filter((part) => !(part.flags & ts.TypeFlags.VoidLike)).map((part) => this.of(part));
    const distinct = [...new Map(options.map((option) => [JSON.stringify(option), option])).values()];
    const choices = distinct.filter((option) => option.enum && option.type === "string");
    const merged = distinct.filter((option) => !choices.includes(option));
    if (choices.length > 0) merged.unshift({ type: "string", enum: choices.flatMap((option) => option.enum) });
    return merged.length === 1 ? { ...merged[0] } : { anyOf: merged };
  }

  #structure(type: ts.Type): Schema {
    const checker = this.#checker;
    const item = type.getNumberIndexType();
    if (
      checker.isTupleType(type) &&
      !((type as ts.TupleTypeReference).target.combinedFlags & ts.ElementFlags.NonRequired)
    ) {
      const prefixItems = checker.getTypeArguments(type as ts.TypeReference).map((part) => this.of(part));
      return { type: "array", prefixItems, minItems: prefixItems.length, maxItems: prefixItems.length };
    }
    if (item && checker.isArrayLikeType(type)) return { type: "array", items: this.of(item) };

    const members = type.getProperties();
    const isData = type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection | ts.TypeFlags.NonPrimitive);
    if (!isData || type.getCallSignatures().length > 0 || members.some(({ flags }) => flags & ts.SymbolFlags.Method)) {
      const name = checker.typeToString(type);
      throw new SourceError(`\`${name}\` has no JSON form. Use strings, numbers, booleans, arrays and plain objects.`);
    }
    const rest = type.getStringIndexType() ?? item;
    return { ...this.object(members), ...(rest && { additionalProperties: this.of(rest) }) };
  }

  #member(member: ts.Symbol): Schema {
    const schema = this.of(this.#checker.getTypeOfSymbol(member));
    const description = ts.displayPartsToString(member.getDocumentationComment(this.#checker)).replace(/^- /, "");
    if (description) schema.description = description;
    for (const tag of member.getJsDocTags(this.#checker)) {
      const text = ts.displayPartsToString(tag.text);
      if (tag.name === "integer") makeWhole(schema);
      if (TEXT_KEYWORDS.has(tag.name)) schema[tag.name] = text;
      if (KEYWORDS.has(tag.name)) schema[tag.name] = json(text) ?? text;
    }
    const declaration = member.valueDeclaration;
    const fallback = declaration && ts.isParameter(declaration) ? json(declaration.initializer?.getText()) : undefined;
    return fallback === undefined ? schema : { ...schema, default: fallback };
  }

  #isOptional(member: ts.Symbol): boolean {
    const declaration = member.valueDeclaration;
    if (declaration && ts.isParameter(declaration) && declaration.initializer) return true;
    // JSON drops a property that is undefined.
    const type = this.#checker.getTypeOfSymbol(member);
    const mayBeUndefined = type.isUnion() && type.types.some((part) => part.flags & ts.TypeFlags.Undefined);
    return mayBeUndefined || Boolean(member.flags & ts.SymbolFlags.Optional);
  }
}

/** Turns a number into an integer, also as an array's item or a union's option. */
function makeWhole(schema: Schema): void {
  if (schema.type === "number") schema.type = "integer";
  for (const inner of [schema.items ?? [], schema.prefixItems ?? [], schema.anyOf ?? []].flat()) {
    makeWhole(inner as Schema);
  }
}

function json(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

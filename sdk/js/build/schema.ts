/** TypeScript types as JSON Schemas, with nothing behind a `$ref`. */

import ts from "typescript";
import {
  inferredFrom,
  placeOf,
  refuseHiddenValidator,
  SourceError,
  unaliased,
  type ValidatorSource,
} from "./validators.ts";

/** Keys that start with `$` are notes for `src/arguments.ts`, which says what they mean. */
export type Schema = Record<string, unknown>;

/** Doc tags that become schema keywords. Their values are JSON, or else text. */
const KEYWORDS = new Set(
  "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems".split(" "),
);
const TEXT_KEYWORDS = new Set(["pattern", "format"]);

/** Gives each type a name of its own, for where it comes again within itself. */
let typesSeen = 0;

export class Schemas {
  readonly #checker: ts.TypeChecker;
  readonly #validators: ValidatorSource[] | undefined;
  /** The types being described, where a recursive one ends. Each says whether it has come again. */
  readonly #within = new Map<ts.Type, { name: number; isRecursive: boolean }>();

  /** For the schemas of arguments, `validators` is the list to which those that they use are added. */
  constructor(checker: ts.TypeChecker, validators?: ValidatorSource[]) {
    this.#checker = checker;
    this.#validators = validators;
  }

  /** The schema of a type, which also minds how it is written, since only that shows a validator. */
  written(type: ts.Type, source: ts.Node | undefined): Schema {
    if (!source || !this.#validators) return this.of(type);
    const [checker, node] = [this.#checker, unaliased(this.#checker, source)];
    const inferred = inferredFrom(checker, node);
    if (inferred) {
      const { input, isInput, ...validator } = inferred;
      return {
        ...new Schemas(checker).of(input),
        $validator: this.#validators.push(validator) - 1,
        ...(isInput && { $takesInput: true }),
      };
    }
    try {
      refuseHiddenValidator(checker, node);
    } catch (error) {
      const inner = (part: ts.TypeNode) => this.written(checker.getTypeFromTypeNode(part), part);
      if (ts.isArrayTypeNode(node)) return { type: "array", items: inner(node.elementType) };
      if (!ts.isUnionTypeNode(node)) throw error;
      return { anyOf: node.types.filter((part) => part.kind !== ts.SyntaxKind.UndefinedKeyword).map(inner) };
    }
    return this.of(type);
  }

  of(type: ts.Type): Schema {
    const { flags } = type;
    const outer = this.#within.get(type);
    if (outer) {
      outer.isRecursive = true;
      return { $again: outer.name };
    }
    if (flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown)) return {};
    if (flags & (ts.TypeFlags.Null | ts.TypeFlags.VoidLike)) return { type: "null" };
    if (flags & ts.TypeFlags.Boolean) return { type: "boolean" };
    if (flags & ts.TypeFlags.BooleanLiteral)
      return { type: "boolean", enum: [this.#checker.typeToString(type) === "true"] };
    if (flags & ts.TypeFlags.TemplateLiteral)
      return { type: "string", pattern: patternOf(type as ts.TemplateLiteralType) };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { type: typeof type.value, enum: [type.value] };
    if (flags & ts.TypeFlags.StringLike) return { type: "string" };
    if (flags & ts.TypeFlags.Number) return { type: "number" };
    // A branded string or number.
    const base = type.isIntersection() && type.types.find((part) => !(part.flags & ts.TypeFlags.Object));
    if (base) return this.of(base);

    const own = { name: typesSeen++, isRecursive: false };
    this.#within.set(type, own);
    try {
      const schema = type.isUnion() ? this.#union(type) : this.#structure(type);
      return own.isRecursive ? { ...schema, $name: own.name } : schema;
    } finally {
      this.#within.delete(type);
    }
  }

  /** The schema of an object with these parameters or properties. */
  object(members: readonly ts.Symbol[]): Schema {
    const properties = Object.fromEntries(members.map((member) => [member.name, this.#member(member)]));
    const required = members
      .filter((member) => !this.#isOptional(member, properties[member.name]!))
      .map((member) => member.name);
    return { type: "object", properties, ...(required.length > 0 && { required }) };
  }

  #union(type: ts.UnionType): Schema {
    const options = type.types.filter((part) => !(part.flags & ts.TypeFlags.VoidLike)).map((part) => this.of(part));
    const booleans = options.filter((option) => option.type === "boolean");
    if (booleans.length === 2) for (const option of booleans) delete option.enum;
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
    const declaration = member.valueDeclaration ?? member.declarations?.[0];
    const schema = this.written(
      this.#checker.getTypeOfSymbol(member),
      (declaration as ts.ParameterDeclaration | undefined)?.type,
    );
    const initializer = declaration && ts.isParameter(declaration) ? declaration.initializer : undefined;
    const { description, tags } = this.#docs(member, declaration);
    if (description) schema.description = description;
    for (const { text, ...tag } of tags) {
      if (tag.name === "integer") makeWhole(schema);
      if (TEXT_KEYWORDS.has(tag.name)) schema[tag.name] = text;
      if (KEYWORDS.has(tag.name)) schema[tag.name] = json(text) ?? text;
      if (tag.name === "default")
        schema.default = schema.type === "string" && !text.startsWith('"') ? text : (json(text) ?? text);
    }
    if ("default" in schema && this.#validators && !initializer) {
      if (!mayHold(schema, schema.default)) {
        throw new SourceError(
          `${placeOf(declaration!)}: the \`@default\` of \`${member.name}\` is not of its type. Write it as JSON.`,
        );
      }
      schema.$default = schema.default;
    }
    const fallback = json(initializer?.getText());
    return fallback === undefined ? schema : { ...schema, default: fallback };
  }

  #docs(
    member: ts.Symbol,
    declaration: ts.Node | undefined,
  ): { description: string; tags: { name: string; text: string }[] } {
    const description = ts.displayPartsToString(member.getDocumentationComment(this.#checker)).replace(/^- /, "");
    const tags = member
      .getJsDocTags(this.#checker)
      .map(({ name, text }) => ({ name, text: ts.displayPartsToString(text) }));
    // TypeScript passes over a property's comment that is on the same line as the `{` or the property before it.
    const before =
      declaration &&
      ts.isPropertySignature(declaration) &&
      declaration.getFullText().slice(0, declaration.getLeadingTriviaWidth());
    const comment = !description && tags.length === 0 && before && /\/\*\*.*\*\/(?=[ \t]*$)/s.exec(before)?.[0];
    if (!comment) return { description, tags };
    const [statement] = ts.createSourceFile(
      "comment.ts",
      `${comment}\nlet a;`,
      ts.ScriptTarget.Latest,
      true,
    ).statements;
    const doc = ts.getJSDocCommentsAndTags(statement!).find(ts.isJSDoc);
    const textOf = (part: ts.JSDoc | ts.JSDocTag | undefined) => ts.getTextOfJSDocComment(part?.comment)?.trim() ?? "";
    return {
      description: textOf(doc),
      tags: (doc?.tags ?? []).map((tag) => ({ name: tag.tagName.text, text: textOf(tag) })),
    };
  }

  #isOptional(member: ts.Symbol, schema: Schema): boolean {
    const declaration = member.valueDeclaration;
    if ("$default" in schema) return true;
    if (declaration && ts.isParameter(declaration) && declaration.initializer) return true;
    // JSON drops a property that is undefined.
    const source =
      "$validator" in schema && unaliased(this.#checker, (member.declarations![0] as ts.ParameterDeclaration).type!);
    const type = source ? inferredFrom(this.#checker, source)!.input : this.#checker.getTypeOfSymbol(member);
    const mayBeUndefined = type.isUnion() && type.types.some((part) => part.flags & ts.TypeFlags.Undefined);
    return (
      mayBeUndefined ||
      Boolean(declaration && ts.isParameter(declaration) && declaration.questionToken) ||
      Boolean(member.flags & ts.SymbolFlags.Optional)
    );
  }
}

/** A schema as the manifest has it, with only the note that `describe` still needs. */
export function listed(schema: Schema): Schema {
  const notes = ["$default", "$takesInput", "$name", "$again"];
  return JSON.parse(JSON.stringify(schema, (key, value) => (notes.includes(key) ? undefined : value)));
}

function mayHold(schema: Schema, value: unknown): boolean {
  if (schema.anyOf) return (schema.anyOf as Schema[]).some((option) => mayHold(option, value));
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const isOfType = schema.type === "integer" ? Number.isInteger(value) : (schema.type ?? kind) === kind;
  return isOfType && ((schema.enum as unknown[] | undefined)?.includes(value) ?? true);
}

/** The pattern of a type such as `id-${number}`. */
function patternOf({ texts, types }: ts.TemplateLiteralType): string {
  const gaps = types.map(({ flags }) =>
    flags & ts.TypeFlags.Number ? "[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?" : "[\\s\\S]*",
  );
  return `^${texts.map((text, index) => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&") + (gaps[index] ?? "")).join("")}$`;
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

/** Readies arguments that the host has checked: fills in defaults, runs validators, and refuses what would be lost. */

import { Failure } from "./results.ts";

/** A JSON Schema, with the notes that the build leaves for this file. */
export interface Input {
  type?: string;
  enum?: unknown[];
  properties?: Record<string, Input>;
  required?: string[];
  additionalProperties?: Input | boolean;
  items?: Input;
  prefixItems?: Input[];
  anyOf?: Input[];
  description?: string;
  /** What a missing property becomes. */
  $default?: unknown;
  /** The index of the validator that this type was inferred from. */
  $validator?: number;
  /** Whether the type is what that validator takes, so that the function is to get the value as it was sent. */
  $takesInput?: true;
  /** A recursive type's name, and where it comes again. */
  $name?: number;
  $again?: number;
}

/** A schema of zod, or of another library that follows https://standardschema.dev. */
export interface Validator {
  "~standard": {
    validate(value: unknown): Verdict | Promise<Verdict>;
    jsonSchema?: { input(options: { target: string }): Input };
  };
}

interface Verdict {
  value?: unknown;
  issues?: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] }[];
}

type Path = PropertyKey[];

/** A manifest, or a part of one, with each validator's own schema in place of the one that its type gave. */
export function described(node: unknown, validators: Validator[]): unknown {
  if (typeof node !== "object" || node === null) return node;
  if (Array.isArray(node)) return node.map((item) => described(item, validators));
  const { $validator, ...plain } = node as Input;
  const own = $validator === undefined ? undefined : ownSchema(validators[$validator]!);
  if (!own) return Object.fromEntries(Object.entries(plain).map(([key, item]) => [key, described(item, validators)]));
  const { description } = plain;
  return {
    ...(plain.additionalProperties === false && { additionalProperties: false }),
    ...own,
    ...(description && { description }),
  };
}

/** The value as the function is to get it. Throws a {@link Failure} that names the place of a fault. */
export async function prepared(root: Input, given: unknown, validators: Validator[]): Promise<unknown> {
  const named = new Map<number, Input>();

  async function visit(input: Input, value: unknown, path: Path): Promise<unknown> {
    if (input.$name !== undefined) named.set(input.$name, input);
    if (input.$again !== undefined) return visit(named.get(input.$again)!, value, path);
    if (value === undefined) {
      value = typeof input.$default === "object" ? structuredClone(input.$default) : input.$default;
    }
    if (input.$validator !== undefined) return validate(input, value, path);
    if (value === undefined) return value;
    const options = input.anyOf;
    if (options) return visitAny(options, value, path);
    if (input.type === "integer" && !Number.isSafeInteger(value) && typeof value === "number") {
      throw fault(path, `${value} is too large to arrive exactly. The tool must take such a number as a string`);
    }
    if (Array.isArray(value)) {
      const item = (index: number) => input.prefixItems?.[index] ?? input.items ?? {};
      return Promise.all(value.map((inner, index) => visit(item(index), inner, [...path, index])));
    }
    return input.type === "object" && typeof value === "object" && value ? visitObject(input, value, path) : value;
  }

  async function visitObject(input: Input, value: object, path: Path): Promise<object> {
    const [fields, sent] = [new Map(Object.entries(input.properties ?? {})), new Map(Object.entries(value))];
    const others = input.additionalProperties ?? fields.size === 0;
    const entries = [];
    for (const key of new Set([...sent.keys(), ...fields.keys()])) {
      const field = fields.get(key) ?? (others === true ? {} : others);
      // A misspelt key must not be dropped: `dry_run` for `dryRun` would run the tool for real.
      if (!field)
        throw fault(path, `there is no field \`${key}\`. The fields are \`${[...fields.keys()].join("`, `")}\``);
      const inner = await visit(field, sent.get(key), [...path, key]);
      if (inner !== undefined) entries.push([key, inner]);
    }
    return Object.fromEntries(entries);
  }

  async function visitAny(options: Input[], value: unknown, path: Path): Promise<unknown> {
    let first: unknown;
    for (const option of options.filter((candidate) => mayBe(candidate, value))) {
      try {
        return await visit(option, value, path);
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        first ??= error;
      }
    }
    if (first) throw first;
    return value;
  }

  async function validate({ $validator, ...plain }: Input, value: unknown, path: Path): Promise<unknown> {
    const validator = validators[$validator!]!;
    // Validators drop unknown keys, so those are looked for first.
    await visit(plain, value, path);
    const { issues, value: valid } = await validator["~standard"].validate(value);
    const [issue] = issues ?? [];
    if (!issue) return plain.$takesInput ? value : valid;
    // The host has checked what is required, so this one is optional.
    if (value === undefined) return undefined;
    throw fault(
      [...path, ...(issue.path ?? []).map((step) => (typeof step === "object" ? step.key : step))],
      issue.message,
    );
  }

  return visit(root, given, []);
}

/** Undefined where the library gives none, or one with references, which would lead astray within another schema. */
function ownSchema(validator: Validator): Input | undefined {
  try {
    const { $schema: _, ...schema } = validator["~standard"].jsonSchema!.input({ target: "draft-2020-12" }) as {
      $schema: "";
    };
    return JSON.stringify(schema).includes('"$ref":') ? undefined : schema;
  } catch {
    return undefined;
  }
}

/** Whether a value is of this option of a union, going by its type, its required keys and its fixed values. */
function mayBe(option: Input, value: unknown): boolean {
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  if (option.type && (option.type === "integer" ? "number" : option.type) !== kind) return false;
  if (kind !== "object") return option.enum?.includes(value) ?? true;
  const object = value as Record<string, unknown>;
  const isFixed = ([key, field]: [string, Input]) =>
    !Object.hasOwn(object, key) || (field.enum?.includes(object[key]) ?? true);
  return (
    (option.required ?? []).every((key) => Object.hasOwn(object, key)) &&
    Object.entries(option.properties ?? {}).every(isFixed)
  );
}

function fault(path: Path, message: string): Failure {
  return new Failure("invalid_arguments", path.length > 0 ? `\`${path.map(String).join(".")}\`: ${message}` : message);
}

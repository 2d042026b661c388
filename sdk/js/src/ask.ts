/**
 * Questions for the client, or for the person at the host's machine.
 *
 * A question that has no answer yet throws {@link NeedsInput}, which ends the call. The host asks, and calls your
 * function again from the top in a fresh sandbox, where the same id gives the answer. So ask before you act.
 */

import { call, host } from "./host.ts";

/** Carries a question out of the call. */
export class NeedsInput extends Error {
  readonly questions: Record<string, unknown>;

  constructor(id: string, method: string, params: object) {
    super(`The question \`${id}\` has no answer yet.`);
    this.questions = { [id]: { method, params } };
    if (call.endsAtQuestion) call.unanswered ??= this;
  }
}

type Kinds = { string: string; number: number; integer: number; boolean: boolean };
/** A type, or the choices. */
type Field = keyof Kinds | readonly string[];
type Filled<Fields extends Record<string, Field>> = {
  [Name in keyof Fields]: Fields[Name] extends keyof Kinds ? Kinds[Fields[Name]] : Fields[Name][number];
};

/** Asks the user to fill in fields such as `{ name: "string", size: ["S", "M"] }`. Undefined if they will not. */
export function form<const Fields extends Record<string, Field>>(
  id: string,
  message: string,
  fields: Fields,
): Filled<Fields> | undefined {
  const { action, content } = answer<{ action: string; content: Record<string, unknown> }>(id);
  const entries = Object.entries(fields);
  if (action === "decline" || action === "cancel") return undefined;
  // An answer that does not fit counts as none.
  if (action === "accept" && entries.every(([name, field]) => fits(field, content?.[name]))) {
    return content as Filled<Fields>;
  }
  const properties = entries.map(([name, field]) => [
    name,
    typeof field === "string" ? { type: field } : { type: "string", enum: field },
  ]);
  const requestedSchema = { type: "object", properties: Object.fromEntries(properties), required: Object.keys(fields) };
  throw new NeedsInput(id, "elicitation/create", { mode: "form", message, requestedSchema });
}

/** Asks the user to open a page, for what must not pass through the client. Says whether they agreed. */
export function visit(id: string, message: string, url: string): boolean {
  const { action } = answer<{ action: string }>(id);
  if (action) return action === "accept";
  throw new NeedsInput(id, "elicitation/create", { mode: "url", message, url, elicitationId: id });
}

/** Asks the client's model, and gives the text of its reply. */
export function model(id: string, prompt: string, maxTokens: number): string {
  const { content } = answer<{ content: { text?: string } | { text?: string }[] }>(id);
  if (content) return [content].flat().reduce((text, block) => text + (block.text ?? ""), "");
  const messages = [{ role: "user", content: { type: "text", text: prompt } }];
  throw new NeedsInput(id, "sampling/createMessage", { messages, maxTokens });
}

/** Asks which folders the client works in, as `file:` URIs. */
export function roots(id: string): string[] {
  const found = answer<{ roots: { uri: string }[] }>(id).roots;
  if (found) return found.map((root) => root.uri);
  throw new NeedsInput(id, "roots/list", {});
}

export type Approval = { behavior: "allow"; updatedInput: unknown } | { behavior: "deny"; message: string };

/** Asks the person at the host's machine. Needs a grant. */
export function approval(id: string, toolName: string, input: unknown): Approval {
  const decision = host((imports) => imports.approval(id));
  if (decision) return JSON.parse(decision);
  throw new NeedsInput(id, "approval", { tool_name: toolName, input });
}

/** Keeps a JSON value for later rounds. The client can neither read nor change it. */
export function remember(state: unknown): void {
  call.remembered = JSON.stringify(state);
}

/** What an earlier round passed to {@link remember}. */
export function recall<T>(): T | undefined {
  const state = host((imports) => imports.state());
  return state === undefined ? undefined : JSON.parse(state);
}

function answer<T>(id: string): Partial<T> {
  return JSON.parse(host((imports) => imports.answer(id)) ?? "null") ?? {};
}

function fits(field: Field, value: unknown): boolean {
  if (typeof field !== "string") return field.includes(value as string);
  return field === "integer" ? Number.isInteger(value) : typeof value === field;
}

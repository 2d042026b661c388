/**
 * Write a Mortise plugin as typed functions. Each function that `app.ts` exports is a tool: its parameters are the
 * arguments, and its doc comment is the description.
 */

export * as ask from "./ask.ts";
export * as context from "./context.ts";
export * as files from "./files.ts";
export * as http from "./http.ts";
export * as kv from "./kv.ts";
export type { Manifest } from "./manifest.ts";
export * as platform from "./platform.ts";
export * as process from "./process.ts";
export { type Completion, Content, Failure, type Page } from "./results.ts";
export * as sql from "./sql.ts";
export * as storage from "./storage.ts";

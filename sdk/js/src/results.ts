/**
 * Reaches the caller as `{"error": code, "message": message, ...details}`.
 *
 * The host's refusals arrive as this too. Any other exception is a crash, which only the operator can read.
 * The other SDKs call it `Error`, which here would hide the global.
 */
export class Failure extends Error {
  readonly code: string;
  readonly details: Record<string, unknown> | undefined;

  constructor(code: string, message: string, details?: Record<string, unknown>) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** MCP's result object, sent as it stands. */
export class Content {
  readonly mcpResult: Record<string, unknown>;

  constructor(mcpResult: Record<string, unknown>) {
    this.mcpResult = mcpResult;
  }
}

/** What a client wants suggestions for. A function with the tag `@completions` takes this, and gives strings. */
export interface Completion {
  /** The prompt's name, or the resource's URI template. */
  of: string;
  argument: string;
  /** What the user has typed so far. */
  typed: string;
  /** The arguments that are filled in already. */
  others: Record<string, string>;
}

/** Some rows of a dataset. */
export interface Page<Row = unknown> {
  rows: Row[];
  /** The cursor of the next page. The last has none. */
  next?: string | undefined;
  /** Facts about all the rows, such as their currency. */
  meta?: Record<string, unknown>;
  /** What the report's reader should know, such as that rows were cut. */
  notes?: string[];
}

/** Sets properties as the language's own are: they can be replaced, and a loop does not see them. */
export function define(owner: object, properties: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(properties)) {
    Object.defineProperty(owner, name, { value, writable: true, configurable: true, enumerable: false });
  }
}

/** The `Intl` object, which the engine lacks until something is put in it. */
export function intl(): Record<string, unknown> {
  if (typeof Intl === "undefined") define(globalThis, { Intl: {} });
  return Intl as unknown as Record<string, unknown>;
}

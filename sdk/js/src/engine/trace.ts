/** An exception and its stack, with the author's own files and lines. `lines` has those of each line of the script. */
export function traceOf(error: unknown, lines: string[]): string {
  const frames = String((error as Error | undefined)?.stack ?? "").matchAll(/^(.*?)@.* > eval:(\d+):\d+$/gm);
  const trace = [...frames].flatMap(([, name, line]) => {
    const place = lines[Number(line) - 1];
    return place ? [`    at ${name || "<anonymous>"} (${place})`] : [];
  });
  return [String(error), ...trace].join("\n");
}

/** An exception and its stack, with the author's own files and lines. `lines` has those of each line of the script. */
export function traceOf(error: unknown, lines: string[]): string {
  const stack = String((error as Error | undefined)?.stack ?? "");
  // The script starts the module of a built plugin, and is given to `eval` under `mortise plugin dev`.
  const frames = stack.matchAll(/^(.*?)@.*(?: > eval|\bplugin\.js):(\d+):\d+$/gm);
  const trace = [...frames].flatMap(([, name, line]) => {
    const place = lines[Number(line) - 1];
    return place ? [`    at ${name || "<anonymous>"} (${place})`] : [];
  });
  return [String(error), ...trace].join("\n");
}

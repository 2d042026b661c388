/** Adds what the engine lacks to a component, but only what its script mentions: each part costs size and time. */

import fs from "node:fs";
import path from "node:path";
import type { Script } from "../src/engine/load.ts";
import { dataFor } from "../src/engine/locales.ts";
import { collationTable, normalizationTables, propertyEdges } from "./unicode.ts";
import { SourceError } from "./validators.ts";

/** What a script needs. Two scripts with equal needs run on the same engine. */
export interface Needs {
  /** Parts of `Intl`, in the order in which they load. */
  intl: string[];
  locales: string[];
  /** The names in `\p{NAME}`. */
  properties: string[];
  normalize: boolean;
  collator: boolean;
  letterCase: boolean;
}

const ENGINE = path.join(import.meta.dirname, "../src/engine");
/** Each part of `Intl` that FormatJS supplies, and what shows that a script needs it. Each comes after those it uses. */
const INTL: [name: string, sign: RegExp][] = [
  ["getcanonicallocales", /\bIntl\.getCanonicalLocales\b/],
  ["locale", /\bIntl\.Locale\b/],
  ["pluralrules", /\b(PluralRules|NumberFormat|DateTimeFormat|RelativeTimeFormat)\b|\.toLocale(Date|Time)?String\b/],
  ["numberformat", /\b(NumberFormat|DateTimeFormat|RelativeTimeFormat)\b|\.toLocale(Date|Time)?String\b/],
  ["datetimeformat", /\bDateTimeFormat\b|\.toLocale(Date|Time)?String\b/],
  ["relativetimeformat", /\bRelativeTimeFormat\b/],
  ["listformat", /\bListFormat\b/],
  ["displaynames", /\bIntl\.DisplayNames\b/],
  ["segmenter", /\bIntl\.Segmenter\b/],
  ["durationformat", /\bIntl\.DurationFormat\b/],
  ["supportedvaluesof", /\bIntl\.supportedValuesOf\b/],
];
/** A tag with a region or a script anywhere, or a bare language where only a locale can be meant. */
const LOCALE =
  /["']([a-z]{2,3}(?:-[A-Z][a-z]{3})?-(?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))(?:-u-[\w-]+)?["']|(?:[lL]ocale\w*|Format|Rules|Names)\s*[(:=]\s*\[?["']([a-z]{2,3})["']/g;

export function needsOf({ code, lines }: Script, project: string, moreLocales: string[]): Needs {
  const texts = code.split("\n");
  const own = texts.filter((_, index) => lines[index] && !lines[index].includes("node_modules/")).join("\n");
  const placeOf = (sign: RegExp) => lines[texts.findIndex((text) => sign.test(text))];
  const isInstalled = (name: string) => fs.existsSync(folderOf(project, name));

  const mentioned = INTL.filter(([, sign]) => sign.test(code));
  // Packages that mention a rarer part look for it first, and do without.
  const parts = mentioned.filter(([name, sign]) => isInstalled(name) || sign.test(own) || name === "numberformat");
  const intl = parts.length > 0 ? [...new Set(["getcanonicallocales", "locale", ...parts.map(([name]) => name)])] : [];
  if (!intl.every(isInstalled)) {
    const packages = intl.filter((name) => !isInstalled(name)).map((name) => `@formatjs/intl-${name}`);
    const [, sign] = parts.find(([name]) => !isInstalled(name)) ?? parts[0]!;
    throw new SourceError(
      `${placeOf(sign)}: the engine has no \`Intl\` of its own. Run: npm install -D ${packages.join(" ")}`,
    );
  }
  const strings = /\\p\{(RGI_\w+|Basic_Emoji|Emoji_Keycap_Sequence)\}/;
  if (strings.test(own)) {
    throw new SourceError(
      `${placeOf(strings)}: the engine has no properties of strings. Use \\p{Extended_Pictographic}.`,
    );
  }
  const written = [...own.matchAll(LOCALE)].map(([, tag, language]) => (tag ?? language)!);
  const collator = /\.localeCompare\b|\bCollator\b/.test(code);
  return {
    intl,
    locales: intl.length > 0 ? [...new Set(["en", ...[...written, ...moreLocales].toSorted()])] : [],
    properties: [...new Set([...code.matchAll(/\\[pP]\{([\w=]+)\}/g)].map(([, name]) => name!))].toSorted(),
    normalize: collator || /\.normalize\b/.test(code),
    collator,
    letterCase: /\.toLocale(Upper|Lower)Case\b/.test(code),
  };
}

/** A module that installs the polyfills. */
export function polyfills(needs: Needs, project: string): string {
  const lines: string[] = [];
  const json = (value: unknown) => `JSON.parse(${JSON.stringify(JSON.stringify(value))})`;
  const install = (file: string, name: string, ...values: string[]) => {
    lines.push(`import { ${name} } from ${JSON.stringify(path.join(ENGINE, file))};`, `${name}(${values.join(", ")});`);
  };
  const dates: string[] = [];
  const withData = needs.intl.filter((name) => localesOf(project, name).length > 0);
  const existing = [...new Set(withData.flatMap((name) => localesOf(project, name)))];
  const served = (among: string[]) => [...new Set(needs.locales.flatMap((tag) => dataFor(tag, among) ?? []))];
  for (const name of needs.intl) {
    const data = served(localesOf(project, name)).map((locale) => [locale, `locale-data/${locale}.js`] as const);
    lines.push(`import "@formatjs/intl-${name}/polyfill-force.js";`);
    if (name !== "datetimeformat") {
      lines.push(...data.map(([, file]) => `import "@formatjs/intl-${name}/${file}";`));
      continue;
    }
    for (const [key, file] of [...data, ["zones", "add-all-tz.js"]]) {
      dates.push(`"${key}"() { ${fs.readFileSync(path.join(folderOf(project, name), file), "utf8")}\n}`);
    }
  }
  if (withData.length > 0) {
    install("locales.ts", "guardLocales", json(served(existing)), json(existing), `{ ${dates.join()} }`);
  }
  if (needs.properties.length > 0) {
    const edges = needs.properties.map((name) => [name, propertyEdges(name)]);
    install("unicode-properties.ts", "installUnicodeProperties", json(Object.fromEntries(edges)));
  }
  if (needs.normalize) install("normalize.ts", "installNormalize", json(normalizationTables()));
  if (needs.collator) install("collator.ts", "installCollator", json(collationTable()));
  if (needs.letterCase) install("letter-case.ts", "installLetterCase");
  return lines.join("\n");
}

function localesOf(project: string, name: string): string[] {
  const folder = path.join(folderOf(project, name), "locale-data");
  const files = fs.existsSync(folder) ? fs.readdirSync(folder) : [];
  return files.filter((file) => file.endsWith(".js")).map((file) => file.slice(0, -".js".length));
}

function folderOf(project: string, name: string): string {
  return path.join(project, "node_modules/@formatjs", `intl-${name}`);
}

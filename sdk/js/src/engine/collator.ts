/**
 * `localeCompare` and `Intl.Collator`, in Unicode's default order. The engine alone would put "Z" before "a".
 *
 * A language or an option that has another order is refused.
 */

import { define, intl } from "./define.ts";

/**
 * Characters in order, grouped by letter and then by accent, so that each string holds the cases of one. The first
 * letter is no letter: its first string has what is ignored, and the others have the combining accents.
 */
export type CollationTable = string[][];

type Key = [letters: number[], accents: number[], cases: number[]];

const DEFAULT_ORDER = /^(und|en|de|fr(?!-CA)|it|pt|nl|ca|ga|id|ms|sw)(-(?!.*\bu-)|$)/i;
/** Letters that sort as others with an accent, though Unicode does not decompose them. */
const EXPANSIONS: Record<string, string> = {
  ß: "s\u0363s",
  æ: "a\u0363e",
  Æ: "A\u0363E",
  œ: "o\u0363e",
  Œ: "O\u0363E",
};
const STROKED: Record<string, string> = {
  ø: "o\u0338",
  Ø: "O\u0338",
  ł: "l\u0335",
  Ł: "L\u0335",
  đ: "d\u0335",
  Đ: "D\u0335",
};
const LEVELS = { base: [0], accent: [0, 1], case: [0, 2], variant: [0, 1, 2] };
/** Above the rank of any combining accent. */
const LAST_ACCENT = 10_000;

export function installCollator(table: CollationTable): void {
  const weights = new Map<string, number[]>([["\u0363", [0, LAST_ACCENT, 0]]]);
  for (const [letter, accents] of table.entries()) {
    for (const [accent, cases] of accents.entries()) {
      for (const [rank, character] of [...cases].entries()) {
        if (!weights.has(character)) weights.set(character, [letter, accent, rank]);
      }
    }
  }
  const zero = weights.get("0")![0]!;

  function keyOf(text: string, isNumeric: boolean): Key {
    const [letters, accents, cases]: Key = [[], [], []];
    const plain = text.normalize("NFD").replaceAll(/[ß-œ]|[ÆØ]/g, (one) => EXPANSIONS[one] ?? STROKED[one] ?? one);
    for (const part of isNumeric ? (plain.match(/\d+|./gsu) ?? []) : plain) {
      if (isNumeric && /^\d/.test(part)) {
        const digits = part.replace(/^0+/, "");
        letters.push(zero, digits.length, ...[...digits].map(Number));
        accents.push(0);
        cases.push(0);
        continue;
      }
      // What the table lacks, such as Chinese, goes last, by code point.
      const [letter = 0, accent = 0, rank = 0] = weights.get(part) ?? [table.length + part.codePointAt(0)!];
      if (letter > 0) {
        letters.push(letter);
        accents.push(0);
        cases.push(rank);
      }
      if (accent > 0) accents.push(letter > 0 ? LAST_ACCENT + accent : accent);
    }
    return [letters, accents, cases];
  }

  function Collator(locales?: Intl.LocalesArgument, options: Intl.CollatorOptions = {}) {
    const locale = String([locales ?? []].flat()[0] ?? "en");
    const { numeric = false, sensitivity = "variant" } = options;
    if (
      !DEFAULT_ORDER.test(locale) ||
      options.ignorePunctuation ||
      options.collation ||
      options.caseFirst === "upper"
    ) {
      throw new RangeError(`A plugin sorts only in the default order, as for "en", and not as "${locale}" asks here.`);
    }
    function compare(left: string, right: string): number {
      const [one, two] = [keyOf(String(left), numeric), keyOf(String(right), numeric)];
      return LEVELS[sensitivity].reduce((order, level) => order || compareLists(one[level]!, two[level]!), 0);
    }
    return { compare, resolvedOptions: () => ({ locale, usage: "sort", numeric, sensitivity }) };
  }

  function localeCompare(this: string, other: string, locales?: Intl.LocalesArgument, options?: Intl.CollatorOptions) {
    return Collator(locales, options).compare(this, other);
  }
  define(intl(), { Collator });
  define(String.prototype, { localeCompare });
}

function compareLists(one: number[], two: number[]): number {
  const index = one.findIndex((weight, place) => weight !== two[place]);
  return Math.sign(index < 0 ? one.length - two.length : one[index]! - (two[index] ?? -1));
}

/** Makes the tables of Unicode's data that the polyfills need, by asking the Node that runs the build. */

import type { CollationTable } from "../src/engine/collator.ts";
import type { NormalizationTables } from "../src/engine/normalize.ts";

const [SURROGATES, AFTER_SURROGATES, END] = [0xd800, 0xe000, 0x110000];
/** No character above this one decomposes or combines. */
const LAST_NORMALIZED = 0x2ffff;

/** The edges of the ranges of a `\p{NAME}`, or undefined if no set of characters has that name. */
export function propertyEdges(name: string): number[] | undefined {
  let property: RegExp;
  try {
    property = new RegExp(`\\p{${name}}`, "u");
  } catch {
    return undefined;
  }
  const edges = [];
  for (let code = 0; code < END; code++) {
    if (property.test(String.fromCodePoint(code)) === (edges.length % 2 === 0)) edges.push(code);
  }
  return edges.length % 2 === 0 ? edges : [...edges, END];
}

export function normalizationTables(): NormalizationTables {
  const tables: NormalizationTables = { canonical: {}, compatible: {}, composed: {}, ranks: {} };
  const marks = [];
  const isReordered = (one: string, two: string) => (one + two).normalize("NFD") !== one + two;
  for (const character of characters([0xa0, 0xabff], [0xd7a4, LAST_NORMALIZED])) {
    const [canonical, compatible] = [character.normalize("NFD"), character.normalize("NFKD")];
    if (compatible !== canonical) tables.compatible[character] = compatible;
    if (canonical !== character) {
      tables.canonical[character] = canonical;
      if (canonical.normalize("NFC") !== character) continue;
      const parts = [...canonical];
      // The pair is the last part, and all before it as one character.
      tables.composed[parts.slice(0, -1).join("").normalize("NFC") + parts.at(-1)] = character;
    } else if (isReordered(character, "\u0334") || isReordered("\u0345", character)) {
      // Those two marks have the lowest and the highest combining class.
      marks.push(character);
    }
  }
  marks.sort((one, two) => Number(isReordered(one, two)) - Number(isReordered(two, one)));
  let rank = 0;
  for (const [index, mark] of marks.entries()) {
    tables.ranks[mark] = index === 0 || isReordered(mark, marks[index - 1]!) ? ++rank : rank;
  }
  return tables;
}

export function collationTable(): CollationTable {
  const [letter, accent, whole] = (["base", "accent", "variant"] as const).map(
    (sensitivity) => new Intl.Collator("en", { sensitivity }).compare,
  );
  // Alphabets, signs, kana and emoji. Chinese characters are in order already.
  const listed = [...characters([0, 0x31ff], [0xfe00, 0xffef], [0x1f300, 0x1faff])];
  const sorted = listed.filter((one) => one.normalize("NFD") === one && !/\p{Cn}/u.test(one)).toSorted(whole);
  const table: CollationTable = [[""]];
  let last = "";
  for (const character of sorted) {
    if (letter!(last, character) !== 0) table.push([""]);
    else if (accent!(last, character) !== 0) table.at(-1)!.push("");
    const accents = table.at(-1)!;
    accents[accents.length - 1] += character;
    last = character;
  }
  return table;
}

function* characters(...ranges: [first: number, last: number][]): Generator<string> {
  for (const [first, last] of ranges) {
    for (let code = first; code <= last; code++) {
      if (code < SURROGATES || code >= AFTER_SURROGATES) yield String.fromCodePoint(code);
    }
  }
}

/** `String.prototype.normalize`, which the engine lacks, as Unicode's annex 15 defines it. */

import { define } from "./define.ts";

export interface NormalizationTables {
  /** Each character's full decomposition, where it has one. The second has only those that differ from the first's. */
  canonical: Record<string, string>;
  compatible: Record<string, string>;
  /** What each pair of characters composes into. */
  composed: Record<string, string>;
  /** The combining marks, each with a number that orders them as their combining classes do. */
  ranks: Record<string, number>;
}

// Hangul syllables are composed by arithmetic, from a leading consonant, a vowel and perhaps a trailing consonant.
const [SYLLABLE, LEAD, VOWEL, TRAIL] = [0xac00, 0x1100, 0x1161, 0x11a7];
const [LEADS, VOWELS, TRAILS] = [19, 21, 28];

export function installNormalize(tables: NormalizationTables): void {
  function normalize(this: string, form = "NFC"): string {
    if (!/^NFK?[CD]$/.test(form)) throw new RangeError("The normalization form should be one of NFC, NFD, NFKC, NFKD.");
    const text = String(this);
    if (/^[ -~]*$/.test(text)) return text;
    const parts = decompose(text, form.includes("K"), tables);
    return (form.endsWith("C") ? compose(parts, tables) : parts).join("");
  }
  define(String.prototype, { normalize });
}

function decompose(
  text: string,
  isCompatible: boolean,
  { canonical, compatible, ranks }: NormalizationTables,
): string[] {
  const parts: string[] = [];
  for (const character of text) {
    for (const part of (isCompatible && compatible[character]) || canonical[character] || jamoOf(character)) {
      const rank = ranks[part];
      let place = parts.length;
      if (rank) while ((ranks[parts[place - 1] ?? ""] ?? 0) > rank) place--;
      parts.splice(place, 0, part);
    }
  }
  return parts;
}

function compose(parts: string[], { composed, ranks }: NormalizationTables): string[] {
  const result: string[] = [];
  let starter = -1;
  for (const part of parts) {
    const rank = ranks[part] ?? 0;
    const isReachable = starter >= 0 && (starter === result.length - 1 || ranks[result.at(-1)!]! < rank);
    const joined = isReachable && (composed[result[starter] + part] ?? syllableOf(result[starter]!, part));
    if (joined) result[starter] = joined;
    else if (result.push(part) && rank === 0) starter = result.length - 1;
  }
  return result;
}

function jamoOf(character: string): string {
  const index = character.charCodeAt(0) - SYLLABLE;
  if (index < 0 || index >= LEADS * VOWELS * TRAILS) return character;
  const [pair, trail] = [Math.floor(index / TRAILS), index % TRAILS];
  return String.fromCharCode(
    LEAD + Math.floor(pair / VOWELS),
    VOWEL + (pair % VOWELS),
    ...(trail ? [TRAIL + trail] : []),
  );
}

function syllableOf(first: string, second: string): string | undefined {
  const [one, two] = [first.charCodeAt(0), second.charCodeAt(0)];
  const isIn = (code: number, start: number, count: number) => code >= start && code < start + count;
  if (isIn(one, LEAD, LEADS) && isIn(two, VOWEL, VOWELS)) {
    return String.fromCharCode(SYLLABLE + ((one - LEAD) * VOWELS + two - VOWEL) * TRAILS);
  }
  const lacksTrail = isIn(one, SYLLABLE, LEADS * VOWELS * TRAILS) && (one - SYLLABLE) % TRAILS === 0;
  return lacksTrail && isIn(two, TRAIL + 1, TRAILS - 1) ? String.fromCharCode(one + two - TRAIL) : undefined;
}

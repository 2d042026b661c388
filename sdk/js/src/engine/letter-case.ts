/** `toLocaleUpperCase` and `toLocaleLowerCase`, whose locale the engine ignores. Turkish has an `i` with no dot. */

import { define } from "./define.ts";

const isTurkic = (locales: Intl.LocalesArgument) => /^(tr|az)\b/i.test(String([locales ?? []].flat()[0]));

export function installLetterCase(): void {
  define(String.prototype, {
    toLocaleUpperCase(this: string, locales?: Intl.LocalesArgument): string {
      return (isTurkic(locales) ? this.replaceAll("i", "İ") : this).toUpperCase();
    },
    toLocaleLowerCase(this: string, locales?: Intl.LocalesArgument): string {
      return (isTurkic(locales) ? this.replaceAll(/İ|I\u0307/g, "i").replaceAll("I", "ı") : this).toLowerCase();
    },
  });
}

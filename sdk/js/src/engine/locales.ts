/** Refuses a locale whose data the plugin does not carry. The polyfills of `Intl` would answer in English. */

import { define, intl } from "./define.ts";

/** Functions that load the dates' data of a locale, and of the time zones. */
type DateData = Record<string, (() => void) | undefined>;

const FORMATTERS = "NumberFormat PluralRules ListFormat RelativeTimeFormat DisplayNames".split(" ");

/** The name of the data that serves a locale, among those that exist. */
export function dataFor(tag: string, existing: string[]): string | undefined {
  const { language, region } = new Intl.Locale(tag);
  const { script } = new Intl.Locale(tag).maximize();
  const isUsual = script === new Intl.Locale(language).maximize().script;
  const names = isUsual
    ? [`${language}-${region}`, `${language}-${script}-${region}`, language]
    : [`${language}-${script}-${region}`, `${language}-${script}`, language];
  return names.find((name) => existing.includes(name));
}

/**
 * The data of dates is loaded by the call that first needs it. Loaded during the build, each locale's would add 10 MB
 * to the component.
 */
export function guardLocales(carried: string[], existing: string[], dates: DateData): void {
  const known = new Map<string, string | undefined>();
  /** Gives the first locale that has data, under the name of that data. */
  function served(locales: Intl.LocalesArgument): string | undefined {
    for (const tag of [locales ?? []].flat().map(String)) {
      if (!known.has(tag)) known.set(tag, dataFor(tag, existing));
      const name = known.get(tag);
      if (name && carried.includes(name)) return name + (/-u-.*/i.exec(tag)?.[0] ?? "");
      if (name) {
        throw new RangeError(
          `The plugin has no data for "${tag}". In package.json, add "mortise": {"locales": ["${tag}"]}.`,
        );
      }
    }
    return undefined;
  }
  function servedWithDates(locales: Intl.LocalesArgument): string {
    const name = served(locales) ?? "en";
    for (const part of ["zones", name.replace(/-u-.*/i, "")]) {
      dates[part]?.();
      dates[part] = undefined;
    }
    return name;
  }
  function guard(owner: object, name: string, check: typeof served): void {
    const plain = (owner as Record<string, Function | undefined>)[name];
    const checked = ([locales, ...rest]: unknown[]) => [check(locales as Intl.LocalesArgument), ...rest];
    const traps: ProxyHandler<Function> = {
      construct: (target, values, made) => Reflect.construct(target, checked(values), made),
      apply: (target, self, values) => Reflect.apply(target, self, checked(values)),
    };
    if (plain) define(owner, { [name]: new Proxy(plain, traps) });
  }

  for (const name of FORMATTERS) guard(intl(), name, served);
  for (const owner of [Number.prototype, BigInt.prototype]) guard(owner, "toLocaleString", served);
  if (!dates.zones) return;
  define(Intl.DateTimeFormat, { supportedLocalesOf: Intl.NumberFormat.supportedLocalesOf });
  guard(intl(), "DateTimeFormat", servedWithDates);
  for (const part of ["", "Date", "Time"]) guard(Date.prototype, `toLocale${part}String`, servedWithDates);
}

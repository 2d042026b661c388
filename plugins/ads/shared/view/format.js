// How figures and codes read to a person.
import { client } from "./client.js";

/** @typedef {import("./client.js").Json} Json */
/** @typedef {keyof typeof FORMATS} Kind */

/** The codes whose own words would not do. @type {Record<string, string>} */
const WORDS = {
  cpa_up: "Cost per conversion up",
  expected_ctr: "Expected click rate",
  beats_average_and_held_back: "Beats the average, and is held back",
  watch: "May be chance",
  youtube: "YouTube",
  tiktok: "TikTok",
};

/** @type {Map<string, Intl.NumberFormat>} */
const numberFormats = new Map();

/** @param {number} value @param {Intl.NumberFormatOptions} options */
function inLocale(value, options) {
  const key = JSON.stringify([client.context.locale, options]);
  try {
    if (!numberFormats.has(key)) numberFormats.set(key, new Intl.NumberFormat(client.context.locale, options));
  } catch {
    // The client's locale or the adapter's currency is none that the browser knows.
    return `${value.toLocaleString("en")} ${options.currency ?? ""}`.trim();
  }
  return numberFormats.get(key)?.format(value) ?? "";
}

/** @param {string} day @param {Intl.DateTimeFormatOptions} options */
function dayInLocale(day, options) {
  try {
    return new Date(day).toLocaleDateString(client.context.locale, { ...options, timeZone: "UTC" });
  } catch {
    return day;
  }
}

/** @param {string} code */
function wordsOf(code) {
  return Object.hasOwn(WORDS, code) ? WORDS[code] : code.replaceAll("_", " ").replace(/^./, (it) => it.toUpperCase());
}

/** @satisfies {Record<string, (value: Json, currency?: string) => string>} */
const FORMATS = {
  text: (value) => [value].flat().join(", "),
  words: (value) => [value].flat().map(wordsOf).join(", "),
  date: (value) => dayInLocale(value, { weekday: "short", day: "numeric", month: "short" }),
  fullDate: (value) => dayInLocale(value, { day: "numeric", month: "short", year: "numeric" }),
  money: (value, currency) => inLocale(value, { style: "currency", currency }),
  // For an axis, whose steps such as 1,250 must not be rounded.
  shortMoney: (value, currency) =>
    inLocale(value, { style: "currency", currency, notation: "compact", maximumSignificantDigits: 4 }),
  moneyChange: (value, currency) => inLocale(value, { style: "currency", currency, signDisplay: "exceptZero" }),
  number: (value) => inLocale(value, { maximumFractionDigits: 1 }),
  times: (value) => `${inLocale(value, { minimumFractionDigits: 2, maximumFractionDigits: 2 })}×`,
  // A share is a text where the platform says no more than "<10%".
  share: (value) => (value.length ? value : inLocale(value, { style: "percent", maximumFractionDigits: 1 })),
  change: (value) => inLocale(value, { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" }),
};

/** @param {Kind} kind @param {Json} value @param {string} [currency] */
export function show(kind, value, currency) {
  return value === null || value === undefined || value.length === 0 ? "–" : FORMATS[kind](value, currency);
}

/** Such as "1 day" or "3 days". @param {number} count @param {string} noun */
export const counted = (count, noun) => `${show("number", count)} ${noun}${count === 1 ? "" : "s"}`;

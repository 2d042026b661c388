/** One ordinary use of each package in the manual's table. The HTTP clients and zod are in everyday.ts. */

import { Ajv } from "ajv";
import * as cheerio from "cheerio";
import { parse } from "csv-parse/sync";
import { addDays, format } from "date-fns";
import dayjs from "dayjs";
// @ts-expect-error It has no types.
import ejs from "ejs";
import Handlebars from "handlebars";
import { DomUtils, parseDocument } from "htmlparser2";
import { load } from "js-yaml";
// @ts-expect-error It has no types.
import { DateTime } from "luxon";
import MarkdownIt from "markdown-it";
import { marked } from "marked";
// @ts-expect-error It has no types.
import Mustache from "mustache";
// @ts-expect-error It has no types.
import Papa from "papaparse";
import YAML from "yaml";
import * as yup from "yup";

export const PACKAGES: Record<string, () => unknown> = {
  ajv: () => [0, 1].map((value) => new Ajv().validate({ type: "number", minimum: 1 }, value)),
  cheerio: () => cheerio.load("<p><a href=/x>&eacute;</a>")("p > a").text(),
  "csv-parse": () => parse('a,b\n1,"é,"', { columns: true }),
  "date-fns": () => format(addDays(new Date(2026, 0, 31), 1), "d MMMM"),
  dayjs: () => dayjs("2026-01-31").add(1, "month").format("YYYY-MM-DD"),
  ejs: () => ejs.render("<%= name %>", { name: "<Ada>" }),
  handlebars: () => Handlebars.compile("{{#each names}}{{this}};{{/each}}")({ names: ["<Ada>"] }),
  htmlparser2: () => DomUtils.textContent(parseDocument("<p>a<b>&eacute;")),
  "js-yaml": () => load("a: [1, true]"),
  luxon: () => DateTime.fromISO("2026-01-02T20:00Z").setZone("Asia/Tokyo").toISO(),
  "markdown-it": () => new MarkdownIt().render("*é*"),
  marked: () => marked.parse("“*é*”"),
  mustache: () => Mustache.render("{{name}}", { name: "<Ada>" }),
  papaparse: () => Papa.parse('a,b\n1,"é,"', { header: true }).data,
  yaml: () => YAML.stringify(YAML.parse("a: [1, true]")),
  yup: () => ["a", "a@b.example"].map((text) => yup.string().email().isValidSync(text)),
};

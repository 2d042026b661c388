// The reports' views, with real results, in Chromium. With SCREENSHOTS naming a folder, each is saved there too.
import assert from "node:assert/strict";
import { test } from "node:test";

import { buildSync } from "esbuild";

import { assertAccessible, page, press } from "../console/browser.mjs";
import { request, scene } from "./mcp.mjs";

const SAMPLE = { platform: "sample", dateRange: "last_30_days" };
const ACME = { platform: "google", account: "acme", dateRange: "last_7_days" };
const QUIET = { ...ACME, account: "quiet" };

const { tools } = await request("tools/list", {});
const [{ text: script }] = buildSync({ entryPoints: ["host.mjs"], bundle: true, write: false }).outputFiles;
await page.exposeFunction("callTool", (params) => request("tools/call", params));
await page.addScriptTag({ content: script });

const view = page.frameLocator("iframe");
const part = (name) => view.getByRole("region", { name });
const button = (name, where = view) => where.getByRole("button", { name, exact: true });
const column = (name, index) => part(name).locator(`tbody td:nth-child(${index})`).allTextContents();
const sees = (text) => view.getByText(text).first().waitFor();
const textOf = () => view.locator("main").innerText();
const frame = () => page.frames()[1];

async function show(name, input, options = {}) {
  const { theme = "light", can = { serverTools: {}, downloadFile: {} }, cancelled, alter } = options;
  const tool = tools.find((tool) => tool.name === name);
  const [{ text: html }] = (await request("resources/read", { uri: tool._meta.ui.resourceUri })).contents;
  const result = cancelled ? null : await request("tools/call", { name, arguments: input });
  alter?.(result.structuredContent.data);
  const app = await page.evaluate((shown) => globalThis.showView(shown), { html, tool, input, result, theme, can });
  assert.equal(app, "mortise-ad-report");
  await view.locator("h1").waitFor();
}

/** Waits until the frame is as tall as its content, and checks that nothing is wider than the frame. */
async function settle(name) {
  await frame().waitForFunction(() => Math.abs(document.body.getBoundingClientRect().height - innerHeight) <= 1);
  assert.equal(await frame().evaluate(() => document.documentElement.scrollWidth), page.viewportSize().width, name);
  if (process.env.SCREENSHOTS) {
    const { width, height } = page.viewportSize();
    await page.setViewportSize({ width, height: await frame().evaluate(() => innerHeight) });
    // A frame from another origin paints its new size a little later.
    await page.waitForTimeout(200);
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
    await page.setViewportSize({ width, height });
  }
}

async function saved(control) {
  const before = await page.evaluate(() => globalThis.saved.length);
  await press(control);
  await page.waitForFunction((count) => globalThis.saved.length > count, before);
  const { text } = await page.evaluate(() => globalThis.saved.at(-1));
  return text.replace("\uFEFF", "").trimEnd().split("\r\n");
}

for (const [name, chart, figure] of [
  ["get_account_health", "Spend by campaign", "Spend without conversions"],
  ["get_auction_insights", "Share of the impressions", "<10% won"],
  ["get_budget_optimizer", "Daily budgets before and after", /\$\d+\.00 → \$\d+\.\d\d/],
  ["get_pmax_breakdown", "Where the money went", "22% of cost · 0% of conversions"],
  ["get_quality_score", "Spend by quality", "Low: 2 keywords"],
  ["get_search_term_waste", "The terms that waste most", /\$[\d,]+\.\d\d · Exclude/],
  ["get_weekly_anomaly", "Spend by day", "Moved most by Display - Prospecting"],
  ["get_portfolio", "Spend in JPY", "quiet · Google"],
]) {
  test(`${name} has its chart and its table, in both themes and on a phone`, async () => {
    await page.setViewportSize({ width: 760, height: 800 });
    await show(name, name === "get_portfolio" ? { dateRange: "last_month" } : SAMPLE);
    await part(chart).getByText(figure).first().waitFor();
    assert.ok((await view.locator("tbody tr").count()) > 1);
    assert.doesNotMatch(await textOf(), /undefined|NaN|null|\[object|[a-z]_[a-z]+\b(?!\w*\.)|[{}]/);
    await settle(name);
    await assertAccessible(frame());

    const background = () => frame().evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(255, 255, 255)");
    await page.setViewportSize({ width: 360, height: 800 });
    await page.evaluate(() => globalThis.bridge.sendHostContextChange({ theme: "dark" }));
    await frame().waitForFunction(() => getComputedStyle(document.body).backgroundColor === "rgb(26, 29, 28)");
    await settle(`${name}-phone`);
    await assertAccessible(frame());
  });
}

test("a warning comes first, and hostile names stay text on the page and in a file", async () => {
  await page.setViewportSize({ width: 760, height: 800 });
  await show("get_account_health", ACME);
  assert.match(await view.locator(".note").first().textContent(), /status is SUSPENDED/);
  assert.ok((await column("Campaigns", 1)).includes(scene.markup));
  assert.equal(await view.locator("img").count(), 0);
  await settle("hostile");
  const lines = await saved(button("Save as CSV"));
  assert.match(lines[0], /^Campaign,Problems,To watch,At stake \(EUR\),Cost \(EUR\),/);
  assert.ok(lines.some((line) => line.startsWith(`'${scene.formula},`) && line.includes(",140000,")), lines.join("\n"));
});

test("unknown conversions are not charted as none", async () => {
  await show("get_pmax_breakdown", SAMPLE, { alter: ({ channels }) => (channels[0].conversions = null) });
  assert.equal(await part("Where the money went").getByText("of cost · conversions unknown").count(), 1);
});

test("a table sorts from the keyboard, and its files have every row", async () => {
  await show("get_search_term_waste", ACME);
  await sees(/^50 of 12\d rows$/);
  await press(button("Cost"));
  await press(button("Cost"));
  assert.equal((await column("Search terms", 1))[0], "wasted 70");
  const lines = await saved(button("Save as CSV"));
  assert.equal(lines.filter((line) => line.startsWith("wasted ")).length, 120);
  assert.equal(await part("Search terms").locator("tbody tr").count(), lines.length - 1);
  const negatives = await saved(button("Save for Google Ads Editor"));
  assert.deepEqual(negatives.slice(0, 2), [
    "Campaign,Keyword,Criterion Type",
    "'=1+1,wasted 119,Campaign Negative Exact",
  ]);
  await sees("Remove that before you import");
});

test("any day of the chart is explained from the keyboard", async () => {
  await show("get_weekly_anomaly", SAMPLE);
  await press(view.getByRole("slider"));
  await sees("Budget from $90.00 to $900.00");
  await settle("explained");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  await sees("Budget from $900.00 to $90.00");
});

test("the chart of days is painted in the present theme, and a click picks the day under it", async () => {
  await page.setViewportSize({ width: 760, height: 800 });
  await show("get_weekly_anomaly", SAMPLE);
  const isPaintedIn = (colour) => {
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.join().includes(`${colour},255,${colour},255`);
  };
  await frame().waitForFunction(isPaintedIn, "23,137,126");
  await frame().waitForFunction(isPaintedIn, "208,69,58");
  await page.evaluate(() => globalThis.bridge.sendHostContextChange({ theme: "dark" }));
  await frame().waitForFunction(isPaintedIn, "60,188,171");
  assert.equal(await frame().evaluate(isPaintedIn, "23,137,126"), false);

  const days = await column("Every day", 1);
  const { width } = await view.locator(".u-over").boundingBox();
  await view.locator(".u-over").click({ position: { x: (width * 3.9) / days.length, y: 50 } });
  await sees(new RegExp(`(moved spend|spent as usual) on ${days[3]}`));

  await page.emulateMedia({ forcedColors: "active" });
  await show("get_weekly_anomaly", SAMPLE, { alter: ({ days }) => days.forEach((day) => (day.cost *= -1)) });
  await frame().waitForFunction(isPaintedIn, "208,69,58");
  await page.emulateMedia({ forcedColors: "none" });
});

test("an empty, an incomplete, a failed and a cancelled report each say so", async () => {
  await show("get_search_term_waste", QUIET);
  assert.match(await textOf(), /No findings\. No search term[^]*Wasted\s+¥0/);
  await settle("empty");
  await show("get_search_term_waste", { ...QUIET, platform: "tiktok" });
  assert.match(await textOf(), /This report is incomplete\./);
  assert.doesNotMatch(await textOf(), /No findings/);
  await show("get_account_health", { ...ACME, platform: "meta", account: "gone" });
  assert.match(await view.getByRole("alert").textContent(), /^There is no report\..*mortise connect default meta/);
  await settle("failed");
  await show("get_account_health", ACME, { cancelled: true });
  await sees("cancelled");
  await page.evaluate(() => globalThis.bridge.teardownResource({}));
});

test("a client that neither calls tools nor saves files gets the rows to copy", async () => {
  await show("get_search_term_waste", ACME, { can: {} });
  assert.equal(await view.getByRole("button", { name: /Load more|Editor/ }).count(), 0);
  await press(button("Save as CSV"));
  assert.match(await view.getByRole("textbox").inputValue(), /^Search term,Action,Cost \(EUR\)/);
  await sees(/The file lacks the last 7\d rows/);
});

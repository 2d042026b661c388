// A newcomer's first look, by keyboard.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { assertAccessible, button, link, origin, page, press, region, scene, sees } from "./browser.mjs";

const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

test("the link signs in, leaves no key in the address, and the charts fill by themselves", async () => {
  await page.goto(scene.link, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
  await region("Calls").locator("rect.bar").first().waitFor();
  await sees("acme", region("By tenant"));
  await sees(/get_(search_term_waste|budget_optimizer|auction_insights)/, region("By tool"));
  const outOfView = ({ scrollWidth, clientWidth }) => scrollWidth - clientWidth;
  assert.equal(await region("By tool").locator(".scroll").evaluate(outOfView), 0);
  await page.emulateMedia({ colorScheme: "dark" });
  await assertAccessible();
  await page.emulateMedia({ colorScheme: "light" });
  await assertAccessible();
});

test("a report starts on a platform that works, and its view follows the theme and saves its files", async () => {
  await press(link("Try a tool"));
  await press(link("get_search_term_waste"));
  await page.waitForURL(/tool=get_search_term_waste/);
  assert.equal(await page.getByLabel(/^platform/).locator(":checked").textContent(), "sample");
  await page.getByLabel(/^dateRange/).selectOption({ label: "last_30_days" });
  await press(button("Run as default"));
  const view = region("Result").frameLocator("iframe");
  await view.getByRole("columnheader", { name: "Cost", exact: true }).waitFor();
  assert.ok((await view.locator("tbody tr").count()) > 1);
  await assertAccessible();
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: `${process.env.SCREENSHOTS}/console.png`, fullPage: true });
  }

  const download = page.waitForEvent("download");
  await press(view.getByRole("button", { name: "Save for Google Ads Editor" }));
  assert.match(readFileSync(await (await download).path(), "utf8"), /Search - Hiking boots,free hiking boots,/);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.frames()[1].waitForFunction(() => document.documentElement.style.colorScheme === "dark");
});

test("a view has no origin in common with the console, and may call only its own plugin", async () => {
  const frame = page.frames()[1];
  assert.equal(await frame.evaluate(() => globalThis.origin), "null");
  const policy = (await page.request.get(frame.url())).headers()["content-security-policy"];
  assert.match(policy, /^sandbox allow-scripts; default-src 'none';.*connect-src 'none'/);
  const call = (name) =>
    new Promise((resolve) => {
      addEventListener("message", ({ data }) => data.id === name && resolve(data));
      parent.postMessage({ jsonrpc: "2.0", id: name, method: "tools/call", params: { name, confirmed: true } }, "*");
    });
  assert.match((await frame.evaluate(call, "ping")).error.message, /its own plugin/);
  assert.match((await frame.evaluate(call, "get_search_term_waste")).result.content[0].text, /platform/);
});

test("the theme follows the system until it is switched, and then stays", async () => {
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await background();
  await page.emulateMedia({ colorScheme: "light" });
  assert.notEqual(await background(), dark);
  await press(button("Theme"));
  await page.goto("/plugins");
  assert.equal(await background(), dark);
});

test("every page is accessible, and fits a phone", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  const pages = ["", "plugins", "plugins/google", "try", "tenants", "tenants/default"];
  for (const path of [...pages, "tenants/default/connect/google", "approvals", "audit?event=key", "sign-in"]) {
    await page.goto(`/${path}`);
    await assertAccessible();
    assert.equal(await page.locator("html").evaluate((root) => root.scrollWidth), 390, path);
  }
});

// A newcomer's first look, by keyboard.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertAccessible, button, link, origin, page, press, region, scene, sees } from "./browser.mjs";

const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

test("the link signs in, leaves no key in the address, and the charts fill by themselves", async () => {
  await page.goto(scene.link, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
  await region("Calls").locator("rect.bar").first().waitFor();
  await sees("acme", region("By tenant"));
  await page.emulateMedia({ colorScheme: "dark" });
  await assertAccessible();
  await page.emulateMedia({ colorScheme: "light" });
  await assertAccessible();
});

test("a report's form starts on a platform that works, and its rows show as a table", async () => {
  await press(link("Try a tool"));
  await press(link("get_search_term_waste"));
  await page.waitForURL(/tool=get_search_term_waste/);
  assert.equal(await page.getByLabel(/^platform/).locator(":checked").textContent(), "sample");
  await page.getByLabel(/^dateRange/).selectOption({ label: "last_30_days" });
  await press(button("Run as default"));
  await region("Result").getByRole("columnheader", { name: "cost", exact: true }).first().waitFor();
  assert.ok((await region("Result").locator("tbody tr").count()) > 1);
  await assertAccessible();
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

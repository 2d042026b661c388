// Commands copied from the demo's console, into a shell that is set up for another home.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";

import { button, origin, page, region, scene, sees } from "./browser.mjs";

const paste = (line) => execSync(line, { env: { ...process.env, ...scene.variables }, encoding: "utf8", stdio: "pipe" });
const shownCommand = () => page.locator(".command code").first().textContent();
let mortise;

async function reloadUntil(locator) {
  const end = Date.now() + Number(process.env.PATIENCE_MS ?? 300_000);
  while (!(await locator.count())) {
    assert.ok(Date.now() < end, `never shown: ${locator}`);
    await page.reload();
  }
}

test("the sign-in page's command makes a key that signs in here", async () => {
  await page.goto("/sign-in");
  const line = await shownCommand();
  mortise = line.replace(/ key create --admin$/, "");
  await page.goto(`/sign-in#key=${paste(line).trim()}`, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
});

test("a plugin's command grants the demo's plugin", async () => {
  paste(`${mortise} plugin revoke google`);
  await page.goto("/plugins/google");
  await reloadUntil(page.locator(".badge", { hasText: "not granted" }));
  paste(await shownCommand());
  await reloadUntil(page.locator(".badge.good", { hasText: "ready" }));
});

test("a command inside a call's error is for this home too", async () => {
  await page.goto("/try?tool=get_account_health");
  await page.getByLabel(/^platform/).selectOption({ label: "google" });
  await page.getByLabel(/^dateRange/).selectOption({ label: "last_30_days" });
  await button("Run as default").click();
  await sees(`${mortise} connect default google`, region("Result"));
  assert.ok(mortise.includes(" --home "), mortise);
});

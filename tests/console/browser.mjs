// One Chromium for a test file. A script error, a breach of the policy or an alert fails the test.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, afterEach } from "node:test";

import axe from "axe-core";
import { chromium } from "playwright-core";

export const scene = JSON.parse(process.env.SCENE);
export const origin = new URL(scene.link ?? scene.mcp).origin;

const onPath = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const executablePath = process.env.CHROMIUM ?? onPath();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
export const context = await browser.newContext({ baseURL: origin, viewport: { width: 1280, height: 800 } });
// Only ends a test that hangs. A busy machine may compile a plugin meanwhile.
context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 300_000));

export const page = await context.newPage();
export const dialogs = { agree: true };
const mishaps = [];
page.on("pageerror", (error) => mishaps.push(error.message));
page.on("console", (message) => /Security Policy|Trusted/i.test(message.text()) && mishaps.push(message.text()));
const isExpected = (url) => [origin, scene.issuer ?? origin].some((start) => url.replace("blob:", "").startsWith(start));
page.on("request", (request) => isExpected(request.url()) || mishaps.push(request.url()));
page.on("dialog", (dialog) => {
  if (dialog.type() !== "confirm") mishaps.push(`a dialog: ${dialog.message()}`);
  return dialogs.agree ? dialog.accept() : dialog.dismiss();
});

afterEach(() => assert.deepEqual(mishaps.splice(0), []));
after(() => browser.close());

export const button = (name) => page.getByRole("button", { name, exact: true });
export const link = (name) => page.getByRole("link", { name, exact: true });
export const region = (name) => page.getByRole("region", { name, exact: true });
export const sees = (text, where = page.locator("body")) => where.getByText(text).first().waitFor();

/** Tabs to a control, as someone with no mouse would, and presses Enter. */
export async function press(control) {
  await control.waitFor();
  for (let tabs = 0; !(await control.evaluate((element) => element === element.ownerDocument.activeElement)); tabs++) {
    assert.ok(tabs < 80, `Tab never reaches ${control}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}

/** Holds the page, or a frame of it, to WCAG 2.1 AA, as far as axe can tell. */
export async function assertAccessible(where = page) {
  await where.evaluate(axe.source);
  const options = { runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], preload: false, iframes: false };
  const { violations } = await where.evaluate((options) => globalThis.axe.run(options), options);
  const faults = violations.map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  assert.deepEqual(faults, []);
}

// The second half of a double click lands on whichever call is under the pointer by then. It must not answer that one.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { button, context, origin, page, scene, sees } from "./browser.mjs";

/** The buttons ignore the pointer for 800 ms. A click that a busy machine delays beyond this proves nothing. */
const EARLY_MS = 600;
const LATE_MS = 1200;

/** Takes how long the newest call had been on the page when the mouse button came up. */
let onClick = (_age) => {};

async function call() {
  const headers = { "x-api-key": scene.tenantKey, "content-type": "application/json" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "ping" } });
  return (await fetch(scene.mcp, { method: "POST", headers, body })).text();
}

async function openApprovals(where) {
  await where.goto("/approvals");
  await sees(/^Live$/, where.locator("body"));
}

/** Clicks Allow as soon as `show` has put a call on the page, and then denies that call. Gives the caller's reply. */
async function replyAfterEarlyClick(show) {
  for (let attempt = 0; attempt < 50; attempt++) {
    await openApprovals(page);
    const reply = call();
    await show();
    const { x, y, question } = await button("Allow").evaluate((allow) => {
      const box = allow.getBoundingClientRect();
      return { x: box.x + box.width / 2, y: box.y + box.height / 2, question: allow.closest("form").id };
    });
    const age = new Promise((resolve) => (onClick = resolve));
    const loaded = new Promise((resolve) => page.once("load", resolve));
    await page.mouse.click(x, y);
    // A click that counts has answered by then.
    await Promise.race([reply, sleep(500)]);
    await context.request.post("/approvals", { form: { question, allow: "false" }, headers: { origin } });
    await reply;
    if ((await age) < EARLY_MS) return reply;
    // A late click may have sent the form, and the page that answers it would cut the next attempt short.
    await Promise.race([loaded, sleep(5000)]);
  }
  assert.fail("no click came early enough");
}

before(async () => {
  await page.exposeFunction("reportClick", (age) => onClick(age));
  await page.addInitScript(() => {
    let [newest, shownAt] = [null, 0];
    new MutationObserver(() => {
      const form = document.querySelector("#waiting form");
      if (form !== newest) [newest, shownAt] = [form, performance.now()];
    }).observe(document, { childList: true, subtree: true });
    globalThis.addEventListener("pointerup", () => globalThis.reportClick(performance.now() - shownAt), true);
  });
  await page.goto(scene.link, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
  // Calls wait only while a page is open, and the first one comes and goes.
  await openApprovals(await context.newPage());
  await page.bringToFront();
});

test("a click just after the page has loaded", async () => {
  const reload = async () => {
    await button("Allow").waitFor();
    await page.reload({ waitUntil: "domcontentloaded" });
  };
  assert.match(await replyAfterEarlyClick(reload), /The operator said no/);
});

test("a click just after a call has appeared", async () => {
  assert.match(await replyAfterEarlyClick(async () => {}), /The operator said no/);
});

test("a click a moment later allows the call", async () => {
  await openApprovals(page);
  const reply = call();
  await button("Allow").waitFor();
  await sleep(LATE_MS);
  await button("Allow").click();
  assert.match(await reply, /"ok":true/);
});

// Overview, Audit and Approvals show what is so, or say that they cannot.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { before, test } from "node:test";

import { assertAccessible, button, context, link, origin, page, region, scene, sees } from "./browser.mjs";

const rows = (tab = page) => tab.locator("#log tbody tr");
const calls = (tab = page) => tab.getByRole("region", { name: "Calls", exact: true }).locator("strong");
const shows = (locator, figure) => locator.filter({ hasText: new RegExp(`^${figure}$`) }).waitFor();
const isLive = (tab) => shows(tab.locator("#stream"), "Live");
const field = (name) => page.getByRole("textbox", { name, exact: true });

/** Has the scene stop or start something, and waits until it has. */
async function order(words) {
  const socket = connect(scene.ordersPort, "127.0.0.1");
  socket.write(`${words}\n`);
  await once(socket.resume(), "close");
}

async function callForApproval(n) {
  const headers = { "x-api-key": scene.tenantKey, "content-type": "application/json" };
  const params = { name: "echo", arguments: { n } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  return (await fetch(scene.mcp, { method: "POST", headers, body })).text();
}

async function openTab(address) {
  const tab = await context.newPage();
  await tab.goto(address);
  await isLive(tab);
  return tab;
}

async function exported() {
  const [file] = await Promise.all([page.waitForEvent("download"), button("Export JSON Lines").click()]);
  return (await text(await file.createReadStream())).trim().split("\n").map((line) => JSON.parse(line));
}

/** Clicks, and waits for the page that this leads to. */
const go = (control) => Promise.all([page.waitForEvent("load"), control.click()]);

before(async () => {
  await page.goto(scene.link, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
});

test("the overview has the whole span, says what its tables leave out, and counts by user", async () => {
  await page.goto("/?span=24h");
  await shows(calls(), "254");
  await sees("The 12 busiest of 17 tools", region("By tool"));
  await go(link("Show more"));
  await region("By tool").getByRole("row", { name: "ping ping.wasm 3 0" }).waitFor();
  await region("By tool").getByRole("row", { name: "Unknown tools 1 1" }).waitFor();
  assert.equal(await page.getByText(/get.account.health/).count(), 0);
  await go(link("Unknown tools"));
  await go(link("See the rows"));
  assert.match(await rows().innerText(), /get\.account\.health/);

  await page.goto("/?span=24h");
  await go(link("Ada"));
  await shows(calls(), "125");
  await go(link("See the rows"));
  assert.equal(await rows().filter({ hasText: "Ada" }).count(), 100);
});

test("a name means the tenant that has it now, and the removed one is a link away", async () => {
  for (const [address, countIs] of /** @type {const} */ ([
    ["/?span=24h&tenant=acme", (count) => shows(calls(), count)],
    ["/audit?tool=ping&tenant=acme", async (count) => assert.equal(await rows().count(), count)],
  ])) {
    await page.goto(address);
    await countIs(1);
    await go(link("acme.1 (removed)"));
    await countIs(2);
  }
});

test("Older gives each row of one millisecond once, and an export has the rows of what is typed", async () => {
  await page.goto("/audit?tenant=burst");
  const ids = () => rows().evaluateAll((lines) => lines.map((line) => line.id));
  const seen = await ids();
  while (await link("Older").count()) {
    await go(link("Older"));
    seen.push(...(await ids()));
  }
  assert.deepEqual(seen, Array.from({ length: 250 }, (_, index) => `row-1-${250 - index}`));
  assert.equal((await exported()).length, 250);
  await field("Tenant").fill("acme.1");
  await field("Event").fill("tool_called");
  assert.deepEqual((await exported()).map((row) => row.tenant), ["acme", "acme"]);
});

test("the filter reads what people type", async () => {
  await page.goto("/audit?event=tool_failed");
  const day = (await rows().locator("time").innerText()).slice(0, 10);
  for (const [typed, count] of /** @type {const} */ ([
    [{ Tool: "Ping" }, 3],
    [{ Event: "mcp.*", Tenant: "ACME" }, 1],
    [{ Event: "tool_failed", Since: day, Until: day }, 1],
    [{ Tool: "get_account_health" }, 0],
  ])) {
    await page.goto("/audit");
    for (const [name, value] of Object.entries(typed)) await field(name).fill(value);
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    assert.equal(await rows().count(), count, JSON.stringify(typed));
  }
});

test("on a phone, nothing is off to the right", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  for (const address of ["/?span=24h&more=tool", "/audit?event=mcp&since=1h"]) {
    await page.goto(address);
    const outside = await page
      .locator("main :is(th[scope=row], td, a, button, input)")
      .evaluateAll((all) => all.filter((one) => one.getBoundingClientRect().right > 390).map((one) => one.outerHTML));
    assert.deepEqual(outside, []);
    await assertAccessible();
  }
  await page.setViewportSize({ width: 1280, height: 800 });
});

test("seven tabs of approvals all stay live, also once the one with the stream is closed", async () => {
  const tabs = [];
  while (tabs.length < 7) tabs.push(await openTab("/approvals"));
  const reply = callForApproval(7);
  const allow = (tab) => tab.getByRole("button", { name: "Allow" });
  for (const tab of tabs) await allow(tab).waitFor();
  await tabs.pop().close();
  await page.goto("/approvals");
  await allow(page).click();
  await sees("Allowed the call of echo");
  assert.match(await reply, /"n":7/);
  await page.goto("/plugins");
  for (const tab of tabs) await allow(tab).waitFor({ state: "detached" });
  await Promise.all(tabs.map((tab) => tab.close()));
});

test("each live page says when the database or the host is gone, and then recovers", async () => {
  const addresses = ["/?span=24h&tool=ping", "/audit?tool=ping&follow=on", "/approvals"];
  const tabs = await Promise.all(addresses.map(openTab));
  const [overview, audit] = tabs;
  const each = (wait) => Promise.all(tabs.map(wait));
  const hasRecovered = async (pings) => {
    await Promise.all([shows(calls(overview), pings), rows(audit).nth(pings - 1).waitFor(), each(isLive)]);
    await each((tab) => tab.locator("#stale").waitFor({ state: "detached" }));
  };

  await order("stop the database");
  await each((tab) => sees(/database.*What you see is from/, tab.locator("body")));
  await each((tab) => shows(tab.locator("#stream"), "Not connected"));
  await order("start the database");
  await order("call ping");
  await hasRecovered(4);

  await order("stop the host");
  await each((tab) => sees("The host does not answer", tab.locator("body")));
  await order("call ping");
  await order("start the host");
  // A restart ends every session, and signing in leads back.
  await each((tab) => tab.waitForURL(/\/sign-in/));
  for (const tab of tabs) {
    await tab.locator("input[name=key]").fill(scene.key);
    await Promise.all([tab.waitForURL((url) => url.pathname !== "/sign-in"), tab.keyboard.press("Enter")]);
  }
  await hasRecovered(5);
});

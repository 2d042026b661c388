// An operator's day, on a host whose plugin and callers put hostile text wherever they can.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { assertAccessible, button, link, press, region, sees } from "./browser.mjs";
import { context, dialogs, origin, page, scene } from "./browser.mjs";

const { hostile, formula } = scene;
const shown = hostile.replace("\u202e", "\\u{202e}");

function request(method, params, key = scene.tenantKey) {
  const headers = { "x-api-key": key, "content-type": "application/json" };
  return fetch(scene.mcp, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }) });
}

const call = async (name, input) => (await request("tools/call", { name, arguments: input })).text();

async function assertStaysText(where) {
  await sees(shown, where);
  assert.equal(await page.locator("main img, body script").count(), 0);
}

test("a tenant's key does not sign in, and an admin key does", async () => {
  await page.goto("/tenants");
  await page.getByLabel("Admin key").fill(scene.tenantKey);
  await page.keyboard.press("Enter");
  await sees("This is a tenant's key");
  await page.getByLabel("Admin key").fill(scene.link.split("=")[1]);
  await page.keyboard.press("Enter");
  await page.waitForURL("/tenants");
  await page.goto("/");
  await sees("No calls in this span");
});

test("plugins show their faults, their permissions, and the command that would lift a denial", async () => {
  await call("run", { command: ["echo", "<b>"] });
  await page.goto("/plugins");
  await assertStaysText(region("Installed"));
  await sees("plugin grant probe --command", region("Recent denials"));
  await link("<img src=x onerror=alert(3)>").click();
  await sees("failed");
  await page.getByRole("alert").waitFor();
  await page.goto("/plugins/probe");
  await assertStaysText(region("Asks to"));
  await assertStaysText(region("Offers"));
  await sees("Nothing.", region("Is granted"));
});

test("a tool's form sends typed arguments, and keeps them after a mistake", async () => {
  await link("echo").click();
  await page.getByLabel(/^text/).fill(`\n${hostile}`);
  await page.getByLabel(/^n /).fill("five");
  await page.getByRole("textbox", { name: "tags item" }).fill("a");
  await button("Run as default").click();
  await sees("n must be a number");
  await page.getByLabel(/^n /).fill("5");
  await button("Run as default").click();
  await assertStaysText(region("Result"));
  const result = JSON.parse((await region("Result").locator("pre").textContent()).replace("\\u{202e}", "\u202e"));
  assert.deepEqual(result, { n: 5, tags: ["a"], text: `\n${hostile}` });
});

test("a new key works, is shown once, and ends when revoked", async () => {
  await page.goto("/tenants");
  await page.getByLabel("New tenant").fill(hostile);
  await page.keyboard.press("Enter");
  await sees("cannot be a name");
  await page.getByLabel("New tenant").fill(" Acme ");
  await page.keyboard.press("Enter");
  await page.getByLabel("Label").fill(hostile);
  await page.getByRole("textbox", { name: "Tools" }).fill("ping, cou*");
  await page.getByRole("textbox", { name: "Expires" }).fill("2001-01-01");
  await page.keyboard.press("Enter");
  await sees("The expiry is in the past");
  await page.getByRole("textbox", { name: "Expires" }).fill("90d");
  await page.keyboard.press("Enter");
  const key = await page.locator("[data-once] code").textContent();
  const listed = await (await request("tools/list", {}, key)).text();
  assert.ok(listed.includes('"ping"') && !listed.includes('"echo"'), listed);

  await link("Plugins").click();
  await page.waitForURL("/plugins");
  await page.goBack();
  await assertStaysText(region("Keys"));
  assert.ok(!(await page.content()).includes(key));
  dialogs.agree = false;
  await page.getByRole("button", { name: "Revoke" }).click();
  assert.equal((await request("ping", {}, key)).status, 200);
  dialogs.agree = true;
  await page.getByRole("button", { name: "Revoke" }).click();
  await sees("is revoked");
  assert.equal((await request("ping", {}, key)).status, 401);
});

test("a connection is tried and stored, and its secret is on no page", async () => {
  const secret = "never-shown-7f3a";
  const save = async (account, outcome) => {
    await page.getByLabel(/^account/).fill(account);
    await page.getByLabel(/^token/).fill(secret);
    await button("Test and save").click();
    await sees(outcome);
    assert.ok(!(await page.content()).includes(secret));
  };
  await page.goto("/tenants/acme");
  await link("Connect probe").click();
  await save("1", "account does not look right");
  await save(hostile, "Stored the connection default");
  await assertStaysText(region("Connections"));
  await button("Test").click();
  await sees("The connection default to probe works");
  await link("Replace").click();
  assert.equal(await page.getByLabel(/^account/).inputValue(), hostile);
  assert.ok(!(await page.content()).includes(secret));

  await page.goto("/tenants/acme/connect/probe");
  await link("default").click();
  await sees("It uses the login of");
  await page.getByLabel("Connection name").fill("second");
  await page.getByLabel(/^account/).fill("b");
  await button("Save without testing").click();
  await page.getByRole("row", { name: "second" }).getByRole("button", { name: "Remove" }).click();
  await sees("The connection second to probe is removed");
  assert.equal(await region("Connections").locator("tbody tr").count(), 1);
});

test("waiting calls appear by themselves, and each gets its own answer by keyboard", async () => {
  const card = (words) => page.locator("#waiting form", { hasText: words });
  await page.goto("/approvals");
  await sees(/^Live$/);
  const first = call("count", { which: "first", hostile: hostile.slice(1) });
  await card("first").getByRole("button", { name: "Deny" }).focus();
  const second = call("count", {});
  await card("{}").waitFor();
  await sees(shown.slice(1), card("first"));
  await assertAccessible();
  await page.keyboard.press("Enter");
  assert.match(await first, /The operator said no/);
  await sees(/^Denied/);
  await press(card("{}").getByRole("button", { name: "Allow" }));
  assert.match(await second, /"text":"1"/);
  await sees(/^Allowed/);
});

test("the log is filtered and followed, and its CSV holds no formula", async () => {
  await page.goto("/audit");
  await page.getByLabel("Event").fill("mcp");
  await page.keyboard.press("Enter");
  await page.waitForURL(/event=mcp/);
  await link("Follow live").click();
  await sees(/^Live$/);
  await request("resources/read", { uri: "probe://formula" });
  await call("-2-3", {});
  await call("echo", { [hostile]: hostile });
  await page.getByRole("cell", { name: formula, exact: true }).waitFor();
  await page.getByRole("cell", { name: "-2-3", exact: true }).waitFor();
  await page.locator("#log tbody tr:first-child", { hasText: "onerror" }).locator("summary").click();
  assert.equal(await page.locator("main img, body script").count(), 0);
  assert.equal(await page.getByText("key.created").count(), 0);

  const download = async (name) => {
    const [file] = await Promise.all([page.waitForEvent("download"), button(name).click()]);
    return text(await file.createReadStream());
  };
  const table = await download("Export CSV");
  assert.ok(table.includes(`,"'${formula.replaceAll('"', '""')}",`) && table.includes(",'-2-3,"), table);
  assert.doesNotMatch(table, /(^|[,;\t])"?[-=+@]/m);
  const rows = (await download("Export JSON Lines")).trim().split("\n").map((line) => JSON.parse(line));
  assert.ok(rows.some((row) => row.tool === formula) && rows.every((row) => row.event.startsWith("mcp.")));
});

test("a page on another port can neither post to, read nor frame the console", async (t) => {
  const html = `<iframe src="${origin}/tenants"></iframe>
    <form method="post" action="${origin}/tenants"><button name="name" value="forged">Win</button></form>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const other = await context.newPage();
  const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
  await other.goto(`http://127.0.0.1:${port}/`);
  assert.equal(await other.frameLocator("iframe").getByText("Admin keys").count(), 0);
  await assert.rejects(other.evaluate((address) => fetch(address, { credentials: "include" }), `${origin}/tenants`));
  await other.getByRole("button").click();
  await sees("Only the console's own pages", other.locator("body"));
  await other.close();
  await page.goto("/tenants");
  assert.deepEqual(await region("Tenants").getByRole("link").allTextContents(), ["acme", "default"]);
});

test("a page that follows the log leaves when its session ends", async () => {
  await page.goto("/audit?follow=on");
  const other = await context.newPage();
  await other.goto("/plugins");
  await other.getByRole("button", { name: "Sign out" }).click();
  await page.waitForURL(/\/sign-in/);
});

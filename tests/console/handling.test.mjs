// Forms as people handle them: with double clicks, reloads, mistakes, slow answers and a phone.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertAccessible, button, context, link, origin, page, region, scene, sees } from "./browser.mjs";

const group = (name) => page.getByRole("group", { name, exact: true });
const textbox = (name) => page.getByRole("textbox", { name, exact: true });
const session = async () => (await context.cookies()).find(({ name }) => /^mortise-\d+$/.test(name));

async function signIn() {
  await page.getByLabel("Admin key").fill(scene.key);
  await page.keyboard.press("Enter");
}

/** Waits for the next page too, so that what follows does not see the last one. */
const send = (name) => Promise.all([page.waitForEvent("load"), button(name).click()]);

async function screenshot(name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

/** The control has the focus, and its fault is beside it and in view. */
async function assertFault(control, words) {
  await control.and(page.locator("[aria-invalid]:focus")).waitFor();
  const fault = control.locator("xpath=ancestor::*[position() <= 2]/*[@class='fault']");
  assert.match(await fault.textContent(), words);
  const { y, height } = await fault.boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `the fault is at ${y}`);
}

/** Holds back what `act` sends until the page has said what it waits for, and has counted a second. */
async function assertSignOfLife(act, words) {
  const seen = page.waitForEvent("console", (message) => /^Busy: .* \d+ s$/.test(message.text()));
  await page.evaluate(() => {
    const report = () => {
      const sign = document.getElementById("busy");
      if (sign?.checkVisibility({ visibilityProperty: true })) console.log(`Busy: ${sign.textContent}`);
    };
    setInterval(report, 50);
  });
  await page.route(/\/test$|\/try\?tenant=/, (route) => seen.then(() => route.continue()), { times: 1 });
  await act();
  assert.match((await seen).text(), words);
}

test("signing in keeps the page that was asked for, after a mistake too", async () => {
  await page.goto("/tenants?search=def");
  await page.getByLabel("Admin key").fill("mk_wrong");
  await send("Sign in");
  await assertFault(page.getByLabel("Admin key"), /no such key/);
  assert.equal((await page.reload()).request().method(), "GET");
  await signIn();
  await page.waitForURL(`${origin}/tenants?search=def`);
});

test("a refused form can be reloaded, and an address that takes forms leads to a page", async () => {
  await page.getByLabel("New tenant").fill("not a name");
  await send("Add tenant");
  await assertFault(page.getByLabel("New tenant"), /cannot be a name/);
  assert.equal((await page.reload()).status(), 200);
  for (const path of ["/tenants/default/keys", "/keys/1/revoke", "/audit/verify", "/sign-out"]) {
    assert.equal((await page.request.get(path)).status(), 200, path);
  }
});

test("an API takes its token, and a database its URL", async () => {
  await page.goto("/tenants/default/connect/shop");
  await page.getByLabel(/^token/).fill("token-of-the-shop");
  await page.keyboard.press("Enter");
  await sees("Stored the connection default to shop.");

  await link("Connect db").click();
  await page.getByLabel(/^ca /).fill("two\nlines");
  assert.equal(await page.getByLabel(/^ca /).inputValue(), "two\nlines");
  await page.getByLabel(/^ca /).clear();
  await page.getByLabel(/^url/).fill("oracle://127.0.0.1/a");
  await send("Test and save");
  await assertFault(page.getByLabel(/^url/), /postgres/);
  await screenshot("connect");
  await page.getByLabel(/^url/).fill(`sqlite:${scene.database}`);
  await send("Test and save");
  await sees("Stored the connection default to db.");
});

test("a user gets a connection of their own, whose test shows life and says what it is about", async () => {
  await link("Connect scripted for a user").click();
  await page.getByLabel(/^User/).fill(" Ada ");
  await page.getByLabel(/^account/).fill("a");
  await page.getByLabel(/^token/).fill("token-for-a");
  await send("Test and save");
  const row = region("Connections").getByRole("row", { name: "scripted" });
  await row.getByRole("link", { name: "Replace" }).click();
  await page.getByLabel(/^note/).fill("changed");
  await send("Test and save");
  await sees("changed", row);
  await assertSignOfLife(() => row.getByRole("button", { name: "Test" }).click(), /connection default of ada to scripted/);
  await sees("The connection default of ada to scripted works.");
  await page.goto("/try?tool=look");
  await sees("The console cannot call as another user");
});

test("nested and list arguments have fields, and a fault is beside its own", async () => {
  await page.setViewportSize({ width: 1280, height: 500 });
  await page.goto("/try?tool=shop_order");
  assert.equal(await page.getByLabel(/^urgent/).locator(":checked").textContent(), "false (default)");
  await sees("The article's number.");
  const line = (index) => group("lines item").nth(index);
  for (const [index, sku] of ["a", "b", "c"].entries()) {
    if (index > 0) await button("Add to lines").click();
    await line(index).getByLabel(/^sku/).fill(sku);
  }
  await button("Remove this lines item").nth(1).click();
  await line(0).getByRole("combobox").selectOption({ label: "blue" });
  await line(0).getByRole("button", { name: "Add to tags" }).click();
  await line(0).getByRole("combobox").last().selectOption({ label: "red" });
  await line(0).getByLabel(/^count/).fill("two");
  await group("payer").getByLabel(/^email/).fill("ada@example.com");
  await send("Run as default");
  await assertFault(line(0).getByLabel(/^count/), /must be a number/);

  await line(0).getByLabel(/^count/).fill("2");
  await line(1).getByLabel(/^count/).fill("0");
  await send("Run as default");
  await assertFault(line(1).getByLabel(/^count/), /minimum of 1/);
  await assertAccessible();
  await screenshot("arguments");
  await line(1).getByLabel(/^count/).clear();
  await page.setViewportSize({ width: 1280, height: 800 });
});

// The scene counts the API's requests.
test("neither a double click nor a reload calls again, and pressing Run again does", async () => {
  await Promise.all([page.waitForEvent("load"), button("Run as default").dblclick()]);
  await sees("shop_order as default", region("Result"));
  // The second half of a double click, after a quick answer has come.
  await button("Run as default").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.reload();
  await sees(/^ok$/, region("Result"));
  await assertSignOfLife(() => send("Run as default"), /Calling shop_order/);
});

test("a key's limits are choices, with a preview, and a double click makes one key", async () => {
  await page.goto("/tenants/default");
  await sees(/can call (\d+) of the tenant's \1 tools/);
  await textbox("Tools").fill("All");
  await sees("can call 0 of");
  await textbox("Expires").fill("Never");
  await send("Create key");
  await assertFault(textbox("Tools"), /matches no tool/);
  await page.getByLabel("All tools").check();
  assert.equal(await textbox("Tools").inputValue(), "");
  await page.getByLabel("pingers").check();
  await sees("can call 1 of");
  await page.getByLabel(/^User/).fill("ada");
  await textbox("Accounts").fill("Default");
  await page.getByLabel("In 30 days").check();
  await page.getByLabel("List a search").check();
  await screenshot("new-key");
  await button("Create key").dblclick();
  await sees("Copy the new key now");
  await page.reload();
  assert.equal(await page.locator("[data-once]").count(), 0);
  assert.equal(await region("Keys").locator("tbody tr").count(), 1);

  await page.getByRole("link", { name: "Change" }).click();
  await page.getByLabel("pingers").uncheck();
  await textbox("Tools").fill("p* db_*");
  await sees("db_query", page.locator("#preview"));
  await page.getByLabel("Never").check();
  await assertAccessible();
  await send("Save");
  await sees(/The key \w+ is changed/);
  await screenshot("tenant");
});

test("on a phone, every cell and control is in view, and a number says what it is", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  for (const path of ["/tenants/default", "/tenants", "/plugins", "/audit", "/try?tool=shop_order", "/"]) {
    await page.goto(path);
    const outside = await page.locator("main :is(td, button, .button, input, textarea, select)").evaluateAll((all) => {
      return all.filter((one) => one.getBoundingClientRect().right > innerWidth).map((one) => one.outerHTML);
    });
    assert.deepEqual(outside, [], path);
    await screenshot(`phone${path.replaceAll(/\W/g, "-")}`);
  }
  const number = region("By tool").locator("td").first();
  assert.match(await number.evaluate((cell) => getComputedStyle(cell, "::before").content), /Calls/);
});

test("signing in twice and then out ends both sessions", async () => {
  const first = await session();
  // A browser that comes from another site withholds this cookie.
  await context.clearCookies({ name: first.name });
  await page.goto("/plugins");
  await signIn();
  await page.waitForURL(`${origin}/plugins`);
  const second = await session();
  await send("Sign out");
  for (const { name, value } of [first, second]) {
    assert.equal((await fetch(origin, { headers: { cookie: `${name}=${value}` }, redirect: "manual" })).status, 303);
  }
});

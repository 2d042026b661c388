// Sign-ins from start to end: an operator's at a fake Google, and two users' at a real Gitea.
import assert from "node:assert/strict";
import { test } from "node:test";

import { assertAccessible, context, scene } from "./browser.mjs";

/** A person's own browser, which reaches only loopback. */
async function newPerson() {
  const own = await context.browser().newContext({ ignoreHTTPSErrors: true });
  own.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 300_000));
  await own.route(
    (url) => !["127.0.0.1", "localhost"].includes(url.hostname),
    (route) => route.abort(),
  );
  const page = await own.newPage();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  return { page, press, sees: (text) => page.getByText(text).first().waitFor() };
}

// The users' pages are served over HTTPS, with a certificate that signs itself.
const client = (await context.browser().newContext({ ignoreHTTPSErrors: true })).request;

async function whoAmI(user) {
  const headers = { authorization: `Bearer ${scene.tokens[user]}`, "content-type": "application/json" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "git_userGetCurrent" } });
  const reply = await client.post(scene.mcp, { headers: { ...headers, accept: "application/json" }, data: body, timeout: 0 });
  return JSON.parse((await reply.json()).result.content[0].text);
}

async function openAs(user, url) {
  const person = await newPerson();
  await person.page.goto(url);
  await person.page.getByLabel("User").fill(user);
  await person.press("Allow");
  return person;
}

test("an operator signs a tenant in from the console, and chooses its accounts", async () => {
  const { page, press, sees } = await newPerson();
  await page.goto(scene.link);
  await page.getByRole("link", { name: "Tenants", exact: true }).click();
  await page.getByRole("link", { name: "default", exact: true }).click();
  await page.getByRole("link", { name: "Connect google" }).click();
  await page.getByRole("link", { name: "Sign in with a browser" }).click();
  await sees("/connect/callback/google");
  await assertAccessible(page);
  await press("Sign in");
  await sees("needs an OAuth client");
  await page.getByLabel("client_id").fill(scene.google.client_id);
  await page.getByLabel("client_secret").fill(scene.google.client_secret);
  await press("Sign in");
  await page.getByLabel("Account 2222222222").check();
  await page.getByLabel("Account 3333333333").check();
  await assertAccessible(page);
  await press("Connect these");
  await sees("Connected account-2222222222, account-3333333333 to google");
});

test("a link is of no use to another user", async () => {
  const { sees } = await openAs("bob", (await whoAmI("ada")).url);
  await sees("This link was made for another user");
  assert.deepEqual([(await whoAmI("ada")).error, (await whoAmI("bob")).error], ["not_connected", "not_connected"]);
});

test("two users reach Gitea as themselves", async () => {
  for (const user of ["ada", "bob"]) {
    const { page, press, sees } = await openAs(user, (await whoAmI(user)).url);
    await sees("Connect your account to git");
    await assertAccessible(page);
    assert.ok((await page.context().cookies()).some(({ name, secure }) => name === "__Host-mortise-connect" && secure));
    await press("Sign in to git");
    await page.locator("#user_name").fill(`git-${user}`);
    await page.locator("#password").fill(scene.password);
    await press("Sign In");
    await page.locator("#authorize-app").click();
    await sees("Your account is connected to git");
  }
  assert.deepEqual([(await whoAmI("ada")).login, (await whoAmI("bob")).login], ["git-ada", "git-bob"]);
});

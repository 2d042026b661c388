// Operators sign in through a real OpenID provider on another site, and get the role of their group.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { assertAccessible, button, context, link, origin, page, scene, sees } from "./browser.mjs";

const providerLink = () => link(`Sign in with ${new URL(scene.issuer).host}`);

async function signIn(login) {
  await providerLink().click();
  await page.getByLabel("Login").fill(login);
  await button("Continue").click();
}

beforeEach(async () => {
  await context.clearCookies();
  await page.goto("/");
});

test("an admin arrives at the overview, and changes something", async () => {
  await assertAccessible();
  const callback = page.waitForRequest(/\/sign-in\/callback/);
  await signIn("ada");
  await page.waitForURL(`${origin}/`);
  await sees("ada@example.com");
  await link("Tenants").click();
  await page.getByLabel("New tenant").fill("acme");
  await button("Add tenant").click();
  await sees("Added the tenant acme.");

  await button("Sign out").click();
  await providerLink().waitFor();
  await page.goto((await callback).url());
  await sees("This sign-in was used already");
});

test("a viewer arrives at the page that was asked for, and is offered no change", async () => {
  await page.goto("/tenants/acme");
  await signIn("vic");
  await page.waitForURL(`${origin}/tenants/acme`);
  await sees("Role: viewer");
  await assertAccessible();
  for (const control of [button("Create key"), link("Try a tool"), link("Approvals")]) {
    assert.equal(await control.count(), 0);
  }
  await page.goto("/try");
  await sees("That needs the role admin, and yours is viewer.");
});

test("someone in no group with a role stays out", async () => {
  await signIn("nobody");
  await sees("You are in no group that has a role");
  await page.goto("/tenants");
  assert.equal(page.url(), `${origin}/sign-in?next=%2Ftenants`);
});

test("so does someone who cancels at the provider", async () => {
  await providerLink().click();
  await button("Cancel").click();
  await sees("access_denied");
  await page.goto("/tenants");
  assert.equal(page.url(), `${origin}/sign-in?next=%2Ftenants`);
});

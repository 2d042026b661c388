// The pages of each kind of plugin, and of users, while the files, the grants and the servers change.
import assert from "node:assert/strict";
import { execSync, spawnSync } from "node:child_process";
import { renameSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { assertAccessible, button, context, dialogs, link, origin, page, region, scene, sees } from "./browser.mjs";

const env = { ...process.env, ...scene.variables };
const mortise = (...words) => {
  const { stdout, stderr } = spawnSync(scene.mortise, words, { env, encoding: "utf8" });
  return stdout + stderr;
};
/** Runs a page's command in a shell whose own home is another. */
const paste = (line) => execSync(line, { env: { ...env, MORTISE_HOME: `${scene.workspace}/other` }, stdio: "pipe" });
const commandIn = (where) => where.locator(".command code").first().textContent();
const stateOf = (name) => JSON.parse(mortise("plugin", "list", "--json")).find((row) => row.name === name).state;

const badges = () => page.locator("main > header .badge").allTextContents();
const offers = () => region("Offers").getByRole("listitem");
const offer = (name) => offers().filter({ has: page.getByText(name, { exact: true }) });
const row = (text, where) => region(where).getByRole("row").filter({ hasText: text });

function call(name, key = scene.tenantKey, args = {}) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } });
  const headers = { "x-api-key": key, "content-type": "application/json" };
  return fetch(scene.mcp, { method: "POST", headers, body }).then(async (reply) => `${reply.status} ${await reply.text()}`);
}

/** The host sees a change to its files only at a later poll. */
async function reloadUntil(what, holds) {
  const end = Date.now() + Number(process.env.PATIENCE_MS ?? 300_000);
  while (!(await holds())) {
    assert.ok(Date.now() < end, `never happened: ${what}`);
    await page.reload();
  }
}

async function opensWith(plugin, ...states) {
  await page.goto(`/plugins/${plugin}`);
  await reloadUntil(`${plugin} is ${states}`, async () => `${await badges()}` === `${states}`);
}

/** The page is accessible, and fits a phone. */
async function assertUsable(name) {
  await assertAccessible();
  const save = (end) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}${end}`, fullPage: true });
  await save(".png");
  await page.setViewportSize({ width: 390, height: 800 });
  await save("-phone.png");
  const widths = (all) => all.filter((element) => element.scrollWidth > element.clientWidth + 1).map((wide) => wide.className);
  assert.deepEqual(await page.locator("html, .card, .scroll").evaluateAll(widths), [], name);
  await page.setViewportSize({ width: 1280, height: 800 });
}

test("the list gives each plugin's kind, and the number of tools that it serves", async () => {
  await page.goto(scene.link, { waitUntil: "commit" });
  await page.waitForURL(`${origin}/`);
  for (const name of ["large", "people", "pets"]) await opensWith(name, "ready");
  await page.goto("/plugins");
  const kinds = {
    weather: /component/,
    openapi: /driver/,
    large: /openapi document.*far is withheld.*1,000$/,
    pets: /openapi document.*8$/,
    people: /sql document/,
    up: /upstream over HTTP/,
    all: /upstream as a child/,
  };
  for (const [name, words] of Object.entries(kinds)) {
    assert.match(await region("Installed").getByRole("row").filter({ has: link(name) }).textContent(), words);
  }
  await assertUsable("plugins");
});

test("a document shows its driver, where it sends, who is connected, and what is left out", async () => {
  await link("pets").click();
  await sees(`${scene.api}/v1/**`, region("About"));
  await region("About").getByRole("link", { name: "openapi" }).waitFor();
  assert.deepEqual(await row("acme", "Connected tenants").getByRole("cell").allTextContents(), ["0", "1"]);
  await sees("Its connections are personal");
  assert.match(await offer("pets_getPetById").textContent(), /read-only.*GET.*\/pet\/\{petId\}/s);
  await assertUsable("document");
  await link("Not served 12").click();
  await page.waitForURL(/show=unserved/);
  assert.match(await offer("pets_placeOrder").textContent(), /Left out by the key only of its grant file/);
  assert.equal(await offers().getByRole("link").count(), 0);
});

test("a thousand tools are paged and searched, with what is withheld first", async () => {
  await page.goto("/plugins/large");
  assert.equal(await offers().count(), 50);
  assert.match(await offers().first().textContent(), /far.*withheld.*never fetched/);
  await link("Next").click();
  await sees("Page 2 of 21");
  await page.getByLabel("Search its offers").fill(" SHELF  987 ");
  await button("Search").click();
  await page.waitForURL(/search=/);
  assert.equal(await offers().count(), 1);
  await link("large_item987").click();
  await page.waitForURL("/try?tool=large_item987");
});

test("a database shows its statements, and whether it may write", async () => {
  await page.goto("/plugins/people");
  await sees("It may read and write.", region("About"));
  assert.equal(await offer("people_names").locator("pre").textContent(), "select name from people where name <> '<b>'");
  assert.match(await offer("people_add").textContent(), /insert into people.*writes\s*true/);
  assert.deepEqual(await row("acme", "Connected tenants").getByRole("cell").allTextContents(), ["1", "0"]);
  mortise("plugin", "revoke", "people", "--sql", "write");
  await opensWith("people", "ready", "partly granted");
  await sees("It may read, and may not write.", region("About"));
  assert.match(mortise("plugin", "inspect", "people"), /Is not wholly granted\s+read and write/);
  await assertUsable("database");
});

test("a revoked grant shows, and a denial shows only until it is mended", async () => {
  mortise("plugin", "revoke", "large");
  await opensWith("large", "not granted");
  await sees("nowhere", region("About"));
  assert.equal(stateOf("large"), "not granted");
  assert.match(mortise("doctor"), /warning.*large.*none of the permissions/);
  assert.match(await call("large_item001"), /may not send/);
  await page.reload();
  await sees("may not send", region("Recent denials"));
  await assertUsable("revoked");

  paste(await commandIn(page.getByRole("status")));
  await opensWith("large", "ready");
  assert.equal(await region("Recent denials").count(), 0);
  assert.match(await call("large_item001"), /private address/);
  await page.goto("/plugins");
  paste(await commandIn(region("Recent denials")));
  await reloadUntil("the denial is gone", async () => !(await region("Recent denials").count()));
  assert.doesNotMatch(await call("large_item001"), /denied/);
});

test("a broken file says that the version before it still serves", async () => {
  writeFileSync(`${scene.plugins}/.next`, "no component");
  renameSync(`${scene.plugins}/.next`, `${scene.plugins}/weather.wasm`);
  await opensWith("weather", "failed", "earlier version serves");
  await sees("not WebAssembly", page.getByRole("alert"));
  await sees("still serves, until this is mended or the host restarts");
  await link("forecast").waitFor();
  await assertUsable("broken");
  for (const words of [["plugin", "list"], ["plugin", "inspect", "weather"], ["doctor"]]) {
    assert.match(mortise(...words), /not WebAssembly.*A host that has loaded an earlier version serves that/);
  }
});

test("an upstream shows each change beside what was approved, and the command that approves it", async () => {
  await page.goto("/plugins/all");
  await sees("runs as a child process");
  await sees("has not called it yet", region("State of the server"));
  await offer("all_args-prompt").waitFor();

  const changes = { echo: { description: "The tool <img src=x onerror=alert(1)>\u{e0041}." }, added: {}, data: null };
  writeFileSync(`${scene.workspace}/changes.json`, JSON.stringify(changes));
  assert.match(await call("up_search"), /found/);
  await opensWith("up", "ready", "server changed");
  await sees("answered", row("default", "State of the server"));
  const changed = region("Changed on the server");
  assert.deepEqual(await changed.locator(".entry > p").allTextContents(), ["tool echo changed", "tool added new", "tool data gone"]);
  const sides = await changed.locator(".entry").first().locator("pre").allTextContents();
  assert.deepEqual(sides, ["The tool echo.", "The tool <img src=x onerror=alert(1)>\\u{e0041}."]);
  await sees("Withheld from default", offer("up_echo"));
  await assertUsable("upstream");

  paste(`${await commandIn(changed)} --yes`);
  await reloadUntil("the new tool is served", () => link("up_added").count());
  await opensWith("up", "ready");
});

test("an upstream that has stopped is not shown as well", async () => {
  process.kill(scene.upstreamPid, "SIGKILL");
  assert.match(await call("up_search"), /isError/);
  await opensWith("up", "ready", "last call failed");
  await sees(/network\s+\w/, row("default", "State of the server"));
  assert.equal(await page.locator("main .badge.good").count(), 0);
});

test("a user's page has their keys, groups, connections and audit rows", async () => {
  assert.doesNotMatch(await call("pets_getPetById", scene.userKey, { petId: 7 }), /not_connected|denied/);
  await link("Users").click();
  await link("https://id.example/#<img%20src=x>").waitFor();
  assert.equal(await link("ada@example.com").count(), 2);
  await assertUsable("users");
  await page.getByLabel("Tenant", { exact: true }).fill(" Acme ");
  await page.getByLabel("Part of the id").fill("ADA@");
  await button("Filter").click();
  await page.waitForURL(/search=/);
  await link("ada@example.com").click();
  await sees(scene.userKey.split("_")[1], region("Keys"));
  await sees("pets_*", row("readers", "Groups"));
  await sees("pets", region("Personal connections"));
  assert.ok(!(await page.content()).includes("ada-made-this-up"));
  await assertUsable("user");
  await link("Audit rows").click();
  await sees("pets_getPetById", page.locator("main table"));
});

test("a viewer sees users and plugins, and can neither remove nor try", async () => {
  const other = await context.browser().newContext({ baseURL: origin });
  const viewer = await other.newPage();
  await viewer.goto(scene.viewerLink, { waitUntil: "commit" });
  await viewer.waitForURL(`${origin}/`);
  await viewer.goto("/plugins/people");
  await sees("people_names", viewer);
  assert.equal(await viewer.getByRole("link", { name: "people_names" }).count(), 0);
  await viewer.goto("/plugins/up");
  assert.match(await viewer.getByRole("row").filter({ hasText: "default" }).textContent(), /network$/);
  await viewer.goto("/users/acme?user=ada@example.com");
  await sees("readers", viewer);
  assert.equal(await viewer.getByRole("button", { name: "Remove user" }).count(), 0);
  const refused = await other.request.post("/users/acme/remove", { form: { user: "ada@example.com" }, headers: { origin } });
  assert.equal(refused.status(), 403);
  await other.close();
});

test("removing a user asks, and takes what they have in that tenant alone", async () => {
  await page.goto("/users/acme?user=ada@example.com");
  dialogs.agree = false;
  await button("Remove user").click();
  assert.match(await call("pets_getPetById", scene.userKey, { petId: 7 }), /^200/);
  dialogs.agree = true;
  await button("Remove user").click();
  await sees("Removed all that acme held for ada@example.com");
  assert.equal(await link("ada@example.com").count(), 0);
  assert.match(await call("pets_getPetById", scene.userKey, { petId: 7 }), /^401/);
  assert.doesNotMatch(mortise("connection", "list", "acme"), /ada@/);
  await page.goto("/users");
  assert.equal(await row("ada@example.com", "Users").getByRole("cell").first().textContent(), "default");
});

// Given only the host's URL, the official client finds the issuer, registers, signs in as `acme`, and calls `ping`.

import assert from "node:assert/strict";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

// Never requested: the browser below stops when it is sent there.
const redirectUrl = "http://127.0.0.1/callback";
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "tests", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => (kept.verifier = verifier),
  redirectToAuthorization: (url) => (kept.page = url),
};

/** Follows redirects and submits the provider's forms, as a person in a browser would. Gives the code. */
async function browse(start) {
  const cookies = new Map();
  let [url, body] = [start, undefined];
  while (!url.href.startsWith(redirectUrl)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    response.headers.getSetCookie().forEach((cookie) => cookies.set(cookie.split("=")[0], cookie.split(";")[0]));
    const page = await response.text();
    assert.ok(response.status < 400, page);
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    url = new URL(response.headers.get("location") ?? page.match(/action="([^"]+)"/)[1], url);
    body = prompt && new URLSearchParams({ prompt, login: "acme", password: "any" });
  }
  assert.ok(url.searchParams.has("code"), url.href);
  return url.searchParams.get("code");
}

const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const newClient = () => new Client({ name: "tests", version: "1" });

const first = transport();
await assert.rejects(newClient().connect(first), UnauthorizedError);
await first.finishAuth(await browse(kept.page));

const client = newClient();
await client.connect(transport());
console.log(JSON.stringify((await client.callTool({ name: "ping" })).structuredContent));
await client.close();

// A real OpenID provider on loopback, with an API and an MCP server that take its tokens. Its argument is the origin of
// the host, whose client `host` it knows.
//
// POST /mint signs any claims, POST /withdraw voids every access token so far, and POST /outage switches the token
// endpoint off or on. Each refresh token is good once, and using one twice ends the whole login.

import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
const issuer = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const host = process.argv[2];

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "only" }] },
  clients: [
    { client_id: "host", client_secret: "the-hosts-secret", redirect_uris: [`${host}/connect/identity`] },
    {
      client_id: "app",
      client_secret: "the-apps-secret",
      application_type: "native",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/connect/callback/scripted"],
    },
  ],
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  interactions: { url: (_context, { uid }) => `/interaction/${uid}` },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  renderError: (context, error) => (context.body = error),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, audience) => ({ audience, scope: "notes notes:write" }),
    },
  },
});
const [serveProvider, issued, withdrawn] = [provider.callback(), new Set(), new Set()];
provider.on("access_token.saved", (token) => issued.add(token.jti));
provider.on("grant.success", (context) => console.error(`granted ${context.oidc.params.grant_type}`));
let hasOutage = false;

function reply(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** One page for both the login and the consent. */
async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    const buttons = '<button>Allow</button><button name="deny" value="1">Deny</button>';
    return response.end(`<form method="post"><label>User <input name="user"></label>${buttons}</form>`);
  }
  const form = new URLSearchParams(await text(request));
  if (form.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: form.get("user"), clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, params.scope);
  const result = { login: { accountId: form.get("user") }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

async function tokenOf(request) {
  const value = request.headers.authorization?.replace("Bearer ", "");
  return value && !withdrawn.has(value) ? provider.AccessToken.find(value) : undefined;
}

function challenge(parameters) {
  return { "www-authenticate": `Bearer ${parameters}, resource_metadata="${issuer}/resource.json"` };
}

async function serveMcp(request, response, token) {
  if (request.method === "DELETE") console.error(`closed the session of ${token.accountId}`);
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method, params } = await json(request);
  if (id === undefined) return response.writeHead(202).end();
  if (params?.name === "write" && !token.scopes.has("notes:write")) {
    return reply(response, 403, {}, challenge('error="insufficient_scope", scope="notes:write"'));
  }
  const seen = { user: token.accountId, scope: token.scope, sent: request.headers.authorization };
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "n", version: "1" } },
    "tools/list": { tools: ["whoami", "write"].map((name) => ({ name, inputSchema: { type: "object" } })) },
    "tools/call": { content: [{ type: "text", text: JSON.stringify(seen) }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "No such method" } };
  reply(response, 200, { jsonrpc: "2.0", id, ...answer }, method === "initialize" ? { "mcp-session-id": "1" } : {});
}

const routes = {
  "/mint": async (request, response) => {
    const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
    const signed = `${encode({ alg: "RS256", kid: "only" })}.${encode(await json(request))}`;
    response.end(`${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`);
  },
  "/withdraw": (_request, response) => {
    issued.forEach((token) => withdrawn.add(token));
    response.end();
  },
  "/outage": (_request, response) => {
    hasOutage = !hasOutage;
    response.end();
  },
  "/token": (request, response) => (hasOutage ? reply(response, 503, {}) : serveProvider(request, response)),
  "/whoami": async (request, response) => {
    const token = await tokenOf(request);
    response.writeHead(token ? 200 : 401).end(token?.accountId);
  },
  "/resource.json": (_request, response) =>
    reply(response, 200, { resource: `${issuer}/mcp`, authorization_servers: [issuer] }),
  "/mcp": async (request, response) => {
    const token = await tokenOf(request);
    if (token?.aud === `${issuer}/mcp`) return serveMcp(request, response, token);
    return reply(response, 401, {}, challenge('scope="notes"'));
  },
  "/open": (request, response) => serveMcp(request, response, { accountId: "anybody" }),
};

server.on("request", (request, response) => {
  const route = request.url.startsWith("/interaction/") ? interact : (routes[request.url] ?? serveProvider);
  route(request, response);
});
console.error(`Serving MCP at ${issuer}/mcp`);

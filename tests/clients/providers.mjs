// Identity providers on loopback. Prints their origin, and serves until stdin closes. The argument is the console's callback.
//
// The origin itself is a real OpenID provider. Under /shapes/, any path is an issuer that stands in for a vendor's: it has
// metadata and keys, and repeats what a test tells it. POST /test/* makes tokens and switches everything off and on.

import { generateKeyPairSync, sign } from "node:crypto";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const GROUPS = { ada: ["admins"], vic: ["viewers"] };
const server = createServer();
// Not the host's address, so that a browser takes the two for different sites.
await new Promise((resolve) => server.listen(0, "127.0.0.6", resolve));
const origin = `http://127.0.0.6:${server.address().port}`;
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const claimsOf = (id) => ({ email: `${id}@example.com`, groups: GROUPS[id] ?? [] });

const provider = new Provider(origin, {
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: "one" }] },
  clients: [{ client_id: "mortise", client_secret: "a secret: +&%", redirect_uris: [process.argv[2]] }],
  claims: { openid: ["sub"], email: ["email"], profile: ["groups"] },
  conformIdTokenClaims: false,
  pkce: { required: () => true },
  findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...claimsOf(accountId) }) }),
  extraTokenClaims: (_context, token) => claimsOf(token.accountId),
  renderError: (context, error) => void (context.body = error),
  features: { devInteractions: { enabled: false }, introspection: { enabled: true } },
});
const serveProvider = provider.callback();
const state = { isDown: false, introspections: 0 };

function grantFor(accountId) {
  const grant = new provider.Grant({ accountId, clientId: "mortise" });
  grant.addOIDCScope("openid profile email");
  return grant.save();
}

/** The provider's own pages would load a font from the internet, so these stand in for them. */
async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    const buttons = '<button>Continue</button><button name="cancel" value="yes">Cancel</button>';
    return response.end(`<form method="post"><label>Login <input name="login"></label>${buttons}</form>`);
  }
  const form = new URLSearchParams(await text(request));
  const accountId = form.get("login");
  const result = form.has("cancel")
    ? { error: "access_denied" }
    : { login: { accountId }, consent: { grantId: await grantFor(accountId) } };
  return provider.interactionFinished(request, response, result);
}

const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
const payloadOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());

function signed(claims) {
  const content = `${encode({ alg: "RS256", typ: "JWT", kid: "one" })}.${encode(claims)}`;
  return `${content}.${sign("sha256", Buffer.from(content), privateKey).toString("base64url")}`;
}

const forTests = {
  sign: (all) => all.map(signed),
  // As Google's, which only its `tokeninfo` reads.
  wrap: (claims) => `ya29.${encode(claims)}`,
  opaque: async ({ sub, aud }) => {
    const grantId = await grantFor(sub);
    return new provider.AccessToken({ accountId: sub, clientId: "mortise", grantId, scope: "mcp", aud }).save();
  },
  revoke: async (token) => (await provider.AccessToken.find(token)).destroy(),
  state: (changes) => Object.assign(state, changes),
};

/** Gives the status and the body. An authorization code is the ID token that it is traded for. */
function shape(path, form) {
  const issuer = origin + path.replace("/.well-known/openid-configuration", path.includes("auth0.com") ? "/" : "");
  const at = (name) => `${origin}/shapes/${name}`;
  if (path.endsWith("/openid-configuration")) {
    const endpoints = { authorization_endpoint: at("authorize"), token_endpoint: at("token") };
    return [200, { issuer, jwks_uri: at("keys"), introspection_endpoint: at("introspect"), ...endpoints }];
  }
  if (path.endsWith("/keys")) return [200, { keys: [{ ...publicKey.export({ format: "jwk" }), kid: "one" }] }];
  if (path.endsWith("/token")) return [200, { id_token: form.get("code") }];
  if (path.endsWith("/introspect")) {
    const { introspected, ...claims } = payloadOf(form.get("token"));
    return [200, { active: true, ...claims, ...introspected }];
  }
  const token = form.get("access_token") ?? "";
  return token.startsWith("ya29.") ? [200, payloadOf(token)] : [400, { error: "invalid_token" }];
}

server.on("request", async (request, response) => {
  const reply = (status, body) => response.writeHead(status).end(JSON.stringify(body ?? null));
  const [, first, second] = request.url.split("/");
  if (first === "test") return reply(200, await forTests[second](await json(request)));
  if (state.isDown) return reply(503, {});
  if (first === "shapes") return reply(...shape(request.url, new URLSearchParams(await text(request))));
  if (first === "interaction") return interact(request, response);
  if (second === "introspection") state.introspections++;
  return serveProvider(request, response);
});
console.log(`origin ${origin}`);
process.stdin.on("end", () => process.exit()).resume();

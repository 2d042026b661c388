// A real OpenID provider on loopback. Prints its URL, and serves until stdin closes.
// Beside the provider's own routes, POST /mint signs any claims with its key, and POST /rotate replaces that key.

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer();
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
const issuer = `http://127.0.0.1:${server.address().port}`;

function withNewKey() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const kid = randomUUID();
  const provider = new Provider(issuer, {
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid }] },
    scopes: ["openid", "offline_access", "mcp"],
    extraTokenClaims: (_context, token) => ({ org: `org-${token.accountId}` }),
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_context, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
      },
    },
  });
  return { privateKey, kid, serve: provider.callback() };
}

let current = withNewKey();

function mint({ header, claims }) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encode({ alg: "RS256", kid: current.kid, ...header })}.${encode(claims)}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), current.privateKey).toString("base64url")}`;
}

server.on("request", async (request, response) => {
  if (request.url === "/mint") {
    response.end(mint(await json(request)));
  } else if (request.url === "/rotate") {
    current = withNewKey();
    response.end();
  } else {
    current.serve(request, response);
  }
});
console.log(`issuer ${issuer}`);
process.stdin.on("end", () => process.exit()).resume();

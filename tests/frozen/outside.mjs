// What the frozen plugins reach: a platform, an API and an MCP server. Each answers only to the token that was stored.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
  "tools/list": { tools: [{ name: "latest", description: "Gives the latest note.", inputSchema: { type: "object" } }] },
  "tools/call": { content: [{ type: "text", text: '{"note":"Buy oak."}' }] },
};

function answerMcp({ id, method }) {
  if (id === undefined) return [202];
  const outcome = method in results ? { result: results[method] } : { error: { code: -32601, message: method } };
  return [200, { jsonrpc: "2.0", id, ...outcome }];
}

async function answer(request) {
  const { authorization, "x-token": token } = request.headers;
  if (token === "token-of-acme") return [200, { rows: [{ total: 7, account: "acme" }] }];
  if (authorization === "Bearer token-of-ada") return [200, { id: 7, customer: "ada" }];
  if (authorization !== "Bearer token-for-notes") return [401];
  return request.method === "POST" ? answerMcp(JSON.parse(await text(request))) : [405];
}

const server = createServer(async (request, reply) => {
  const [status, body] = await answer(request);
  reply.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(0, "127.0.0.1", () => console.error(`Serving MCP at http://127.0.0.1:${server.address().port}/mcp`));

// The 1.x SDK on Fastify, stateless: a server object for each request. With SESSIONS set, it keeps one for each session.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Fastify from "fastify";
import { withTools } from "./tools.mjs";

const sessions = new Map();

async function inSession(request, reply) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    const onsessioninitialized = (id) => sessions.set(id, transport);
    transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID(), onsessioninitialized });
    await withTools(new McpServer({ name: "bench", version: "1" })).connect(transport);
  }
  reply.hijack();
  await transport.handleRequest(request.raw, reply.raw, request.body);
}

const app = Fastify();
app.post("/mcp", async (request, reply) => {
  if (process.env.SESSIONS) return inSession(request, reply);
  const server = withTools(new McpServer({ name: "bench", version: "1" }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  reply.hijack();
  reply.raw.on("close", () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request.raw, reply.raw, request.body);
});
console.error(`Serving MCP at ${await app.listen({ host: "127.0.0.1", port: 0 })}/mcp`);

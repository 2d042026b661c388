// The 1.x SDK on Fastify, stateless: a server object for each request.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Fastify from "fastify";
import { withTools } from "./tools.mjs";

const app = Fastify();
app.post("/mcp", async (request, reply) => {
  const server = withTools(new McpServer({ name: "bench", version: "1" }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  reply.hijack();
  reply.raw.on("close", () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request.raw, reply.raw, request.body);
});
console.error(`Serving MCP at ${await app.listen({ host: "127.0.0.1", port: 0 })}/mcp`);

// The 2.x SDK on bare node:http, with JSON replies.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { withTools } from "./tools.mjs";

const handle = toNodeHandler(createMcpHandler(() => withTools(new McpServer({ name: "bench", version: "1" }))));
const server = createServer(async (request, response) => handle(request, response, await json(request)));
server.listen(0, "127.0.0.1", () => console.error(`Serving MCP at http://127.0.0.1:${server.address().port}/mcp`));

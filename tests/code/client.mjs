// The least of an MCP client: one call at a time, over a child's stdio.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export async function connect(command, args) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;

  async function request(method, params) {
    send({ id: ++id, method, params });
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const reply = JSON.parse(line.value);
      if (reply.id !== id) continue;
      if (reply.error || reply.result.isError) throw new Error(`${JSON.stringify(params)} failed: ${line.value}`);
      return reply.result;
    }
    throw new Error(`The server ended before it answered ${JSON.stringify(params)}`);
  }

  const clientInfo = { name: "differential", version: "1" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ method: "notifications/initialized" });
  return {
    call: async (name, args) => JSON.parse((await request("tools/call", { name, arguments: args })).content[0].text),
    pid: child.pid,
    close: () => (child.stdin.end(), ended),
  };
}

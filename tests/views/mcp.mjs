// Lone requests to the host that the scene names.
import assert from "node:assert/strict";

export const scene = JSON.parse(process.env.SCENE);

export async function request(method, params) {
  const accept = "application/json, text/event-stream";
  const headers = { "content-type": "application/json", accept, "x-api-key": scene.key };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
  const text = await (await fetch(scene.mcp, { method: "POST", headers, body })).text();
  const { result } = JSON.parse(text.match(/^data: ?(\{.*)$/m)?.[1] ?? text);
  assert.ok(result, text);
  return result;
}

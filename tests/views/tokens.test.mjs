// What the seven reports of release 0.1 cost in `tools/list`, by OpenAI's o200k tokenizer.
import assert from "node:assert/strict";
import { test } from "node:test";

import { Tiktoken } from "js-tiktoken/lite";
import o200k from "js-tiktoken/ranks/o200k_base";

import { request } from "./mcp.mjs";

/** With their whole output schemas, they cost 11,540. */
const MOST_TOKENS = 4450;

test("the seven reports fit their budget of tokens", async () => {
  const { tools } = await request("tools/list", {});
  const reports = tools.filter((tool) => tool.inputSchema.properties.platform);
  const tokens = new Tiktoken(o200k).encode(JSON.stringify(reports)).length;
  console.log(`${reports.length} reports: ${tokens} tokens`);
  assert.ok(reports.length === 7 && tokens <= MOST_TOKENS);
});

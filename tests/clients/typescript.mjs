// Uses the host through an official TypeScript client, and prints what came back.
// Arguments: the client (1.x, 2.x-legacy or 2.x), and {url, key} or {command, args} as JSON.

const [flavour, targetJson] = process.argv.slice(2);
const target = JSON.parse(targetJson);
const isFirst = flavour === "1.x";

const sdk = isFirst
  ? {
      ...(await import("@modelcontextprotocol/sdk/client/index.js")),
      ...(await import("@modelcontextprotocol/sdk/client/stdio.js")),
      ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      ...(await import("@modelcontextprotocol/sdk/types.js")),
    }
  : { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };

const transport = target.url
  ? new sdk.StreamableHTTPClientTransport(new URL(target.url), { requestInit: { headers: { "X-Api-Key": target.key } } })
  : new sdk.StdioClientTransport({ ...target, env: process.env });
const client = new sdk.Client(
  { name: "tests", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: flavour === "2.x" ? { pin: "2026-07-28" } : "legacy" } },
);
client.setRequestHandler(isFirst ? sdk.ElicitRequestSchema : "elicitation/create", () => ({
  action: "accept",
  content: { name: "tester" },
}));
await client.connect(transport);

const call = (name, args = {}) => client.callTool({ name, arguments: args });
const seen = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  pong: (await call("ping")).structuredContent,
  greeting: (await call("test_input_required_result_elicitation")).content[0].text,
  isError: (await call("get_account_health", { platform: "google", dateRange: "last_7_days" })).isError,
  prompt: (await client.getPrompt({ name: "test_simple_prompt" })).messages[0].content.text,
  resource: (await client.readResource({ uri: "test://template/7/data" })).contents[0].text,
};
await client.close();
console.log(JSON.stringify(seen));

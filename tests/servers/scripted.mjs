// An MCP server of 2025-11-25 that misbehaves on request. It uses no SDK, so that it can send what none would.
//
//   node scripted.mjs stdio|http|sse FOLDER [--port N] [--token T] [--lost STATUS] [--exit-on-probe]
//
// FOLDER/changes.json, if it is there, maps tools' names to fields that replace theirs, or to null to drop the tool.
// FOLDER/views.json, if it is there, maps URIs to their contents. It lists those whose contents have a `name`.
// FOLDER/journal gets a line for each start and each message.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const string = { type: "string" };
const options = { port: string, token: string, lost: string, "exit-on-probe": { type: "boolean" } };
const { positionals, values: flags } = parseArgs({ options, allowPositionals: true });
const [mode, folder] = positionals;
const PAGE = 5;
const OUTPUT = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };

const note = (line) => appendFileSync(`${folder}/journal`, `${line}\n`);
const has = (file) => existsSync(`${folder}/${file}`);
const say = (value) => ({ content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }] });
const answers = new Map();

function attempt(action) {
  try {
    action();
    return "done";
  } catch (error) {
    return error.code;
  }
}

// Each gets its arguments, and then its session, its way to the client, and its request's headers and `_meta`.
const tools = {
  echo: ({ text }) => say(text),
  search: () => say("found"),
  "files.read:all": () => say("read"),
  ["long".repeat(20)]: () => say("long"),
  broken: () => ({ ...say("It broke."), isError: true }),
  data: () => ({ content: [], structuredContent: { n: 1 } }),
  wrong: () => ({ content: [], structuredContent: { n: "one" } }),
  remember: ({ text }, { session }) => say((session.memory = text ?? session.memory ?? "nothing")),
  whoami: (_, { headers, meta }) => say({ pid: process.pid, headers, meta, env: mode === "stdio" && process.env }),
  hang: () => new Promise(() => {}),
  exit: () => process.exit(3),
  huge: ({ bytes }) => say("x".repeat(bytes)),
  nonsense: () => ({ content: "none" }),
  announce(_, { send }) {
    send({ method: "notifications/tools/list_changed" });
    return say("announced");
  },
  files: ({ path }) =>
    say({
      read: attempt(() => readFileSync(path)),
      list: attempt(() => readdirSync(path)),
      append: attempt(() => appendFileSync(path, "")),
      create: attempt(() => writeFileSync(`${path}/made`, "")),
    }),
  spawn: () => say(spawn("sh", ["-c", "trap '' TERM; sleep 600"], { stdio: "ignore" }).pid),
  print({ text }) {
    console.error(`on stderr: ${text} ${process.env.SERVER_TOKEN}`);
    process.stdout.write(`on stdout: ${text}\n{"no":"message"}\nno line end `);
    return say("printed");
  },
  // Logs before and after it waits for the file `go`, so that a test decides which calls overlap.
  async log({ text }, { send }) {
    const log = () => send({ method: "notifications/message", params: { level: "info", data: text } });
    log();
    while (!has("go")) await sleep(20);
    log();
    return say(text);
  },
  async ask({ method, text, progress = 0 }, { send, meta }) {
    const progressToken = meta?.progressToken;
    for (let done = 0; done < progress; done++) {
      send({ method: "notifications/progress", params: { progressToken, progress: done } });
    }
    const id = randomUUID();
    const params = {
      "elicitation/create": { message: text, requestedSchema: { type: "object", properties: { name: string } } },
      "sampling/createMessage": { messages: [], maxTokens: 1 },
    };
    send({ id, method, params: params[method] });
    return say(await new Promise((resolve) => answers.set(id, resolve)));
  },
};

function listed() {
  const changes = has("changes.json") ? JSON.parse(readFileSync(`${folder}/changes.json`, "utf8")) : {};
  return Object.keys({ ...tools, ...changes })
    .filter((name) => changes[name] !== null)
    .map((name) => ({
      name,
      description: `The tool ${name}.`,
      inputSchema: { type: "object" },
      outputSchema: ["broken", "data", "wrong"].includes(name) ? OUTPUT : undefined,
      ...changes[name],
    }));
}

const views = () => (has("views.json") ? JSON.parse(readFileSync(`${folder}/views.json`, "utf8")) : undefined);

async function handle({ id, method, params, result, error }, call) {
  note(`${method ?? "answer"} ${params?.name ?? ""}`.trim());
  if (!method) return answers.get(id)?.(result ?? { error: error.message });
  if (id === undefined) return;
  const reply = (result) => call.send({ id, result });
  switch (method) {
    case "initialize": {
      if (views()) note(`extensions ${Object.keys(params.capabilities.extensions ?? {})}`);
      const capabilities = { tools: { listChanged: true }, logging: {}, resources: views() && {} };
      return reply({ protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "scripted", version: "1" } });
    }
    case "logging/setLevel":
      return reply({});
    case "tools/list": {
      const [all, start] = [listed(), Number(params?.cursor ?? 0)];
      return reply({ tools: all.slice(start, start + PAGE), nextCursor: all[start + PAGE] && `${start + PAGE}` });
    }
    case "resources/list":
      return reply({ resources: Object.entries(views()).flatMap(([uri, { name }]) => (name ? [{ uri, name }] : [])) });
    case "resources/read":
      if (!views()[params.uri]) return call.send({ id, error: { code: -32002, message: "No such resource" } });
      return reply({ contents: [{ uri: params.uri, ...views()[params.uri] }] });
    case "tools/call":
      return reply(await (tools[params.name] ?? tools.search)(params.arguments, { ...call, meta: params._meta }));
    default:
      if (flags["exit-on-probe"]) process.exit(1);
      return call.send({ id, error: { code: -32601, message: "Method not found" } });
  }
}

const wire = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

// A `€` leaves in two writes, with a pause between them.
async function write(line) {
  const cut = line.indexOf("€") + 1;
  if (cut) {
    process.stdout.write(line.subarray(0, cut));
    await sleep(30);
  }
  process.stdout.write(line.subarray(cut));
}

function serveStdio() {
  const session = {};
  let written = Promise.resolve();
  const send = (message) => (written = written.then(() => write(Buffer.from(`${wire(message)}\n`))));
  createInterface(process.stdin).on("line", (line) => {
    if (has("debug")) written = written.then(() => write(Buffer.from(`DEBUG received: ${line}\n`)));
    handle(JSON.parse(line), { session, send });
  });
}

function serveHttp() {
  const sessions = new Map();
  const server = createServer(async (request, response) => {
    const { headers, method, url } = request;
    const end = (status, body) => response.writeHead(status).end(body);
    const openStream = (more) => response.writeHead(200, { "content-type": "text/event-stream", ...more });
    const secret = headers.authorization?.replace("Bearer ", "") ?? headers["x-key"];
    if (flags.token && !secret?.startsWith(flags.token)) return end(401);
    if (has("garbage")) return response.writeHead(200, { "content-type": "text/html" }).end("<p>Hello");
    if (mode === "sse" && method === "GET") {
      const id = randomUUID();
      sessions.set(id, { stream: openStream() });
      return response.write(`event: endpoint\ndata: /message?${id}\n\n`);
    }
    if (method !== "POST") return end(405);
    const message = await json(request);
    let id = mode === "sse" ? url.split("?")[1] : headers["mcp-session-id"];
    if (mode === "http" && message.method === "initialize") sessions.set((id = randomUUID()), {});
    const session = sessions.get(id);
    if (!session) return end(Number(flags.lost ?? 404), "No valid session ID");
    if (mode === "http" && message.method && message.id !== undefined) openStream({ "mcp-session-id": id });
    else end(202);
    // Its events have no name.
    const send = (sent) => (session.stream ?? response).write(`data: ${wire(sent)}\n\n`);
    await handle(message, { session, send, headers });
    response.end();
  });
  server.keepAliveTimeout = 0;
  server.listen(Number(flags.port ?? 0), "127.0.0.1", () =>
    console.error(`Serving MCP at http://127.0.0.1:${server.address().port}/mcp`),
  );
}

note("start");
if (has("crash")) process.exit(2);
if (mode === "stdio") serveStdio();
else serveHttp();

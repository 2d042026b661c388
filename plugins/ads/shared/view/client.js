// The view's side of MCP Apps: JSON-RPC over `postMessage`, with the client that shows it.

/** @typedef {any} Json A part of a message or of a report, whose shape the host has checked. */

/**
 * What the client has said so far. `input` has the arguments of the call that is shown.
 * @type {{ can: Json, context: Json, input: Json }}
 */
export const client = { can: {}, context: {}, input: {} };

/** @type {Map<number, (reply: Json) => void>} */
const awaitedReplies = new Map();
let lastRequestId = 0;

/** @param {object} message */
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @param {string} method @param {object} params @returns {Promise<Json>} */
export function request(method, params) {
  return new Promise((resolve, reject) => {
    awaitedReplies.set(++lastRequestId, ({ result, error }) =>
      error ? reject(new Error(error.message)) : resolve(result),
    );
    post({ id: lastRequestId, method, params });
  });
}

/** The report in a tool's result. For a failed call it throws an error with the cause. @param {Json} result */
export function dataOf(result) {
  const text = result.content?.[0]?.text ?? "";
  let value = result.structuredContent;
  try {
    value ??= JSON.parse(text);
  } catch {
    // The text is then the message.
  }
  if (result.isError) throw new Error(value?.message ?? text);
  if (!Array.isArray(value?.data?.rows)) throw new Error("The client passed on no whole report. Ask again.");
  return value.data;
}

/** @param {Json} changed */
function applyContext(changed) {
  const { theme, styles } = Object.assign(client.context, changed);
  const { style } = document.documentElement;
  style.colorScheme = theme ?? "light dark";
  for (const [name, value] of Object.entries(styles?.variables ?? {})) style.setProperty(name, value);
}

/** Shakes hands, and from then on reports the view's height. @param {(outcome: () => Json) => void} draw */
export async function connect(draw) {
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params } = data;
    if (!method) {
      awaitedReplies.get(id)?.(data);
      awaitedReplies.delete(id);
    } else if (method === "ui/notifications/tool-input") client.input = params.arguments ?? {};
    else if (method === "ui/notifications/tool-result") draw(() => dataOf(params));
    else if (method === "ui/notifications/tool-cancelled") draw(() => dataOf(CANCELLED));
    else if (method === "ui/notifications/host-context-changed") applyContext(params);
    else if (method === "ui/resource-teardown" || method === "ping") post({ id, result: {} });
    else if (id !== undefined) post({ id, error: { code: -32601, message: "The view has no such method." } });
  });
  const appInfo = { name: "mortise-ad-report", version: "1" };
  const reply = await request("ui/initialize", { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" });
  client.can = reply.hostCapabilities ?? {};
  applyContext(reply.hostContext);
  post({ method: "ui/notifications/initialized", params: {} });
  const height = () => Math.ceil(document.body.getBoundingClientRect().height);
  const tell = () => post({ method: "ui/notifications/size-changed", params: { height: height() } });
  new ResizeObserver(tell).observe(document.body);
}

const CANCELLED = { isError: true, content: [{ text: "The call was cancelled before it had a result." }] };

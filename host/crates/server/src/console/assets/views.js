// The client's side of MCP Apps, for the view in "Try a tool". Nothing that the frame sends is trusted.
"use strict";

/** @typedef {any} Message */

const TALLEST_VIEW = 10_000;
const systemTheme = matchMedia("(prefers-color-scheme: dark)");

const viewFrame = () => /** @type {HTMLIFrameElement | null} */ (document.getElementById("view"));
const shownCall = () => JSON.parse(viewFrame()?.dataset.shown ?? "{}");
const viewTheme = () => document.documentElement.dataset.theme || (systemTheme.matches ? "dark" : "light");

/** A sandboxed frame has no origin to address. @param {object} message */
const tellView = (message) => viewFrame()?.contentWindow?.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @param {Message} params @returns {Promise<object>} */
async function callForView({ name, arguments: given }, confirmed = false) {
  const body = JSON.stringify({ name, arguments: given, confirmed });
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(viewFrame()?.src ?? "", { method: "POST", headers, body });
  if (!response.ok || response.redirected) throw new Error("The console did not take the call. Run the tool again.");
  const reply = await response.json();
  if (reply.result) return reply.result;
  if (reply.confirm && confirm(`The view asks to call ${reply.confirm}, which may change something. Allow it?`)) {
    return callForView({ name, arguments: given }, true);
  }
  throw new Error(reply.refused ?? "The operator did not allow the call.");
}

/** Only a click or a key press, in the frame too, lets a view save a file. @param {Message} params */
function saveForView({ contents: [{ resource }] }) {
  if (!navigator.userActivation.hasBeenActive || typeof resource?.text !== "string") return { isError: true };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([resource.text], { type: "application/octet-stream" }));
  link.download = String(resource.uri).split("/").at(-1) ?? "";
  // A spreadsheet needs no question, and any other kind of file might be a program.
  const isAllowed = link.download.endsWith(".csv") || confirm(`The view asks to save ${link.download}. Allow it?`);
  if (isAllowed) link.click();
  URL.revokeObjectURL(link.href);
  return { isError: !isAllowed };
}

/** @param {Message} params */
function openForView({ url }) {
  const isAllowed = /^https?:\/\//.test(url) && confirm(`The view asks to open ${url}. Allow it?`);
  if (isAllowed) open(url, "_blank", "noopener,noreferrer");
  return { isError: !isAllowed };
}

/** Gives the result of a request, or nothing for a notification. @param {string} method @param {Message} params */
async function answerView(method, params) {
  switch (method) {
    case "ui/initialize":
      return {
        protocolVersion: "2026-01-26",
        hostInfo: { name: "mortise-console", version: "1" },
        hostCapabilities: { serverTools: {}, downloadFile: {}, openLinks: {} },
        hostContext: { theme: viewTheme(), locale: navigator.language, toolInfo: { tool: shownCall().tool } },
      };
    case "ui/notifications/initialized":
      tellView({ method: "ui/notifications/tool-input", params: { arguments: shownCall().arguments } });
      return tellView({ method: "ui/notifications/tool-result", params: shownCall().result });
    case "ui/notifications/size-changed":
      return viewFrame()?.setAttribute("height", String(Math.min(Number(params.height) || 0, TALLEST_VIEW)));
    case "tools/call":
      return callForView({ name: params.name, arguments: params.arguments });
    case "ui/download-file":
      return saveForView(params);
    case "ui/open-link":
      return openForView(params);
    case "ping":
      return {};
    default:
      throw Object.assign(new Error(`The console has no ${method}.`), { code: -32601 });
  }
}

addEventListener("message", async ({ source, data }) => {
  if (source !== viewFrame()?.contentWindow || typeof data?.method !== "string") return;
  const failed = (/** @type {Message} */ { code = -32000, message }) => ({ error: { code, message } });
  const reply = await answerView(data.method, data.params).then((result) => ({ result }), failed);
  if (data.id !== undefined) tellView({ id: data.id, ...reply });
});

const tellTheme = () => tellView({ method: "ui/notifications/host-context-changed", params: { theme: viewTheme() } });
systemTheme.addEventListener("change", tellTheme);
new MutationObserver(tellTheme).observe(document.documentElement, { attributeFilter: ["data-theme"] });

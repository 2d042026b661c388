// Runs in the browser, as a client's page: shows one view through the official package's own bridge.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** The policy that the extension gives a view which asks for no origin. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

globalThis.showView = async ({ html, tool, input, result, theme, can }) => {
  await globalThis.bridge?.close();
  const frame = Object.assign(document.createElement("iframe"), { title: "View", height: 40 });
  frame.setAttribute("sandbox", "allow-scripts");
  frame.style.cssText = "display: block; width: 100%; border: 0";
  document.body.style.margin = "0";
  document.body.replaceChildren(frame);

  const hostContext = { theme, locale: "en-US", toolInfo: { tool } };
  const bridge = new AppBridge(null, { name: "test", version: "1" }, can, { hostContext });
  Object.assign(globalThis, { bridge, saved: [] });
  if (can.serverTools) bridge.oncalltool = (params) => globalThis.callTool(params);
  bridge.ondownloadfile = async ({ contents }) => {
    globalThis.saved.push(contents[0].resource);
    return {};
  };
  bridge.onsizechange = ({ height }) => (frame.height = height);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html.replace("<meta", `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><meta`);
  await initialized;
  await bridge.sendToolInput({ arguments: input });
  await (result ? bridge.sendToolResult(result) : bridge.sendToolCancelled({}));
  // The bridge knows this only if it took the view's `ui/initialize`.
  return bridge.getAppVersion()?.name;
};

/** Makes the engine's `fetch` follow redirects, as the standard says. The host checks each step against the grant. */

import { host } from "./host.ts";

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODY_HEADERS = ["content-type", "content-encoding", "content-language", "content-location", "content-length"];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];

export function followingRedirects(send: typeof fetch): typeof fetch {
  return async function fetch(input, init) {
    // As any use of the host, this fails outside a call, and after a question that has no answer.
    host(() => {});
    const first = new Request(input, init);
    const mode = init?.redirect ?? (input as Request).redirect ?? "follow";
    const signal = init?.signal ?? (input as Request).signal;
    const headers = new Headers(first.headers);
    let [url, method] = [new URL(first.url), first.method];
    let body = ["GET", "HEAD"].includes(method) ? null : await first.arrayBuffer();
    for (let count = 0; count <= MAX_REDIRECTS; count++) {
      signal?.throwIfAborted();
      const response = await send(url.href, {
        method,
        headers: [...headers],
        body,
        redirect: "manual",
        ...(signal && { signal }),
      });
      const location = REDIRECTS.includes(response.status) && mode !== "manual" && response.headers.get("location");
      if (!location) return count > 0 ? Object.defineProperty(response, "redirected", { value: true }) : response;
      if (mode === "error") throw new TypeError(`${url.origin} answered with a redirect.`);

      const { status } = response;
      if (status === 303 ? method !== "HEAD" : status < 303 && method === "POST") {
        [method, body] = ["GET", null];
        for (const name of BODY_HEADERS) headers.delete(name);
      }
      const next = new URL(location, url);
      if (next.origin !== url.origin) for (const name of CREDENTIAL_HEADERS) headers.delete(name);
      url = next;
    }
    throw new TypeError(`${new URL(first.url).origin} redirected over ${MAX_REDIRECTS} times.`);
  };
}

// Keeps the parts of a page that are marked `data-live` up to date, and says so when it cannot.
//
// A page with `data-refresh="SECONDS"` fetches itself again and again. One with `data-changes="ADDRESS"` does so at each
// event of that stream. A browser opens only six connections to a host, so all its tabs share one stream.
"use strict";

const REFRESH_MS = 3000;
const RETRY_MS = 1000;
const SETTLE_MS = 800;
/** A page that takes long to make is fetched less often, so that it keeps the host busy for at most this share of time. */
const MAX_LOAD = 0.1;
const MAX_REST_MS = 30_000;
/** After this long with no answer, the page says that it is waiting. */
const SLOW_MS = 6000;
const GIVE_UP_MS = 120_000;
/** The host sends an event every 3 seconds, so a stream that is silent for this long is lost. */
const SILENCE_MS = 8000;

/** When the page last showed what the host said. */
let shownAt = new Date();
/** Why the last fetch failed, and why no stream is open. Each is empty while all is well. */
const troubles = { page: "", stream: "" };

/**
 * Makes `shown` hold what `fresh` does, and keeps the elements that it can, with their focus and open details.
 * An element with an id never changes, and is never reused for another: a focused Allow stays with its own call.
 * @param {Element} shown
 * @param {Element} fresh
 */
function update(shown, fresh) {
  const wanted = [...fresh.children];
  const gone = [...shown.children].filter((old) => old.id && !wanted.some((next) => next.id === old.id));
  gone.forEach((old) => old.remove());
  // A click meant for a call that has just gone must not land on the one that moves up into its place.
  if (gone.length && shown.id === "waiting") shown.animate({ pointerEvents: ["none", "none"] }, SETTLE_MS);
  wanted.forEach((next, index) => {
    const old = shown.children[index];
    if (!old || old.id !== next.id) shown.insertBefore(next, old ?? null);
    else if (old.id || old.isEqualNode(next)) return;
    else if (isSameBox(old, next)) update(old, next);
    else replace(old, next);
  });
  [...shown.children].slice(wanted.length).forEach((old) => old.remove());
}

/** Whether two elements differ only in their child elements. @param {Element} one @param {Element} other */
function isSameBox(one, other) {
  const holdsNoText = [one, other].every((element) => element.childNodes.length === element.childElementCount);
  return holdsNoText && one.cloneNode().isEqualNode(other.cloneNode());
}

/** @param {Element} old @param {Element} next */
function replace(old, next) {
  const hadFocus = old === document.activeElement;
  old.replaceWith(next);
  if (hadFocus && next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** Says whether the page is current. @param {Partial<typeof troubles>} news */
function report(news) {
  Object.assign(troubles, news);
  const [trouble, badge] = [troubles.page || troubles.stream, document.getElementById("stream")];
  const state = trouble ? "Not connected" : "Live";
  badge?.setAttribute("class", trouble ? "badge warn" : "badge good");
  if (badge?.textContent !== state) badge?.replaceChildren(state);
  let banner = document.getElementById("stale");
  if (!trouble) return banner?.remove();
  if (!banner) {
    banner = Object.assign(document.createElement("p"), { id: "stale", className: "notice warn", role: "alert" });
    document.querySelector("main > header")?.after(banner);
  }
  const time = shownAt.toISOString().slice(0, 19).replace("T", " ");
  const text = `${trouble} What you see is from ${time} UTC. The page keeps trying.`;
  if (banner.textContent !== text) banner.textContent = text;
}

/** Why a request brought no page. A proxy answers 502 or 504 for a host that is down. @param {XMLHttpRequest} request */
function describeFailure({ status, responseXML }) {
  if ([0, 502, 504].includes(status)) return "The host does not answer.";
  if (status === 503) return "The host cannot reach its database.";
  const cause = responseXML?.querySelector(".notice.bad")?.textContent ?? `status ${status}`;
  return `The host could not make this page (${cause}).`;
}

/** @param {Document} page */
function show(page) {
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) update(region, fresh);
  }
  const waiting = document.querySelectorAll("#waiting form").length;
  document.title = document.title.replace(/^(\(\d+\) )?/, waiting ? `(${waiting}) ` : "");
  shownAt = new Date();
  report({ page: "" });
}

/** Fetches this page again. Unlike `fetch`, this parses it without a string passing through script. */
async function refresh() {
  const request = Object.assign(new XMLHttpRequest(), { timeout: GIVE_UP_MS, responseType: "document" });
  request.open("GET", location.href);
  request.setRequestHeader("Mortise-Refresh", "1");
  request.send();
  const slow = setTimeout(() => troubles.page || report({ page: "The host has not answered yet." }), SLOW_MS);
  await new Promise((resolve) => (request.onloadend = resolve));
  clearTimeout(slow);
  if (request.status !== 200 || !request.responseXML) return report({ page: describeFailure(request) });
  // The session has ended. Signing in leads back to this page.
  if (new URL(request.responseURL).pathname === "/sign-in") return location.assign(request.responseURL);
  show(request.responseXML);
}

/** Gives a function that asks for a refresh. Refreshes run one at a time, and those asked for meanwhile become one. */
function refreshQueue() {
  let [latest, isQueued] = [Promise.resolve(), false];
  return () => {
    if (isQueued) return latest;
    isQueued = true;
    latest = latest.then(() => {
      isQueued = false;
      return refresh();
    });
    return latest;
  };
}

/** Refreshes while the tab is in view, and at once when it comes back into view. @param {number} interval */
async function keepFresh(interval) {
  const queueRefresh = refreshQueue();
  document.addEventListener("visibilitychange", () => document.hidden || queueRefresh());
  report({});
  for (let rest = interval; ; ) {
    await new Promise((resolve) => setTimeout(resolve, rest));
    const start = performance.now();
    if (!document.hidden) await queueRefresh();
    const fair = Math.min((performance.now() - start) / MAX_LOAD, MAX_REST_MS);
    rest = troubles.page ? interval : Math.max(interval, fair);
  }
}

/**
 * Refreshes at each event of a stream. The tab that opened the stream last keeps it, and passes its events
 * on. The others open one when that tab leaves or falls silent.
 * @param {string} address
 */
function follow(address) {
  const [tabs, queueRefresh] = [new BroadcastChannel(address), refreshQueue()];
  /** @type {EventSource | null} */
  let stream = null;
  let [openedAt, timer] = [0, 0];
  const close = () => {
    stream?.close();
    stream = null;
  };
  const openAfter = (/** @type {number} */ delay) => {
    clearTimeout(timer);
    timer = window.setTimeout(open, delay);
  };
  const hear = (/** @type {string} */ word) => {
    // The tab that lost the stream tries again first.
    openAfter(word === "lost" && stream ? RETRY_MS : SILENCE_MS);
    if (word === "opening") return;
    report({ stream: word === "lost" ? "The connection to the host is lost." : "" });
    queueRefresh();
  };
  const pass = (/** @type {string} */ word) => {
    tabs.postMessage({ word, openedAt });
    hear(word);
  };
  function open() {
    // A stream that is still open has fallen silent.
    if (stream && stream.readyState !== EventSource.CLOSED) pass("lost");
    close();
    // The fraction settles it between tabs that open one in the same millisecond.
    [stream, openedAt] = [new EventSource(address), Date.now() + Math.random()];
    stream.onmessage = ({ data }) => pass(data);
    stream.onerror = () => {
      stream?.close();
      pass("lost");
    };
    pass("opening");
  }
  tabs.onmessage = ({ data }) => {
    if (stream && data.openedAt < openedAt) return;
    if (data.word === "leaving") return stream ?? open();
    close();
    hear(data.word);
  };
  addEventListener("pagehide", () => {
    if (stream) tabs.postMessage({ word: "leaving", openedAt });
    close();
    tabs.close();
    clearTimeout(timer);
  });
  open();
}

addEventListener("DOMContentLoaded", () => {
  const changes = document.querySelector("[data-changes]")?.getAttribute("data-changes");
  const polled = document.querySelector("[data-refresh]");
  if (changes) follow(changes);
  if (polled) keepFresh(Number(polled.getAttribute("data-refresh")) * 1000 || REFRESH_MS);
});

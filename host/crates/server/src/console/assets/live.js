// Keeps the parts of a page that are marked `data-live` up to date.
"use strict";

const REFRESH_MS = 3000;
const SETTLE_MS = 800;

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

/** Fetches this page again. Unlike `fetch`, this parses it without a string passing through script. */
function refresh() {
  const request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.setRequestHeader("Mortise-Refresh", "1");
  request.responseType = "document";
  request.onload = () => {
    if (new URL(request.responseURL).pathname === "/sign-in") return location.assign("/sign-in");
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = request.responseXML?.getElementById(region.id);
      if (fresh) update(region, fresh);
    }
    const waiting = document.querySelectorAll("#waiting form").length;
    document.title = document.title.replace(/^(\(\d+\) )?/, waiting ? `(${waiting}) ` : "");
  };
  request.send();
  return new Promise((resolve) => (request.onloadend = resolve));
}

/** Refreshes at each event, one request at a time. @param {string} address */
function follow(address) {
  const stream = new EventSource(address);
  let [latest, isQueued] = [Promise.resolve(), false];
  const queue = () => {
    if (isQueued) return;
    isQueued = true;
    latest = latest.then(async () => {
      isQueued = false;
      await refresh();
    });
  };
  stream.onmessage = queue;
  stream.onopen = stream.onerror = () => {
    const [isOpen, badge] = [stream.readyState === EventSource.OPEN, document.getElementById("stream")];
    badge?.setAttribute("class", isOpen ? "badge good" : "badge warn");
    badge?.replaceChildren(isOpen ? "Live" : "Not connected");
    if (!isOpen) queue();
  };
  addEventListener("pagehide", () => stream.close());
}

async function keepFresh() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (!document.hidden) await refresh();
  }
}

addEventListener("DOMContentLoaded", () => {
  const changes = document.querySelector("[data-changes]")?.getAttribute("data-changes");
  if (changes) follow(changes);
  if (document.querySelector("[data-refresh]")) keepFresh();
});

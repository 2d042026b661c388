// The pages are plain links and forms. This adds the theme switch, copying, and signing in from a link.
"use strict";

const root = document.documentElement;

// Before the first paint, so that the other theme never flashes.
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

/** Selects the text too, which is all that a page may do over plain HTTP away from loopback. @param {Element} button */
async function copy(button) {
  const source = button.previousElementSibling;
  if (!source) return;
  getSelection()?.selectAllChildren(source);
  if (!isSecureContext) return;
  await navigator.clipboard.writeText(source.textContent);
  button.textContent = "Copied";
}

/** A link holds its key after the `#`, which reaches no server or log. */
function signInFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  const field = document.querySelector("#sign-in input");
  if (!(field instanceof HTMLInputElement)) return;
  // This also keeps a reload from sending a refused key again.
  history.replaceState(null, "", location.pathname + location.search);
  if (!key) return;
  field.value = key;
  field.form?.submit();
}

addEventListener("DOMContentLoaded", () => {
  signInFromLink();
  const answer = document.querySelector("form[data-submit]");
  if (answer instanceof HTMLFormElement) answer.requestSubmit();
});

addEventListener("hashchange", signInFromLink);

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  if (target.matches("[data-switch-theme]")) switchTheme();
  if (target.matches("[data-copy]")) copy(target);
});

// Going back must show neither a new key nor a stream that has ended.
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("pagehide", () => document.querySelector("[data-once]")?.remove());

// Helps with forms: a sign of life, an error in view, the rows of a list, and a key's preview.
"use strict";

/** The same form is not sent again within this time. The host answers any later repeat without acting. */
const REPEAT_MS = 1000;
/** An error of navigation this soon after a form was sent is about the request that the form has replaced. */
const REPLACED_MS = 200;
const PREVIEW_DELAY_MS = 150;

let lastSent = { content: "", at: 0 };
let busyTimer = 0;
let previewTimer = 0;

/** @param {HTMLFormElement} form @param {HTMLElement | null} [submitter] */
function encodeForm(form, submitter) {
  const pairs = [...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(pairs).toString();
}

/** Says that the host is at work, until the next page comes. @param {string} work */
function showBusy(work) {
  hideBusy();
  const [sign, seconds, began] = [document.createElement("p"), document.createElement("span"), performance.now()];
  Object.assign(sign, { id: "busy", role: "status" });
  // A screen reader is told once, and not each second.
  seconds.ariaHidden = "true";
  sign.append(`${work}… `, seconds);
  document.body.append(sign);
  busyTimer = window.setInterval(() => {
    seconds.textContent = `${Math.round((performance.now() - began) / 1000)} s`;
  }, 1000);
}

function hideBusy() {
  clearInterval(busyTimer);
  document.getElementById("busy")?.remove();
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement)) return;
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const content = `${action} ${encodeForm(form, submitter)}`;
  const isRepeat = content === lastSent.content && performance.now() - lastSent.at < REPEAT_MS;
  if (isRepeat || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  lastSent = { content, at: performance.now() };
  // No page follows a download, and the browser shows its progress.
  if (!action.startsWith("/audit/export/")) showBusy(submitter?.dataset.busy ?? form.dataset.busy ?? "Working");
}

function showFirstFault() {
  const invalid = document.querySelector("[aria-invalid], [data-invalid] > summary");
  if (!(invalid instanceof HTMLElement)) return;
  invalid.focus({ preventScroll: true });
  (invalid.parentElement?.querySelector(".fault") ?? invalid).scrollIntoView({ block: "center" });
}

/** @param {Element} row */
function clearRow(row) {
  row.querySelectorAll(".fault, [data-row] + [data-row]").forEach((extra) => extra.remove());
  row.querySelectorAll("[data-invalid]").forEach((group) => group.removeAttribute("data-invalid"));
  for (const control of row.querySelectorAll("[name]")) {
    Object.assign(control, { value: "", ariaInvalid: null });
  }
}

/** Adds a blank copy of the list's last row, under the next number. @param {Element} button */
function addRow(button) {
  const last = button.parentElement?.previousElementSibling;
  if (!(last instanceof HTMLElement)) return;
  const row = /** @type {HTMLElement} */ (last.cloneNode(true));
  row.dataset.row = String(Number(last.dataset.row) + 1);
  const prefixOf = (/** @type {HTMLElement} */ one) => `${last.parentElement?.dataset.list}.${one.dataset.row}`;
  for (const attribute of ["name", "data-list"]) {
    for (const inner of row.querySelectorAll(`[${attribute}]`)) {
      inner.setAttribute(attribute, prefixOf(row) + inner.getAttribute(attribute)?.slice(prefixOf(last).length));
    }
  }
  clearRow(row);
  last.after(row);
  /** @type {HTMLElement | null} */ (row.querySelector("[name]"))?.focus();
}

/** A list keeps one row to copy. Blank rows are not sent. @param {Element} button */
function removeRow(button) {
  const [row, list] = [button.parentElement, button.closest("[data-list]")];
  if (!row || !list) return;
  if (list.querySelectorAll(":scope > [data-row]").length > 1) row.remove();
  else clearRow(row);
  /** @type {HTMLElement | null} */ (list.querySelector(":scope > div > [data-add-row]"))?.focus();
}

/** Typing chooses the last radio button, and choosing another clears the text. @param {HTMLInputElement} edited */
function keepOneAnswer(edited) {
  const inputs = [...(edited.closest("fieldset:has([data-typed-answer])")?.querySelectorAll("input") ?? [])];
  const [option, text] = inputs.slice(-2);
  if (!option || !text) return;
  if (edited === text) option.checked = true;
  else if (edited !== option) text.value = "";
}

/** Shows what the host makes of the form as it is now. */
function updatePreview() {
  const [form, place] = [document.querySelector("form[data-preview]"), document.getElementById("preview")];
  if (!(form instanceof HTMLFormElement) || !form.offsetParent) return;
  const [request, asked] = [new XMLHttpRequest(), encodeForm(form)];
  request.open("GET", `${form.dataset.preview}?${asked}`);
  request.responseType = "document";
  request.onloadend = () => {
    if (asked !== encodeForm(form)) return;
    const preview = request.status === 200 && request.responseXML?.querySelector("body > .notice");
    place?.replaceChildren(preview || "The host could not list the key's tools.");
  };
  request.send();
}

/** @param {HTMLInputElement} search */
function filterLinks(search) {
  const wanted = search.value.trim().toLowerCase();
  for (const link of search.parentElement?.querySelectorAll("a") ?? []) {
    link.hidden = !link.textContent.toLowerCase().includes(wanted);
  }
}

addEventListener("submit", onSubmit);

// The browser's Stop button ends the wait, though not the work.
Reflect.get(window, "navigation")?.addEventListener("navigateerror", () => {
  if (performance.now() - lastSent.at > REPLACED_MS) hideBusy();
});

addEventListener("click", (event) => {
  const { target } = event;
  if (!(target instanceof Element)) return;
  // A quick answer puts the next page's button under the second half of a double click.
  if (event.detail > 1 && target.closest("form button:not([type=button])")) event.preventDefault();
  if (target.matches("[data-add-row]")) addRow(target);
  if (target.matches("[data-remove-row]")) removeRow(target);
});

addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  if (target.matches("[data-filter]")) filterLinks(target);
  keepOneAnswer(target);
  clearTimeout(previewTimer);
  previewTimer = window.setTimeout(updatePreview, PREVIEW_DELAY_MS);
});

addEventListener("DOMContentLoaded", () => {
  const current = document.querySelector(".split [aria-current]");
  if (current instanceof HTMLElement) current.parentElement?.scrollTo(0, current.offsetTop - 80);
  showFirstFault();
  updatePreview();
});

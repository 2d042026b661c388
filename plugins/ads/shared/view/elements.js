// Builds elements. Whatever comes from a report is added as a text node, so no name is ever read as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
export const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** An element from its tag and classes, such as `p.muted`. @param {string} selector @param {Child[]} children */
export function element(selector, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...present(children));
  return made;
}

/** @param {HTMLElement} made @param {Record<string, string | number>} attributes */
export function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/** @param {string} title @param {Child[]} children */
export function section(title, ...children) {
  return withAttributes(element("section", element("h2", title), ...children), { "aria-label": title });
}

/** A place where a button says how its work went. */
export const statusLine = () => withAttributes(element("div.status"), { role: "status" });

/**
 * Runs `work`, and shows in `status` what it gives, or why it failed.
 * @param {HTMLElement} status
 * @param {() => Promise<Child[] | void>} work
 */
export async function showProgress(status, work) {
  status.replaceChildren(element("p.muted", "Working…"));
  const failed = (/** @type {Error} */ error) => [element("p.note.bad", `That failed. ${error.message}`)];
  status.replaceChildren(...present((await work().catch(failed)) ?? []));
}

/** @param {string} label @param {HTMLElement} status @param {() => Promise<Child[] | void>} work */
export function button(label, status, work) {
  const made = element("button", label);
  // It is not disabled meanwhile, since that would lose the keyboard's place.
  made.onclick = async () => {
    if (made.ariaBusy) return;
    made.ariaBusy = "true";
    await showProgress(status, work);
    made.ariaBusy = null;
  };
  return made;
}

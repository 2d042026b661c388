// Turns rows into CSV, and hands a file to the client.
import { client, request } from "./client.js";
import { element, withAttributes } from "./elements.js";

/** A number stays as it is. Text that a spreadsheet would run gets an apostrophe. @param {string | number} value */
function csvCell(value) {
  if (typeof value === "number") return String(value);
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {(string | number)[][]} lines */
export const toCsv = (lines) => lines.map((cells) => `${cells.map(csvCell).join(",")}\r\n`).join("");

/**
 * A view's frame may not download, so its client does. Where it cannot, the text is shown to be copied.
 * @param {string} name
 * @param {string} csv
 */
export async function save(name, csv) {
  if (client.can.downloadFile) {
    // Excel reads UTF-8 only after a byte order mark.
    const resource = { uri: `file:///${name}`, mimeType: "text/csv", text: `\uFEFF${csv}` };
    const { isError } = await request("ui/download-file", { contents: [{ type: "resource", resource }] });
    if (!isError) return [element("p.muted", `Saved ${name}.`)];
  }
  const field = /** @type {HTMLTextAreaElement} */ (element("textarea", csv));
  field.onfocus = () => field.select();
  withAttributes(field, { readonly: "", rows: 6, "aria-label": name });
  return [element("p.muted", `The client did not save the file. Copy this into ${name}:`), field];
}

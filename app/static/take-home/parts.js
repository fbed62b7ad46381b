/** What the override and the reproducer both show. */

/** @import { Child } from "../lib/dom.js" */

import { attempt, copyText, h, loadStyles, openDialog } from "../lib/dom.js";

await loadStyles(new URL("take-home.css", import.meta.url));

/** @param {string} text @param {string} label what it is */
export function copyable(text, label) {
  const onclick = () => attempt(() => copyText(text));
  return h(
    "div",
    { class: "copyable" },
    h("pre", { tabindex: 0, "aria-label": label }, text),
    h("button", { type: "button", "aria-label": `Copy ${label}`, onclick }, "Copy"),
  );
}

/** @param {string} href @param {string} name */
export function download(href, name) {
  return h("a", { class: "button primary", href, download: name }, `Download ${name}`);
}

/** @param {string} title @param {Child} content */
export function openWide(title, content) {
  const close = h("form", { method: "dialog", class: "row" }, h("button", null, "Close"));
  const dialog = openDialog(title, content, close);
  dialog.classList.add("take-home");
  return dialog;
}

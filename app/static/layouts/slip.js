/** Shows a refusal at the field that caused it, and marks the place that it names. */

import { h } from "../lib/dom.js";

/** @param {HTMLFormElement} form */
export function clearSlip(form) {
  for (const element of form.querySelectorAll(".layout-slip")) element.remove();
  for (const element of form.querySelectorAll("[aria-invalid]")) element.removeAttribute("aria-invalid");
}

/** @param {HTMLInputElement | HTMLTextAreaElement} input @param {string} message */
export function showSlip(input, message) {
  input.setAttribute("aria-invalid", "true");
  input.closest("details")?.setAttribute("open", "");
  const callout = h("p", { class: "callout error layout-slip", role: "alert" }, message);
  (input.closest(".layout-fields") ?? input.closest("label"))?.after(callout);
  const [place, line, column] = /^Line (\d+), column (\d+)/.exec(message) ?? [];
  if (!place) return;
  const text = input.value;
  const above = text.split("\n").slice(0, Number(line) - 1);
  const start = above.reduce((sum, each) => sum + each.length + 1, Number(column) - 1);
  const end = start + (/^(?:[\w#.]+|.)/.exec(text.slice(start))?.[0].length ?? 0);
  const onclick = () => {
    input.focus();
    input.setSelectionRange(start, start);
  };
  callout.replaceChildren(
    h("button", { type: "button", class: "link", onclick }, place),
    message.slice(place.length),
  );
  // A text area cannot mark its own text, so a clear copy lies over it.
  const mark = h("mark", null, text.slice(start, end) || " ");
  const copy = h(
    "div",
    { class: "layout-slip layout-copy", "aria-hidden": true },
    text.slice(0, start),
    mark,
    text.slice(end),
    "\n",
  );
  input.after(copy);
  input.onscroll = () => copy.scrollTo(0, input.scrollTop);
  copy.scrollTo(0, input.scrollTop);
}

/** A dialog for choosing what to compare with. */

/** @import { Child } from "../lib/dom.js" */

import { isAbort, latestOnly } from "../lib/api.js";
import {
  debounced,
  elided,
  emptyState,
  failedState,
  fill,
  h,
  loadingState,
  loadStyles,
  openDialog,
} from "../lib/dom.js";

/** @typedef {{href: string, name: string, drawn?: Child, about: string, label?: Child}} Choice */

/**
 * @param {string} title
 * @param {string} hint stands in the search field
 * @param {(typed: string, signal: AbortSignal) => Promise<Choice[]>} find
 * @param {string} advice for when nothing is found
 */
export async function openPicker(title, hint, find, advice) {
  await loadStyles(new URL("picker.css", import.meta.url));
  const search = h("input", { type: "search", placeholder: hint, "aria-label": hint, maxlength: 300 });
  const list = h("div", { class: "picker-list" }, loadingState("Looking…"));
  const nextSignal = latestOnly();

  async function draw() {
    try {
      const choices = await find(search.value.trim(), nextSignal());
      fill(list, choices.length ? choices.map(entry) : emptyState("Nothing was found", advice));
    } catch (error) {
      if (!isAbort(error)) fill(list, failedState("The list cannot be loaded", error, draw));
    }
  }

  search.addEventListener("input", debounced(draw, 150));
  search.addEventListener("keydown", async (event) => {
    if (event.key !== "Enter") return;
    // A quick typist presses Enter while the list still answers what was there before.
    const [first] = await find(search.value.trim(), new AbortController().signal).catch(() => []);
    if (first) location.assign(first.href);
  });
  openDialog(title, search, list).classList.add("picker");
  await draw();
}

/** @param {Choice} choice */
function entry({ href, name, drawn, about, label }) {
  return h(
    "a",
    { class: "menu-item", href },
    h("span", { class: "grow", title: name }, drawn ?? elided(name)),
    label,
    h("span", { class: "muted small" }, about),
  );
}

/** Links from a run's problems to their values, and what the address says of the value on show. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

/**
 * @typedef {object} Site where something happened
 * @property {{stage: string, line: number}} place
 * @property {number[] | null} [program]
 * @property {number[] | null} [passes]
 * @property {number[] | null} [calls]
 * @property {number[] | null} [element]
 * @property {string} [kind] of a problem
 */

import { formatPlace } from "../kernel/places.js";
import { attempt, h } from "../lib/dom.js";
import { address } from "../lib/url-state.js";

/** @param {number[] | null | undefined} numbers */
export const written = (numbers) => numbers?.join(",") || null;

/** @param {string | null} text */
export function numbersIn(text) {
  return /^\d{1,9}(,\d{1,9})*$/.test(text ?? "") ? (text ?? "").split(",").map(Number) : [];
}

/** A link that shows the value at a site. @param {KernelPage} page @param {string} runId @param {Site} site */
export function valueLink(page, runId, site, label = "Values") {
  const { stage, line } = site.place;
  const changes = {
    run: runId,
    program: written(site.program),
    pass: written(site.passes),
    call: written(site.calls),
    element: written(site.element),
    value: site.kind === "out-of-bounds" ? "pointer" : null,
    tab: null,
    at: formatPlace({ stage, line }),
  };
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    page.state.set(changes, { push: true });
    attempt(() => page.select({ stage, line }, { push: false }));
  };
  const href = address(location.pathname, new URLSearchParams(location.search), changes);
  return h("a", { href, onclick, title: "See the value in this program and pass" }, label);
}

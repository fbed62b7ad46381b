/** The pieces that the sections of the Overview are made of. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Place } from "../lib/schema.js" */

import { h, prose } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";

/** @template Item @typedef {{items: Item[], unknown: string | null}} Facts */

/** @param {string | null | undefined | false} text */
export function note(text) {
  return text ? h("p", { class: "muted small" }, prose(text)) : null;
}

/** @param {number} count */
export function exactBytes(count) {
  return `${formatNumber(count)} B`;
}

/** @param {number} share from 0 to 100 */
export function percent(share) {
  return `${Number(share.toFixed(1))}%`;
}

/** The place's line of Python, if the kernel names that file. @param {KernelPage} page @param {Pick<Place, "source">} place */
export function pythonPlace(page, { source }) {
  const file = source && page.kernel.sources.find(({ path }) => path === source.file);
  return source && file ? { stage: "python", file: file.id, line: source.line } : null;
}

/** Links to a place and to its line of Python. @param {KernelPage} page @param {Place} place */
export function placeLinks(page, place) {
  const python = pythonPlace(page, place);
  return h(
    "span",
    { class: "finding-links small" },
    page.placeLink({ stage: place.stage, line: place.line }),
    python && page.placeLink(python),
    python && place.source?.inferred && h("span", { class: "muted" }, "inferred"),
  );
}

/**
 * One fact: what it is, its figure, where it is, and more.
 * @param {KernelPage} page @param {Place} place @param {Child} what @param {Child} figure @param {...Child} more
 */
export function factRow(page, place, what, figure, ...more) {
  return h(
    "li",
    { class: "fact-row" },
    h("div", { class: "fact-head" }, h("span", { class: "grow" }, what), figure),
    placeLinks(page, place),
    ...more,
  );
}

const PAGE_OF_ROWS = 40;

/**
 * The rows of a list of facts, a page at a time, or why there are none.
 * @template Item
 * @param {Facts<Item>} facts @param {string} none @param {(item: Item) => HTMLElement} row
 */
export function factList({ items, unknown }, none, row) {
  if (!items.length) return note(unknown ?? none);
  const list = h("ul", { class: "fact-list" });
  const more = h("button", { type: "button", class: "link", onclick: extend });
  function extend() {
    list.append(...items.slice(list.children.length, list.children.length + PAGE_OF_ROWS).map(row));
    more.textContent = `Show more (${formatNumber(items.length - list.children.length)} left)`;
    more.hidden = list.children.length === items.length;
  }
  extend();
  return h("div", { class: "stack tight" }, list, more);
}

/** Which sections are open; kept while the page switches between kernels. */
const opened = new Set(["Resources"]);

/**
 * A section that is drawn when it is first opened.
 * @param {string} title @param {string} gist shown beside the title @param {() => Child} content
 */
export function section(title, gist, content) {
  const body = h("div", { class: "stack tight" });
  const draw = () => body.hasChildNodes() || body.append(h("div", { class: "stack" }, content()));
  const details = h(
    "details",
    {
      class: "findings-section",
      open: opened.has(title),
      ontoggle: () => (details.open ? opened.add(title) && draw() : opened.delete(title)),
    },
    h("summary", null, h("span", { class: "section-title" }, title), h("span", { class: "muted" }, gist)),
    body,
  );
  if (details.open) draw();
  return details;
}

/** @param {string[]} heads a head that starts with ">" is over numbers @param {Child[][]} rows */
export function smallTable(heads, rows) {
  const aligned = (/** @type {number} */ column) => ({ class: heads[column].startsWith(">") && "number" });
  const head = heads.map((text, column) => h("th", aligned(column), text.replace(/^>/, "")));
  const body = rows.map((cells) =>
    h(
      "tr",
      null,
      cells.map((cell, column) => h("td", aligned(column), cell)),
    ),
  );
  return h("table", { class: "table small" }, h("thead", null, h("tr", null, head)), h("tbody", null, body));
}

/** Parts side by side, each as wide as its size. @param {{size: number, kind: string, title?: string}[]} parts */
export function shareBar(parts) {
  const drawn = parts.filter(({ size }) => size > 0);
  return h(
    "span",
    { class: "share-bar" },
    drawn.map(({ size, kind, title }) => h("span", { class: kind, title, style: { flexGrow: size } })),
  );
}

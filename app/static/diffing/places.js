/** Links from a diff to the kernel pages, and to the maps of a changed layout. */

/** @import { LayoutChange, Source } from "../lib/schema.js" */

import { url } from "../lib/api.js";
import { attempt, fill, h, loadingState, openDialog } from "../lib/dom.js";
import { shortName } from "../lib/format.js";

/** @typedef {{id: string, name: string, release: string | null, sources: string[]}} SideKernel */

/**
 * What the template knows.
 * @typedef {object} Subject
 * @property {SideKernel} left
 * @property {SideKernel} right
 * @property {string[]} stages those that both have
 * @property {number | null} pass
 */

/** @param {SideKernel} kernel @param {string} stage @param {number} line */
export function lineUrl(kernel, stage, line) {
  return url(`/kernels/${kernel.id}`, { at: `${stage}:${line}` });
}

/** @param {SideKernel} kernel @param {Pick<Source, "file" | "line">} source @param {string} [href] by default, the line of Python */
export function sourceLink(kernel, source, href) {
  const file = kernel.sources.indexOf(source.file);
  const target = href ?? lineUrl(kernel, file > 0 ? `python.${file}` : "python", source.line);
  return h("a", { href: target, title: source.file }, `${shortName(source.file)}:${source.line}`);
}

/** @param {Subject} subject @param {LayoutChange} change */
export function layoutButton(subject, change) {
  const [left, right] = [change.left, change.right].map(({ written }) => written.replace(/<\{.*/, "<…>"));
  const label = left === right ? left : `${left} → ${right}`;
  const title = `${change.left.encoding}\nbecame\n${change.right.encoding}\n\nClick for both maps.`;
  const open = () => attempt(() => openLayouts(subject, change));
  const parts = [
    h("span", { class: "t-alias" }, label),
    h("span", { class: "truncate" }, changedFields(change)),
  ];
  return h("button", { type: "button", class: "layout-change", title, onclick: open }, parts);
}

/** As in "warpsPerCTA [2, 2] → [1, 4]", for two layouts of one kind. @param {LayoutChange} change */
function changedFields({ left, right }) {
  const [before, after] = [left, right].map(({ encoding }) => [
    ...encoding.matchAll(/(\w+) = (\[[\d, ]*\]|\w+)/g),
  ]);
  const later = new Map(after.map(([, name, value]) => [name, value]));
  return before
    .filter(([, name, value]) => later.has(name) && later.get(name) !== value)
    .map(([, name, value]) => `${name} ${value} → ${later.get(name)}`)
    .join(", ");
}

/** @param {Subject} subject @param {LayoutChange} change */
export async function openLayouts(subject, change) {
  const host = h("div", null, loadingState("Drawing both layouts…"));
  const close = h("form", { method: "dialog" }, h("button", null, "Close"));
  openDialog("The layout before and after", host, close).classList.add("layout-dialog");
  const { layoutPair } = await import("../layouts/pair.js");
  const [left, right] = /** @type {const} */ (["left", "right"]).map((side) => {
    const { written, ...tensor } = change[side];
    const title = `${side === "left" ? "Before" : "After"}: ${written.replace(/<\{.*/, "")}`;
    return { ...tensor, title, triton_version: subject[side].release };
  });
  fill(host, await layoutPair(left, right));
}

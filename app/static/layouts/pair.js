/** Two maps side by side, linked: any two layouts, or the two sides of a conversion. */

/** @import { Tone } from "../lib/dom.js" */
/** @import { ConversionReply } from "../lib/schema.js" */
/** @import { Colouring } from "./sheets.js" */

import { post } from "../lib/api.js";
import { badge, failedState, h } from "../lib/dom.js";
import { formatBytes } from "../lib/format.js";
import { LayoutMap, tabulated } from "./map.js";
import { noteList, Viewer } from "./viewer.js";

/** @typedef {{encoding: string, shape?: number[] | null, dtype?: string | null, triton_version?: string | null, title?: string}} Side */

/** @type {Record<ConversionReply["kind"], [string, Tone]>} */
const KINDS = {
  registers: ["Within threads", "good"],
  shuffle: ["Within warps, by shuffles", "info"],
  shared: ["Through shared memory", "warning"],
};

/** A hover in one map marks the same element in the other, and a chosen thread lights up in both. @param {Viewer} first @param {Viewer} second */
export function linked(first, second) {
  first.listeners = { hover: (point) => second.pointAt(point), choose: (place) => second.choose(place) };
  second.listeners = { hover: (point) => first.pointAt(point), choose: (place) => first.choose(place) };
  return sideBySide([first.element, second.element]);
}

/** @param {HTMLElement[]} sides */
function sideBySide(sides) {
  return h("div", { class: "layout-pair-host" }, h("div", { class: "layout-pair" }, sides));
}

/** Fetches and draws two layouts. One that fails shows why, beside the other. @param {Side} left @param {Side} right */
export async function layoutPair(left, right) {
  const [first, second] = await Promise.all(
    [left, right].map(({ title, ...asked }) =>
      post("/layouts", asked).then(
        (data) => new Viewer(data, { title }),
        (error) => failedState(`${title ?? "This layout"} cannot be drawn`, error),
      ),
    ),
  );
  if (first instanceof Viewer && second instanceof Viewer) return linked(first, second);
  return sideBySide([first, second].map((side) => (side instanceof Viewer ? side.element : side)));
}

/** @param {ConversionReply} conversion */
export function conversionView(conversion) {
  const source = new LayoutMap(conversion.src);
  const viewers = [
    new Viewer(conversion.src, { title: "From" }),
    new Viewer(conversion.dst, { title: "To", colouring: (target) => movement(source, target) }),
  ];
  const element = h(
    "div",
    { class: "stack layout-conversion" },
    h(
      "div",
      { class: "stack tight layout-verdict" },
      h(
        "div",
        { class: "row" },
        badge(...KINDS[conversion.kind]),
        conversion.basis === "inferred" &&
          badge("inferred", null, "The rule is checked for NVIDIA GPUs and Triton 3.5 or later."),
      ),
      h("p", null, describeMovement(conversion)),
      noteList(conversion.notes),
    ),
    linked(viewers[0], viewers[1]),
  );
  return { element, viewers };
}

/** @param {ConversionReply} conversion */
function describeMovement({
  leaves_thread,
  leaves_warp,
  leaves_cta,
  moved_bytes,
  tensor_bytes,
  shared_bytes,
}) {
  const percent = (/** @type {number} */ share) => `${Math.floor(share * 1000) / 10}%`;
  const scratch = shared_bytes
    ? ` Triton reserves ${formatBytes(shared_bytes)} of shared memory for it.`
    : "";
  if (!leaves_thread) return `Every thread already holds its values.${scratch}`;
  const bytes =
    moved_bytes && tensor_bytes ? ` (${formatBytes(moved_bytes)} of ${formatBytes(tensor_bytes)})` : "";
  const warps = leaves_warp ? `${percent(leaves_warp)} change warp` : "none change warp";
  const ctas = leaves_cta ? `, and ${percent(leaves_cta)} change CTA` : "";
  return `${percent(leaves_thread)} of the values change thread${bytes}; ${warps}${ctas}.${scratch}`;
}

/** Colours each element by how far it came to reach its first owner. @param {LayoutMap} source @param {LayoutMap} target @returns {Colouring} */
function movement(source, target) {
  // What the same thread held at register 0 differs from the element by an amount that is linear in it.
  const gap = tabulated(
    target.units.map((unit) => unit ^ source.element({ ...target.owner(unit), register: 0 })),
  );
  const levels = ["register", "lane", "warp"];
  const [thread, warp, cta] = levels.map((_, level) => source.classifier(levels.slice(0, level + 1)));
  return {
    id: "movement",
    title: "Origin",
    of(element) {
      const difference = gap(element);
      return (
        Number(thread(difference) !== 0) + Number(warp(difference) !== 0) + Number(cta(difference) !== 0)
      );
    },
    legend: ["same thread", "same warp", "another warp", "another CTA"].slice(
      0,
      target.size("block") > 1 ? 4 : 3,
    ),
  };
}

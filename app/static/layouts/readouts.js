/** What a map says in words: its legend, the element that is pointed at, and a thread's registers. */

/** @import { LayoutMap, Place } from "./map.js" */
/** @import { Colouring, Overlay } from "./sheets.js" */

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { cssColour, HUES } from "./palette.js";
import { describeOwners, elementName } from "./wording.js";

const LISTED_REGISTERS = 256;

/** @param {number} colour an index into the palette */
export function swatch(colour) {
  return h("i", { class: "layout-swatch", style: { background: cssColour(colour) } });
}

/** @param {Colouring} colouring */
export function legendOf({ title, legend }) {
  if (!legend.length) return [];
  const swatches = legend.slice(0, 2 * HUES).map((name, index) => h("span", null, swatch(index), name));
  return [h("span", null, `${title}:`), ...swatches, legend.length > swatches.length && "…"];
}

/** @param {LayoutMap} map @param {number} element @param {Overlay} [overlay] */
export function describeElement(map, element, overlay) {
  if (!overlay) return describeOwners(map, element);
  const value = `${elementName(map, element)} ${overlay.describe(element)}`;
  return map.isBare ? value : `${value}. ${describeOwners(map, element, "It")}`;
}

/** @param {LayoutMap} map @param {Place} thread @param {(point: number[]) => void} pointAt @param {Overlay} [overlay] */
export function registerList(map, thread, pointAt, overlay) {
  const count = map.size("register");
  const items = Array.from({ length: Math.min(count, LISTED_REGISTERS) }, (_, register) => {
    const element = map.element({ ...thread, register });
    return h(
      "li",
      { onpointerenter: () => pointAt(map.point(element)) },
      h("span", { class: "muted" }, `r${register} `),
      elementName(map, element),
      overlay && ` ${overlay.text(element)}`,
    );
  });
  return [
    h("h3", null, `Thread ${map.thread(thread)}: ${plural(count, "register")}`),
    h("ol", { class: "layout-registers mono" }, items),
    count > items.length && h("p", { class: "small muted" }, "The Threads view has the rest."),
  ];
}

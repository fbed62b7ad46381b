/** One tensor: its map, its range, and the counts of its odd elements, each of which steps through them. */

/** @import { LayoutMap as LayoutData, Tensor } from "../lib/schema.js" */

import { bareLayout } from "../layouts/map.js";
import { swatch } from "../layouts/readouts.js";
import { Viewer } from "../layouts/viewer.js";
import { fill, h } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { ODDITIES, overlayOf, rangeOf } from "./overlay.js";

export class Picture {
  element = h("div", { class: "stack tight" });
  /** Null for a scalar. @type {Viewer | null} */
  viewer = null;
  #counts = h("div", { class: "row value-counts small" });
  #key = "";

  /** The zoom and the slice stay for as long as the shape and the layout do. @param {Tensor} tensor @param {LayoutData | null} layout */
  show(tensor, layout) {
    const overlay = overlayOf(tensor);
    const key = `${tensor.shape} ${layout?.encoding}`;
    if (!tensor.shape.length) {
      this.viewer = null;
      fill(this.element, h("p", { class: "mono value-scalar", role: "status" }, overlay.describe(0)));
    } else if (this.viewer && key === this.#key) this.viewer.showValues(overlay);
    else {
      this.viewer = new Viewer(layout ?? bareLayout(tensor.shape), { overlay });
      fill(this.element, this.#counts, this.viewer.element);
    }
    this.#key = key;
    const present = ODDITIES.filter(({ field }) => tensor[field].length);
    fill(
      this.#counts,
      rangeOf(tensor),
      present.map(({ field, name }) =>
        this.#stepper(tensor[field], overlay.colouring.of(tensor[field][0]), name),
      ),
      tensor.kind === "float" && !tensor.nan.length && h("span", { class: "muted" }, "No NaN"),
    );
  }

  /** @param {number[]} elements @param {number} colour @param {string} name */
  #stepper(elements, colour, name) {
    let next = 0;
    const onclick = () => this.viewer?.pointAt(this.viewer.map.point(elements[next++ % elements.length]));
    return h(
      "button",
      { type: "button", class: "link", title: "Go to the next one", onclick },
      swatch(colour),
      `${formatNumber(elements.length)} ${name}`,
    );
  }
}

/** The strip beside the scroll bar that shows where in the whole text the marked lines are. */

/** @import { VirtualList } from "../lib/virtual-list.js" */

import { h } from "../lib/dom.js";

/** @typedef {{rows: number[], colour: string, narrow?: boolean}} RulerLayer `colour` names a CSS variable */

const TICK_HEIGHT = 3;
const COLUMNS = 3;

export class Ruler {
  element = h("canvas", { class: "ruler", width: COLUMNS, "aria-hidden": true });
  /** @type {RulerLayer[]} */
  #layers = [];
  #listHeight = 0;
  #frame = 0;
  #resizes = new ResizeObserver(([{ contentRect }]) => {
    this.element.height = contentRect.height;
    this.#draw();
  });

  /** @param {VirtualList} list */
  constructor(list) {
    this.list = list;
    this.#resizes.observe(this.element);
    this.element.addEventListener("click", ({ offsetY }) => {
      const marked = this.#layers.flatMap(({ rows }) => rows);
      const near = marked.find((row) => Math.abs(list.topOf(row) * this.#scale - offsetY) <= 2 * TICK_HEIGHT);
      list.scrollTo(near ?? list.indexAt(offsetY / this.#scale));
    });
  }

  /** @param {RulerLayer[]} layers later ones cover earlier ones */
  show(layers) {
    this.#layers = layers;
    this.#listHeight = this.list.topOf(this.list.count);
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  /** Call when rows may have changed their height. */
  redraw() {
    if (this.#listHeight !== this.list.topOf(this.list.count)) this.show(this.#layers);
  }

  dispose() {
    this.#resizes.disconnect();
  }

  /** A text that fits the pane has its ticks level with its lines. */
  get #scale() {
    return Math.min(1, this.element.height / Math.max(1, this.#listHeight));
  }

  #draw() {
    const canvas = this.element;
    const context = canvas.getContext("2d", { willReadFrequently: true }); // keeps so small a canvas off the GPU
    if (!context) return;
    context.clearRect(0, 0, COLUMNS, canvas.height);
    const { list } = this;
    const scale = this.#scale;
    const style = getComputedStyle(canvas);
    for (const { rows, colour, narrow } of this.#layers) {
      if (!rows.length) continue;
      context.fillStyle = style.getPropertyValue(colour);
      const ticks = new Map(
        rows.map((row) => [Math.floor(list.topOf(row) * scale), list.topOf(row + 1) * scale]),
      );
      for (const [top, bottom] of ticks) {
        const height = Math.max(TICK_HEIGHT, Math.ceil(bottom - top));
        context.fillRect(
          narrow ? COLUMNS - 1 : 0,
          Math.min(canvas.height - TICK_HEIGHT, top),
          COLUMNS,
          height,
        );
      }
    }
  }
}
